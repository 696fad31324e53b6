import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.CloseResult;
import tenure.ClosedException;
import tenure.DestructorFailedException;
import tenure.Lease;
import tenure.OutOfMemoryException;
import tenure.Report;
import tenure.Resource;
import tenure.Scope;
import tenure.Space;
import tenure.State;
import tenure.Status;

class AdoptionTest extends Fixture {
  private final AtomicInteger closes = new AtomicInteger();

  private AutoCloseable engine() {
    return closes::incrementAndGet;
  }

  @Test
  void anObjectIsAdoptedOnceAtATime() {
    AutoCloseable engine = engine();
    Adopted<AutoCloseable> adopted = top.adopt(engine);
    assertFails(Status.ALREADY_ADOPTED, () -> top.adopt(engine));
    assertFails(Status.ALREADY_ADOPTED, () -> top.adopt(engine));
    assertSame(engine, adopted.get());
    adopted.close();
    adopted.close();
    assertEquals(1, closes.get());
    assertThrows(ClosedException.class, adopted::get);
    top.adopt(engine).close();
    assertEquals(2, closes.get());
  }

  @Test
  void aNativeAddressIsTheIdentity() {
    AdoptOptions options = new AdoptOptions().address(4096);
    try (Lease lease = top.adopt(engine(), options).lease()) {
      assertEquals(4096, lease.address());
      assertThrows(UnsupportedOperationException.class, lease::unsafeBuffer);
      assertFails(Status.ALREADY_ADOPTED, () -> top.adopt(engine(), options));
    }
  }

  @Test
  void aCloseDuringUseIsDeferred() throws Exception {
    Adopted<AutoCloseable> adopted = top.adopt(engine());
    int closesDuringUse = adopted.use(engine -> {
      FutureTask<CloseResult> closing = new FutureTask<>(top::closeWithResult);
      new Thread(closing).start();
      assertEquals(CloseResult.HELD, closing.get());
      return closes.get();
    });
    assertEquals(List.of(0, 1), List.of(closesDuringUse, closes.get()));
  }

  @Test
  void theFirstFailureOfADestructorIsTheCause() {
    IOException first = new IOException("first");
    top.adopt(engine());
    top.adopt(() -> {
      throw new StackOverflowError();
    });
    top.adopt(() -> {
      throw first;
    });
    assertSame(first, assertThrows(DestructorFailedException.class, top::close).getCause());
    assertEquals(1, closes.get());
  }

  @Test
  void anExecutorRunsTheDestructor() {
    List<Runnable> queued = new ArrayList<>();
    Adopted<AutoCloseable> adopted = top.adopt(engine(), new AdoptOptions().executor(queued::add));
    adopted.close();
    assertEquals(List.of(State.DESTROYING, 0), List.of(adopted.state(), closes.get()));
    queued.forEach(Runnable::run);
    top.adopt(engine(), new AdoptOptions().executor(Runnable::run)).close();
    assertEquals(List.of(State.DESTROYED, 2), List.of(adopted.state(), closes.get()));
  }

  @Test
  void aReservationIsSettledEvenOverTheBudget() {
    top.setBudget(1000);
    Resource reservation = top.reserve(800);
    assertThrows(OutOfMemoryException.class, () -> top.reserve(800));
    Adopted<AutoCloseable> model = top.adopt(engine(), new AdoptOptions().reservation(reservation).exactBytes(1200));
    assertEquals(new Scope.Usage(1, 1200, 1200, 1000), top.usage(Space.HOST));
    assertEquals(Report.Accuracy.EXACT, model.describe().accuracy());
  }

  @Test
  void aScopeClosesManyObjectsInOneCall() {
    for (int count = 0; count < 20_000; count++) {
      top.adopt(engine());
    }
    top.close();
    assertEquals(20_000, closes.get());
  }
}

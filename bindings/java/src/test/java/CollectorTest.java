import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import tenure.Buffer;
import tenure.OutOfMemoryException;
import tenure.Scope;
import tenure.State;
import tenure.Tenure;

/** It has no leak check of its own, which would keep the collector away. */
class CollectorTest {
  private static boolean isAlive(String name) {
    return Scope.process().list().entries().stream().anyMatch(entry -> entry.name().equals(name));
  }

  @Test
  void aForgottenScopeIsClosedOnTheCoresThread() throws InterruptedException {
    AtomicReference<Thread> destroyer = new AtomicReference<>();
    new Scope("forgotten").adopt(() -> {
      // The JVM needs signals for this, and the core's threads block them all.
      assertThrows(NullPointerException.class, () -> destroyer.get().getName());
      destroyer.set(Thread.currentThread());
    });
    Fixture.collectUntil(() -> destroyer.get() != null && !isAlive("forgotten"));
    assertEquals("tenure-destructor", destroyer.get().getName());
  }

  @Test
  void aMemberKeepsItsOwnersOpenAndAnOwnerItsMembers() throws InterruptedException {
    Buffer view = new Scope(new Scope("outer"), "inner").allocate(8, "base").derive(8).view(0, 4);
    new Scope("witness").allocate(1);
    Fixture.collectUntil(() -> !isAlive("witness"));
    assertTrue(view.isOpen() && isAlive("base"));
    view.scope().scope().close();
  }

  @Test
  void theNetFollowsAMove() throws InterruptedException {
    try (Scope scope = new Scope("scope")) {
      Scope.process().allocate(1, "moved in").moveTo(scope);
      scope.allocate(1, "moved out").moveTo(Scope.process());
      Fixture.collectUntil(() -> !isAlive("moved out"));
      assertTrue(isAlive("moved in"));
    }
  }

  @Test
  void aForgottenLeaseLastsAsLongAsItsByteBuffer() throws InterruptedException {
    Buffer buffer = Scope.process().allocate(8);
    ByteBuffer bytes = buffer.lease().unsafeBuffer();
    buffer.close();
    new Scope("witness").allocate(1);
    Fixture.collectUntil(() -> !isAlive("witness"));
    assertEquals(State.HELD, buffer.state());
    Reference.reachabilityFence(bytes);
    bytes = null;
    Fixture.collectUntil(() -> buffer.state() == State.DESTROYED);
  }

  @Test
  void pressureCollectsBeforeARefusalButNotTooOften() {
    try (Scope scope = new Scope("small", "1M")) {
      Runnable request = () -> {
        try (Buffer buffer = scope.allocate(700_000)) {
          buffer.asByteBuffer();
        }
      };
      Tenure.setPressureWindow(Duration.ZERO);
      for (int count = 0; count < 10; count++) {
        request.run();
      }
      Tenure.setPressureWindow(Duration.ofHours(1));
      assertThrows(OutOfMemoryException.class, () -> {
        for (int count = 0; count < 10; count++) {
          request.run();
        }
      });
    } finally {
      Tenure.setPressureWindow(Duration.ofSeconds(1));
    }
  }

  @Test
  void theLeakCheckSaysWhatWasLeftEvenAfterACollection() {
    int line = Fixture.line() + 2;
    AssertionError error = assertThrows(AssertionError.class, () -> Tenure.assertNoLeaks(() -> {
      new Scope("left behind").allocate(4096, "cache");
      System.gc();
      Thread.sleep(50);
    }));
    for (String part : List.of("left behind", "cache", "CollectorTest.java:" + line)) {
      Fixture.assertHas(part, error.getMessage());
    }
  }

  @Test
  void theLeakCheckSeesIntoOlderScopesAndIgnoresGarbageViews() {
    try (Scope model = new Scope("model")) {
      model.allocate(1, "weights");
      Tenure.assertNoLeaks(() -> {
        try (Buffer buffer = model.allocate(8)) {
          buffer.asByteBuffer().putInt(1);
        }
      });
      String message =
          assertThrows(AssertionError.class, () -> Tenure.assertNoLeaks(() -> model.allocate(1, "stray"))).getMessage();
      assertTrue(message.contains("stray") && !message.contains("weights"), message);
    }
  }
}

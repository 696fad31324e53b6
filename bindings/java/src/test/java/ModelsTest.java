import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import tenure.ModelLease;
import tenure.ModelOptions;
import tenure.Models;
import tenure.Space;
import tenure.Status;

class ModelsTest extends Fixture {
  static final List<Supplier<Object>> HEALTH_CHECKS = new ArrayList<>();
  static final Duration LONG = Duration.ofMinutes(1);

  static final class Weights implements AutoCloseable {
    final byte[] bytes = new byte[8 << 20];
    volatile boolean closed;

    Weights() {
      Arrays.fill(bytes, (byte) 1);
    }

    @Override
    public void close() {
      closed = true;
    }
  }

  // The guesses are far more than is ever measured, so they stand.
  @AutoClose final Models<Object> models = new Models<>("25G");
  final ModelOptions options = new ModelOptions().size("10G");

  Object use(String name) throws InterruptedException {
    try (ModelLease<Object> lease = models.lease(name)) {
      return lease.get();
    }
  }

  @Test
  void anIdleModelIsClosedToMakeRoomAndTheHeapIsNotBlamed() throws InterruptedException {
    models.add("a", Weights::new, options);
    models.add("large", Object::new, new ModelOptions().size("20G"));
    Weights first = (Weights) use("a");
    assertSame(first, use("a"));
    assertFalse(first.closed);
    use("large");
    assertTrue(first.closed);
    Models.Stats stats = models.stats("a", Space.HOST);
    assertEquals(List.of(1L, 1L, 1L, 0L), List.of(stats.hits(), stats.loads(), stats.evictions(), stats.failures()));
  }

  @Test
  void aRefusalNamesTheLease() throws InterruptedException {
    for (String name : List.of("a", "b", "c")) {
      models.add(name, () -> name, options);
    }
    int line = line() + 1;
    ModelLease<Object> both = models.lease(List.of("a", "b"), LONG);
    assertEquals("b", both.get(1));
    assertHas("taken at ModelsTest.java:" + line,
        assertFails(Status.OVER_BUDGET, () -> models.lease("c", Duration.ZERO)));
    both.close();
    both.close();
    assertFails(Status.CLOSED, both::get);
    assertFails(Status.INVALID_ARGUMENT, () -> models.lease(List.of(), LONG));
    assertEquals("c", use("c"));
  }

  @Test
  void aClosureFailsTheUnloadAndIsNamed() throws InterruptedException {
    models.add("a", () -> {
      StringBuilder model = new StringBuilder();
      HEALTH_CHECKS.add(() -> model);
      return model;
    }, options);
    use("a");
    assertHas("still alive: held by static ModelsTest.HEALTH_CHECKS -> [*]",
        assertFails(Status.STILL_HELD, () -> models.unload("a", Duration.ZERO)));
    assertEquals(10L << 30, models.stats().unreturnedBytes());
    HEALTH_CHECKS.clear();
    models.unload("a", LONG);
    assertEquals(0, models.stats().liveBytes());
  }

  @Test
  void aLoadersExceptionIsTheCause() {
    IOException thrown = new IOException("no such file");
    models.add("a", () -> {
      throw thrown;
    }, options);
    models.add("nested", () -> use("a"), options);
    assertSame(thrown, assertFails(Status.LOAD_FAILED, () -> use("a")).getCause());
    assertHas("cannot lease model \"a\"", assertFails(Status.LOAD_FAILED, () -> use("nested")));
    assertEquals(0, models.stats().liveBytes());
  }

  @Test
  void aWaitEndsByTimeOrInterruptAndTheLoadGoesOn() throws InterruptedException {
    CountDownLatch gate = new CountDownLatch(1);
    models.add("a", () -> {
      gate.await();
      return "a";
    }, options);
    assertFails(Status.TIMED_OUT, () -> models.lease("a", Duration.ofMillis(10)));
    Thread.currentThread().interrupt();
    assertThrows(InterruptedException.class, () -> models.lease("a"));
    gate.countDown();
    assertEquals("a", use("a"));
    assertHas("idle", models.why());
    assertEquals(1, models.stats().loads());
  }

  @Test
  void theOldVersionGoesWithItsLastLease() throws InterruptedException {
    CountDownLatch unloaded = new CountDownLatch(1);
    models.add("a", () -> "old", model -> unloaded.countDown(), options);
    try (ModelLease<Object> old = models.lease("a")) {
      models.replace("a", () -> "new", options);
      assertEquals(List.of("new", "old", 1L), List.of(use("a"), old.get(), unloaded.getCount()));
    }
    unloaded.await();
  }

  @Test
  void manyThreadsShareThreeModels() throws Exception {
    for (String name : List.of("0", "1", "2")) {
      models.add(name, () -> name, options);
    }
    ExecutorService threads = Runtime.version().feature() >= 21
        ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
        : Executors.newFixedThreadPool(8);
    List<Future<Object>> answers = new ArrayList<>();
    for (int request = 0; request < 300; request++) {
      String name = Integer.toString(request % 3);
      answers.add(threads.submit(() -> use(name)));
    }
    for (int request = 0; request < 300; request++) {
      assertEquals(Integer.toString(request % 3), answers.get(request).get());
    }
    threads.shutdown();
  }
}

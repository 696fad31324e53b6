import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import tenure.CloseResult;
import tenure.ClosedException;
import tenure.Scope;
import tenure.djl.ManagerReport;
import tenure.djl.ManagerWatch;
import tenure.djl.ScopedManager;

class DjlTest extends Fixture {
  private NDManager manager(String engine) {
    NDManager manager = NDManager.newBaseManager(engine);
    manager.setName("model");
    return ScopedManager.adopt(top, manager).get();
  }

  @Test
  void aRequestsArraysDieWithItInBothEngines() {
    NDManager model = manager("OnnxRuntime");
    NDArray weights = model.create(new float[] {1});
    Scope request = new Scope(top, "request");
    NDArray input = ScopedManager.create(request, model).get().newSubManager().create(new float[] {1, 2, 3});
    NDArray slice = input.get("1:");
    assertEquals("PyTorch", slice.getManager().getEngine().getEngineName());
    request.close();
    assertTrue(input.isReleased() && slice.isReleased() && !weights.isReleased());
  }

  @Test
  void aCloseDuringUseIsDeferred() {
    ScopedManager scoped = ScopedManager.create(top, manager("PyTorch"));
    NDArray sum = scoped.use(manager -> {
      NDArray ones = manager.ones(new Shape(4));
      assertEquals(CloseResult.HELD, top.closeWithResult());
      assertEquals(4, ones.sum().getFloat());
      return ones;
    });
    assertTrue(sum.isReleased());
    assertThrows(ClosedException.class, scoped::get);
  }

  @Test
  void aScopedManagerCountsItsArrays() {
    Scope request = new Scope(top, "request");
    ScopedManager scoped = ScopedManager.create(request, manager("PyTorch"));
    NDArray input = scoped.get().create(new float[10]);
    scoped.get().newSubManager().ones(new Shape(100));
    assertEquals(40, request.liveBytes());
    scoped.measure();
    assertEquals(440, request.liveBytes());
    input.close();
    assertEquals(400, top.liveBytes());
    request.close();
    assertEquals(0, top.liveBytes());
  }

  @Test
  void aSystemManagerIsRefused() {
    NDManager system = manager("PyTorch").getParentManager();
    assertThrows(IllegalArgumentException.class, () -> ScopedManager.adopt(top, system));
  }

  @Test
  void theTreeHasBytesAndSaysWhatItDoesNotKnow() {
    NDManager model = manager("PyTorch");
    model.create(new float[10]);
    NDManager cache = model.newSubManager();
    cache.setName("cache");
    cache.ones(new Shape(100));
    ManagerWatch watch = new ManagerWatch(top, model);
    assertEquals(List.of(new ManagerReport.Manager("model", "model", 0, "PyTorch", 1, 40, 0, 1, false),
        new ManagerReport.Manager("model/cache", "cache", 1, "PyTorch", 1, 0, 1, 0, false)), watch.sample().managers());
    assertEquals("model (PyTorch): 1 array, 40 bytes\n  cache (PyTorch): 1 array, 400 bytes\n",
        watch.measure().toString());
    assertEquals(440, top.liveBytes());
    cache.close();
    assertEquals(1, watch.sample().managers().size());
    assertEquals(40, top.liveBytes());
    watch.close();
    assertThrows(ClosedException.class, watch::sample);
    assertTrue(model.isOpen());
  }

  @Test
  void aCacheThatFillsIsNoLongerFlagged() {
    NDManager model = manager("PyTorch");
    ManagerWatch watch = new ManagerWatch(top, model);
    List<Boolean> flagged = new ArrayList<>();
    for (int sample = 0; sample < 12; sample++) {
      if (sample < 5) {
        model.create(1f);
      }
      flagged.add(!watch.sample().growing().isEmpty());
    }
    assertEquals(List.of(false, true, false), List.of(flagged.get(1), flagged.get(4), flagged.get(11)));
  }

  @Test
  void samplesAreSafeWhileAnotherThreadClosesArrays() throws Exception {
    NDManager model = manager("OnnxRuntime");
    ManagerWatch watch = new ManagerWatch(top, model);
    FutureTask<Object> requests = new FutureTask<>(() -> {
      for (int count = 0; count < 2000; count++) {
        try (NDManager request = model.newSubManager()) {
          request.create(new float[8]).get("0:4").add(1);
        }
      }
    }, null);
    new Thread(requests).start();
    while (!requests.isDone()) {
      watch.sample();
    }
    requests.get();
    assertEquals(List.of("model", "model/PyTorch fallback"),
        watch.sample().managers().stream().map(ManagerReport.Manager::path).toList());
    assertEquals(0, top.liveBytes());
  }
}

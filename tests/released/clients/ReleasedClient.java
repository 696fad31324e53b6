import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import javax.management.ObjectName;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Arena;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.CloseResult;
import tenure.ClosedException;
import tenure.DestructorFailedException;
import tenure.Engines;
import tenure.Lease;
import tenure.LeaseOptions;
import tenure.OutOfMemoryException;
import tenure.Plan;
import tenure.Report;
import tenure.Scope;
import tenure.SealedException;
import tenure.Space;
import tenure.State;
import tenure.Status;
import tenure.StillHeldException;
import tenure.Stream;
import tenure.Tenure;
import tenure.TenureException;
import tenure.Workspace;
import tenure.djl.ManagerWatch;
import tenure.djl.ScopedManager;
import tenure.onnxruntime.Result;
import tenure.onnxruntime.Session;
import tenure.onnxruntime.Value;

/**
 * A program written against the released Java API. Never edit it: if it fails, the library broke its promise.
 * Usage: ReleasedClient SCALE.onnx. It needs a CUDA driver with one device.
 */
public final class ReleasedClient {
  private ReleasedClient() {}

  private static void expect(boolean holds) {
    if (!holds) throw new AssertionError();
  }

  private static void fails(Class<? extends TenureException> kind, Status status, Runnable call) {
    try {
      call.run();
    } catch (TenureException error) {
      if (!kind.isInstance(error) || error.status() != status || error.report().text().isEmpty()) throw error;
      return;
    }
    throw new AssertionError("no " + status);
  }

  private static void holds(Scope scope) {
    Buffer weights = scope.allocate(4096, new BufferOptions().name("weights").zeroed().alignment(256).longLived());
    Buffer context = scope.allocate(64, "context");
    context.retain(weights);
    try (Lease lease = weights.lease(new LeaseOptions().readOnly())) {
      expect(lease.bytes() == 4096 && lease.address() % 256 == 0 && lease.space().equals(Space.HOST));
      expect(weights.closeWithResult() == CloseResult.HELD && lease.unsafeBuffer().get(4095) == 0);
    }
    expect(weights.closeWithResult() == CloseResult.ALREADY_CLOSED && weights.state() == State.HELD);
    Report.Entry holder = weights.why().entries().get(1);
    expect(holder.role() == Report.Role.RETAINS && holder.name().equals("context"));
    expect(context.describe().site().file().equals("ReleasedClient.java"));
    fails(StillHeldException.class, Status.STILL_HELD, () -> weights.unload(Duration.ZERO));
    fails(ClosedException.class, Status.CLOSED, weights::lease);
    context.unretain(weights);
    expect(weights.state() == State.DESTROYED && context.isOpen());
  }

  private static void budgets(Scope scope) {
    try (Scope inner = new Scope(scope, "inner", "8K")) {
      fails(OutOfMemoryException.class, Status.OVER_BUDGET, () -> inner.allocate(8193));
      Buffer moved = scope.allocate(4096);
      moved.moveTo(inner);
      expect(moved.derive(1024).scope().equals(inner) && inner.liveBytes() == 5120);
      expect(inner.usage(Space.HOST).limitBytes() == Tenure.parseSize("8K") && inner.list().entries().size() == 3);
      inner.setBudget(Space.HOST, Scope.UNLIMITED);
      inner.seal();
      fails(SealedException.class, Status.SEALED, () -> inner.allocate(1));
      inner.unseal();
    }
  }

  private static void foreignObjects(Scope scope) {
    List<Object> destroyed = new ArrayList<>();
    List<Runnable> posted = new ArrayList<>();
    AdoptOptions options = new AdoptOptions().name("engine").bytes(64).reservation(scope.reserve(64));
    Adopted<StringBuilder> engine =
        scope.adopt(new StringBuilder("abc"), "Engine", destroyed::add, options.executor(posted::add));
    expect(engine.use(StringBuilder::length) == 3 && engine.get().length() == 3);
    engine.close();
    posted.get(0).run();
    expect(destroyed.size() == 1);
    AutoCloseable faulty = () -> {
      throw new IllegalStateException();
    };
    fails(DestructorFailedException.class, Status.DESTRUCTOR_FAILED, scope.adopt(faulty)::close);
  }

  private static void buffers(Scope scope) {
    ByteBuffer direct = ByteBuffer.allocateDirect(64);
    Buffer text = scope.wrap(direct);
    Buffer packed = scope.allocate(64, new BufferOptions().encoded());
    text.write(8, new byte[] {1, 2, 3});
    packed.copyFrom(0, text.view(8, 3), 1, 2);
    packed.write(16, new float[] {1.5f});
    packed.putLong(24, 7);
    long[] numbers = new long[1];
    packed.read(24, numbers);
    expect(direct.get(8) == 1 && packed.getByte(1) == 3 && packed.getFloat(16) == 1.5f && numbers[0] == 7);
    packed.setEncoding(2, 100, 7);
    expect(packed.bytes() == 2 && packed.info().isEncoded() && packed.info().decodedBytes() == 100);
    expect(packed.collect() == 64 && packed.info().isCollected());
    packed.restore();
  }

  private static void workspaces(Scope scope) {
    Workspace.Options options = new Workspace.Options().bytes(4096).overflow(Workspace.Overflow.SPILL);
    try (Workspace step = new Workspace(scope, "step", options.space(Space.HOST).learningCycles(0))) {
      step.allocate(4096);
      step.allocate(64);
      expect(step.info().spilledBytes() == 64 && step.reset() == CloseResult.RELEASED);
    }
  }

  private static void devices(Scope scope) {
    Space device = Space.cuda(0);
    Buffer mirror = scope.allocate(256, new BufferOptions().space(device).mirrored());
    Buffer pinned = scope.allocate(256, new BufferOptions().space(Space.PINNED));
    Stream first = new Stream(scope, device);
    Stream second = Stream.wrap(scope, device, 0);
    pinned.fill((byte) 5);
    first.copy(mirror, pinned);
    second.waitFor(first);
    second.synchronize();
    try (Lease lease = mirror.lease(new LeaseOptions().hostSide().readOnly())) {
      expect(lease.unsafeBuffer(255, 1).get(0) == 5);
    }
    expect(Space.available().contains(Space.parse("cuda:0")) && device.isDevice());
    expect(device.traffic(Space.Direction.TO_DEVICE).bytes() == 256 && device.figures().generalBytes() >= 256);
  }

  private static void plans(Scope scope) {
    try (Plan list = new Plan(); Plan graph = new Plan()) {
      int slot = list.addSlot(Space.HOST, 1024, 0);
      list.addBuffer(slot, "early", 1024, 0, 1);
      int late = list.addBuffer(slot, "late", 1024, 1, 2, 64);
      expect(list.solve(Duration.ZERO, 1));
      list.reserve(new Arena(scope, "arena"));
      expect(list.need(slot).fit() == Plan.Fit.FITS && list.place(late).buffer().bytes() == 1024);

      slot = graph.addSlot(Space.HOST);
      int input = graph.addNode(slot, new Plan.Node("input", 1024).input());
      int relu = graph.addNode(slot, new Plan.Node("relu", 1024).sources(input).inPlace(0));
      int half = graph.addNode(slot, new Plan.Node("half", 512).viewOf(relu, 512).output());
      expect(graph.solve() && graph.place(half).offset() == 512);
    }
  }

  private static void djl(Scope scope) {
    ScopedManager model = ScopedManager.adopt(scope, NDManager.newBaseManager("OnnxRuntime"));
    try (ManagerWatch watch = new ManagerWatch(scope, model.get())) {
      ScopedManager request = ScopedManager.create(scope, model.get());
      NDArray input = request.get().create(new float[] {1, 2});
      expect(!watch.measure().managers().isEmpty() && watch.sample().growing().isEmpty());
      request.close();
      expect(input.isReleased());
    }
  }

  private static void onnxRuntime(Scope scope, String model) throws Exception {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    OrtSession.SessionOptions options = Engines.poolOnnxRuntime(scope, new OrtSession.SessionOptions());
    Session session = Session.adopt(scope, environment.createSession(model, options));
    Buffer input = scope.allocate(4);
    input.putFloat(0, 3);
    try (Result result = session.run(scope, Map.of("x", Value.over(scope, input, OnnxJavaType.FLOAT, 1)))) {
      expect(((float[]) result.get("y").getValue())[0] == 6 && result.values().size() == 1);
    }
    fails(TenureException.class, Status.UNAVAILABLE, () -> Engines.poolLlama(scope));
  }

  public static void main(String[] arguments) throws Exception {
    Tenure.captureSites(true);
    Tenure.collectOnPressure(true);
    Tenure.setPressureWindow(Duration.ofSeconds(1));
    Tenure.startRecording(Path.of("recording"));
    Tenure.assertNoLeaks(() -> {
      Scope scope = new Scope("client");
      holds(scope);
      budgets(scope);
      foreignObjects(scope);
      buffers(scope);
      workspaces(scope);
      devices(scope);
      plans(scope);
      Tenure.snapshot();
      scope.unload(Duration.ofSeconds(10));
    });
    Tenure.drain();
    Tenure.releaseGraphMemory();
    Tenure.purge();
    Tenure.trim();
    Space.cuda(0).releaseContext();
    Tenure.registerMBean();
    ObjectName bean = new ObjectName("tenure:type=Memory");
    expect(ManagementFactory.getPlatformMBeanServer().getAttribute(bean, "Version").equals(Tenure.version()));
    expect(Scope.process().liveBytes() == 0);
    try (Scope scope = new Scope("engines", "64M")) {
      djl(scope);
      onnxRuntime(scope, arguments[0]);
    }
    System.out.println("passed");
  }
}

import ai.onnxruntime.OnnxSequence;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxTensorLike;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;

/** Usage: OrtScenarios MODELS SCENARIO SECONDS. Prints how many objects it left open on purpose. */
public final class OrtScenarios {
  private static final int FLOATS = 4096;
  private static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();
  private static final AtomicInteger LEFT_OPEN = new AtomicInteger();

  private final List<Object> kept = new ArrayList<>();
  private final Path models;
  private final OrtSession.SessionOptions options = new OrtSession.SessionOptions();
  private final OrtSession scale;
  private final OrtSession split;

  private OrtScenarios(Path models) throws OrtException {
    this.models = models;
    options.setIntraOpNumThreads(1);
    scale = load("scale.onnx");
    split = load("split.onnx");
  }

  private OrtSession load(String name) throws OrtException {
    return ENVIRONMENT.createSession(models.resolve(name).toString(), options); // session
  }

  private static OnnxTensor input(int floats) throws OrtException {
    FloatBuffer data = ByteBuffer.allocateDirect(floats * Float.BYTES).order(ByteOrder.nativeOrder()).asFloatBuffer();
    return OnnxTensor.createTensor(ENVIRONMENT, data, new long[] {floats});
  }

  private static void closeUnless(boolean forget, AutoCloseable object) throws Exception {
    if (forget) {
      LEFT_OPEN.incrementAndGet();
    } else {
      object.close();
    }
  }

  private void innocent(int floats) throws OrtException {
    try (OnnxTensor input = input(floats)) {
      scale.run(Map.of("x", input)).close();
    }
  }

  private void forgetInput(boolean forget) throws Exception {
    OnnxTensor input = OnnxTensor.createTensor(ENVIRONMENT, new float[FLOATS]); // input
    scale.run(Map.of("x", input)).close();
    closeUnless(forget, input);
  }

  private void forgetResult(boolean forget) throws Exception {
    try (OnnxTensor input = input(FLOATS)) {
      OrtSession.Result result = scale.run(Map.of("x", input)); // result
      closeUnless(forget, result);
    }
  }

  private void forgetElement(boolean forget) throws Exception {
    try (OnnxTensor input = input(FLOATS);
        OrtSession.Result result = split.run(Map.of("x", input))) {
      List<? extends OnnxValue> elements = ((OnnxSequence) result.get(0)).getValue(); // element
      elements.get(0).close();
      closeUnless(forget, elements.get(1));
    }
  }

  /** What two threads that close at once can do, made certain. */
  private void releaseTwice() throws Exception {
    OnnxTensor tensor = input(FLOATS);
    tensor.close(); // first release
    try (OnnxTensor next = input(FLOATS)) {
      Field closed = OnnxTensorLike.class.getDeclaredField("closed");
      closed.setAccessible(true);
      closed.set(tensor, false);
      tensor.close(); // second release
      scale.run(Map.of("x", next)).close();
    }
  }

  private void closeDuringRun() throws Exception {
    OrtSession slow = load("slow.onnx");
    try (OnnxTensor input = input(1 << 20)) {
      FutureTask<OrtSession.Result> run = new FutureTask<>(() -> slow.run(Map.of("x", input)));
      Thread runner = new Thread(run);
      runner.start();
      while (!run.isDone() && Arrays.stream(runner.getStackTrace()).noneMatch(frame -> frame.isNativeMethod() && frame.getMethodName().equals("run"))) {
        Thread.sleep(1);
      }
      Thread.sleep(50);
      slow.close(); // early close
      run.get().close();
    }
  }

  private void request(String scenario, int number) throws Exception {
    innocent(FLOATS);
    forgetInput(scenario.equals("input"));
    forgetElement(scenario.equals("element"));
    boolean rarely = scenario.equals("rare") && number % 50 == 49;
    forgetResult(rarely || scenario.matches("result|threads|killed") || (scenario.equals("cache") && number < 40));
    if (scenario.equals("huge") && number == 20) {
      innocent(24 << 20);
    }
    if (scenario.equals("huge-shrunk") && number == 20) {
      try (OnnxTensor input = input(24 << 20);
          OrtSession.RunOptions shrinking = new OrtSession.RunOptions();
          OnnxTensor next = input(FLOATS)) {
        shrinking.addRunConfigEntry("memory.enable_memory_arena_shrinkage", "cpu:0");
        scale.run(Map.of("x", input), shrinking).close();
        scale.run(Map.of("x", next), shrinking).close();
      }
    }
    if (scenario.equals("direct")) {
      kept.add(ByteBuffer.allocateDirect(200_000));
    }
    if (scenario.equals("heap")) {
      kept.add(new byte[100_000]);
    }
    if (scenario.startsWith("session") && number % 20 == 0) {
      closeUnless(scenario.equals("session"), load("scale.onnx"));
    }
  }

  public static void main(String[] arguments) throws Exception {
    ENVIRONMENT.setTelemetry(false);
    OrtScenarios service = new OrtScenarios(Path.of(arguments[0]));
    String scenario = arguments[1];
    if (scenario.equals("misuse")) {
      service.releaseTwice();
      service.closeDuringRun();
    }
    long deadline = System.nanoTime() + (long) (1e9 * Double.parseDouble(arguments[2]));
    int threads = scenario.startsWith("threads") ? 8 : 1;
    int fewest = scenario.matches("rare|direct|heap") ? 800 : 0; // these need many requests, on a slow machine too
    List<Callable<Void>> workers = new ArrayList<>();
    for (int worker = 0; worker < threads; worker++) {
      workers.add(() -> {
        for (int number = 0; number < fewest || System.nanoTime() < deadline; number++) {
          service.request(scenario, number);
          Thread.sleep(2 + threads);
        }
        return null;
      });
    }
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    for (Future<Void> done : pool.invokeAll(workers)) {
      done.get();
    }
    pool.shutdown();
    System.out.println(LEFT_OPEN);
    if (scenario.equals("killed")) {
      Thread.sleep(500); // a kill loses what happened since the last sample
      new ProcessBuilder("sh", "-c", "kill -KILL " + ProcessHandle.current().pid()).start().waitFor();
    }
  }
}

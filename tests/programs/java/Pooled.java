import ai.djl.engine.Engine;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Map;
import tenure.Engines;
import tenure.Scope;

/** Pooled ENGINE MODEL prints "key: value" lines. With SCOPE_BUDGET in the environment it calls the library. */
public final class Pooled {
  private interface Model {
    int digest(int rows) throws OrtException;
  }

  private static Model onnxRuntime(Scope scope, String path) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    OrtSession session =
        environment.createSession(path, scope == null ? options : Engines.poolOnnxRuntime(scope, options));
    return rows -> {
      float[] input = new float[rows * 256];
      Arrays.fill(input, 0.5f);
      try (OnnxTensor tensor = OnnxTensor.createTensor(environment, FloatBuffer.wrap(input), new long[] {rows, 256});
          OrtSession.Result result = session.run(Map.of("x", tensor))) { // the run
        return ((OnnxTensor) result.get(0)).getFloatBuffer().hashCode();
      }
    };
  }

  private static Model torch(Scope scope) {
    Engine engine = Engine.getEngine("PyTorch");
    if (scope != null) {
      Engines.poolTorch(scope);
    }
    return rows -> {
      try (NDManager manager = engine.newBaseManager()) {
        return Arrays.hashCode(manager.ones(new Shape(rows, 1024)).sin().sum(new int[] {1}).toFloatArray());
      }
    };
  }

  public static void main(String[] arguments) throws OrtException {
    String budget = System.getenv("SCOPE_BUDGET");
    Scope scope = budget == null ? null : new Scope("engine", budget);
    Model model = arguments[0].equals("torch") ? torch(scope) : onnxRuntime(scope, arguments[1]);
    try {
      System.out.println("large: " + model.digest(16384));
    } catch (OrtException | ai.djl.engine.EngineException error) {
      System.out.println("refused: " + error.getMessage().lines().findFirst().orElse(""));
    }
    System.out.println("small: " + model.digest(64));
    if (scope != null) {
      System.out.println("peak: " + scope.usage(tenure.Space.HOST).peakBytes());
    }
  }
}

package tenure;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.lang.ref.Reference;
import java.lang.reflect.Field;
import java.util.Objects;

/**
 * One call puts an engine's memory on the shared pool, charged to a scope. A call that cannot take effect throws. Over a
 * budget, a request fails with the engine's own exception.
 */
public final class Engines {
  private Engines() {}

  /**
   * Returns {@code options}. Sessions that are made with them, until the next call, charge {@code scope} for life. If the
   * OrtEnvironment needs settings, make it first.
   */
  public static OrtSession.SessionOptions poolOnnxRuntime(Scope scope, OrtSession.SessionOptions options) {
    Objects.requireNonNull(scope);
    OrtEnvironment.getEnvironment();
    try {
      if (fieldOf("closed").getBoolean(options)) {
        throw new IllegalStateException("the session options are closed");
      }
      Native.poolOnnxRuntime(scope, fieldOf("nativeHandle").getLong(options));
    } catch (ReflectiveOperationException error) {
      throw new UnsupportedOperationException("this version of ONNX Runtime cannot be put on the pool", error);
    } finally {
      Reference.reachabilityFence(options);
    }
    return options;
  }

  /** llama.cpp's host buffers from now on. Load the engine first. */
  public static void poolLlama(Scope scope) {
    Native.poolLlama(Objects.requireNonNull(scope));
  }

  /** PyTorch's CPU tensors from now on. Load the engine first, as DJL's Engine.getEngine("PyTorch") does. */
  public static void poolTorch(Scope scope) {
    Native.poolTorch(Objects.requireNonNull(scope));
  }

  private static Field fieldOf(String name) throws NoSuchFieldException {
    Field field = OrtSession.SessionOptions.class.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}

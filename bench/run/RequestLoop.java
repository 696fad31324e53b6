import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Map;

/** Usage: RequestLoop MODEL FLOATS REQUESTS. Each request makes an input, runs, and reads the output. */
public final class RequestLoop {
  private RequestLoop() {}

  public static void main(String[] arguments) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    OrtSession session = environment.createSession(arguments[0], options);
    int floats = Integer.parseInt(arguments[1]);
    FloatBuffer data = ByteBuffer.allocateDirect(floats * Float.BYTES).order(ByteOrder.nativeOrder()).asFloatBuffer();
    double sum = 0;
    for (int left = Integer.parseInt(arguments[2]); left > 0; left--) {
      try (OnnxTensor input = OnnxTensor.createTensor(environment, data, new long[] {floats});
          OrtSession.Result result = session.run(Map.of("x", input))) {
        sum += ((OnnxTensor) result.get(0)).getFloatBuffer().get(0);
      }
    }
    System.out.println(sum);
  }
}

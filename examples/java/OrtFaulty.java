import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Map;
import java.util.concurrent.FutureTask;

/**
 * Three mistakes with ONNX Runtime alone. The last may crash the JVM. OrtFixed makes the same ones, unharmed.
 *
 * <p>Usage: OrtFaulty MODELS twice|forget|busy, where write_models.py has filled the folder MODELS.
 */
public class OrtFaulty {
  private static final OrtEnvironment ENV = OrtEnvironment.getEnvironment();

  public static void main(String[] args) throws Exception {
    switch (args[1]) {
      case "twice" -> closeTwice(ENV.createSession(args[0] + "/double.onnx"));
      case "forget" -> forgetTensors(ENV.createSession(args[0] + "/double.onnx"));
      case "busy" -> closeDuringRun(ENV.createSession(args[0] + "/gate.onnx"));
      default -> throw new IllegalArgumentException("there is no mistake named " + args[1]);
    }
  }

  /** Old releases freed the value twice. This one logs a warning. */
  static void closeTwice(OrtSession session) throws OrtException {
    try (session;
        OnnxTensor input = OnnxTensor.createTensor(ENV, new float[] {1, 2});
        OrtSession.Result result = session.run(Map.of("x", input))) {
      result.get(0).close();
    }
  }

  static void forgetTensors(OrtSession session) throws OrtException, InterruptedException {
    try (session) {
      for (int request = 0; request < 1000; request++) {
        OnnxTensor input = OnnxTensor.createTensor(ENV, new float[16384]); // never closed
        session.run(Map.of("x", input)).close();
        Thread.sleep(4);
      }
    }
  }

  static void closeDuringRun(OrtSession session) throws Exception {
    FloatBuffer latch = ByteBuffer.allocateDirect(Float.BYTES).order(ByteOrder.nativeOrder()).asFloatBuffer();
    try (OnnxTensor input = OnnxTensor.createTensor(ENV, latch, new long[] {1})) {
      FutureTask<OrtSession.Result> run = new FutureTask<>(() -> session.run(Map.of("x", input)));
      new Thread(run).start();
      Thread.sleep(500);
      System.out.println("closing the session; the run has ended: " + run.isDone());
      session.close(); // frees what the run is using
      System.out.println("the session is destroyed; the run has ended: " + run.isDone());
      latch.put(0, 1);
      run.get().close();
    }
  }
}

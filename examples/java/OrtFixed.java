import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.util.Map;
import java.util.concurrent.FutureTask;
import tenure.Buffer;
import tenure.Scope;
import tenure.onnxruntime.Result;
import tenure.onnxruntime.Session;
import tenure.onnxruntime.Value;

/** The mistakes of OrtFaulty, made harmless by scopes. It takes the same arguments. */
public class OrtFixed {
  private static final OrtEnvironment ENV = OrtEnvironment.getEnvironment();

  public static void main(String[] args) throws Exception {
    try (Scope model = new Scope("model")) {
      String path = args[0] + (args[1].equals("busy") ? "/gate.onnx" : "/double.onnx");
      Session session = Session.adopt(model, ENV.createSession(path));
      switch (args[1]) {
        case "twice" -> closeTwice(session);
        case "forget" -> forgetTensors(session);
        case "busy" -> closeDuringRun(session);
        default -> throw new IllegalArgumentException("there is no mistake named " + args[1]);
      }
    }
    System.out.println("alive at the end: " + Scope.process().list().entries().get(0).count());
  }

  static void closeTwice(Session session) throws OrtException {
    try (Scope request = new Scope("request")) {
      Buffer samples = request.allocate(2 * Float.BYTES);
      samples.write(0, new float[] {1, 2});
      Value input = Value.over(request, samples, OnnxJavaType.FLOAT, 2); // no copy
      Result result = session.run(request, Map.of("x", input));
      Value output = result.get("y");
      System.out.println(((float[]) output.getValue())[1]);
      output.close();
      result.close(); // harmless, and so is closing neither
    }
  }

  static void forgetTensors(Session session) throws OrtException, InterruptedException {
    for (int count = 0; count < 1000; count++) {
      try (Scope request = new Scope("request")) {
        Value input = Value.adopt(request, OnnxTensor.createTensor(ENV, new float[16384]));
        session.run(request, Map.of("x", input));
      }
      Thread.sleep(4);
    }
  }

  static void closeDuringRun(Session session) throws Exception {
    try (Scope request = new Scope("request")) {
      Buffer latch = request.allocate(Float.BYTES);
      latch.putFloat(0, 0);
      Value input = Value.over(request, latch, OnnxJavaType.FLOAT, 1);
      FutureTask<Result> run = new FutureTask<>(() -> session.run(request, Map.of("x", input)));
      new Thread(run).start();
      // The run leases its session first, and then its input.
      while (input.why().entries().size() == 1 && !run.isDone()) {
        Thread.sleep(10);
      }
      Thread.sleep(100);
      System.out.println("closing the session: " + session.closeWithResult());
      System.out.println(session.why());
      latch.putFloat(0, 1);
      System.out.println("rounds: " + run.get().get("y").getValue());
      System.out.println("after the run: " + session.state());
    }
  }
}

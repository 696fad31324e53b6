import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;

/** See service.c. */
public final class Service {
  private static final int LARGE = 1 << 16;
  private static final int SMALL = 64;
  private static final OrtEnvironment ENVIRONMENT = OrtEnvironment.getEnvironment();
  private static final List<OnnxTensor> WARM = new ArrayList<>();
  private static final List<OrtSession.Result> KEPT = new ArrayList<>();
  private static final AtomicLong SERVED = new AtomicLong();
  private static final AtomicLong FAILED = new AtomicLong();
  private static final AtomicLong LONGEST = new AtomicLong();
  private static OrtSession session;

  private Service() {}

  private static OnnxTensor filled(int length) throws OrtException {
    float[] values = new float[length];
    Arrays.fill(values, 1);
    return OnnxTensor.createTensor(ENVIRONMENT, values);
  }

  private static OrtSession.Result infer(int length) throws OrtException {
    try (OnnxTensor input = filled(length)) {
      OrtSession.Result result = session.run(Map.of("x", input)); // inferred
      FAILED.addAndGet(((float[]) result.get(0).getValue())[0] == 2 ? 0 : 1);
      return result;
    }
  }

  private static void serve(String mode) {
    long last = System.nanoTime();
    long due = last;
    try {
      for (int rounds = 0; ; SERVED.incrementAndGet()) {
        Thread.sleep(2);
        infer(SMALL).close();
        long now = System.nanoTime();
        LONGEST.accumulateAndGet((now - last) / 1000, Math::max);
        last = now;
        if (now < due) {
          continue;
        }
        due = now + 50_000_000;
        if (mode.equals("leak") && rounds < 2000) {
          KEPT.add(infer(LARGE));
        }
        if (mode.equals("turnover")) {
          WARM.set(rounds % WARM.size(), filled(LARGE)).close();
        }
        rounds++;
      }
    } catch (OrtException | InterruptedException | RuntimeException failure) {
      FAILED.incrementAndGet();
    }
  }

  public static void main(String[] arguments) throws Exception {
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    session = ENVIRONMENT.createSession(arguments[0], options);
    while (WARM.size() < 200) {
      WARM.add(filled(LARGE));
    }
    new Thread(() -> serve(arguments[1])).start();
    new Thread(() -> serve("steady")).start();
    while (System.in.read() >= 0) {
      System.out.println(SERVED + " " + FAILED + " " + LONGEST.getAndSet(0));
    }
    Runtime.getRuntime().halt(0);
  }
}

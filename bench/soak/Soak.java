import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Usage: Soak SECONDS MODEL... Eight threads call the models at random, while the models are loaded again in turn. */
public final class Soak {
  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
  private final ReadWriteLock swapping = new ReentrantReadWriteLock();
  private final List<OrtSession> sessions = new ArrayList<>();
  private volatile boolean stopping;

  private Soak() {}

  private OrtSession load(String path) throws OrtException {
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      return environment.createSession(path, options);
    }
  }

  private void request(Random random) throws OrtException {
    Map<String, OnnxTensor> inputs = new HashMap<>();
    swapping.readLock().lock();
    try {
      OrtSession session = sessions.get(random.nextInt(sessions.size()));
      int length = 2 + random.nextInt(30);
      for (String name : session.getInputNames()) {
        Object data = name.equals("x") ? new float[length * 4096] : new long[1][length];
        inputs.put(name, OnnxTensor.createTensor(environment, data));
      }
      session.run(inputs).close();
    } finally {
      swapping.readLock().unlock();
      OnnxValue.close(inputs);
    }
  }

  private int serve(Random random) throws OrtException, InterruptedException {
    int served = 0;
    for (; !stopping; served++) {
      request(random);
      Thread.sleep(random.nextInt(400));
    }
    return served;
  }

  private void swap(int index, String path) throws OrtException {
    OrtSession fresh = load(path);
    swapping.writeLock().lock();
    try {
      sessions.set(index, fresh).close();
    } finally {
      swapping.writeLock().unlock();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Soak soak = new Soak();
    soak.environment.setTelemetry(false);
    List<String> models = List.of(arguments).subList(1, arguments.length);
    for (String model : models) {
      soak.sessions.add(soak.load(model));
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<Integer>> workers = new ArrayList<>();
    for (int seed = 0; seed < 8; seed++) {
      Random random = new Random(seed);
      workers.add(threads.submit(() -> soak.serve(random)));
    }
    long deadline = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000L;
    int swaps = 0;
    for (; System.nanoTime() < deadline; swaps++) {
      Thread.sleep(4000);
      soak.swap(swaps % models.size(), models.get(swaps % models.size()));
    }
    soak.stopping = true;
    threads.shutdown();
    int served = 0;
    for (Future<Integer> worker : workers) {
      served += worker.get();
    }
    System.out.println(served + " requests, " + swaps + " swaps");
  }
}

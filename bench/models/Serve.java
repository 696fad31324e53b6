import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import tenure.ModelLease;
import tenure.ModelOptions;
import tenure.Models;
import tenure.Tenure;

/** ONNX Runtime under Models or a home-made cache. run.py explains the arguments. */
public final class Serve {
  private static final AtomicInteger LOADS = new AtomicInteger();
  private static final AtomicInteger FAILURES = new AtomicInteger();
  private static final AtomicInteger STALE_USES = new AtomicInteger();

  /** It counts a use after its close, which the engine would crash on. */
  private static final class Network implements AutoCloseable {
    private OrtSession session;

    Network(String file) throws OrtException {
      try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
        options.setIntraOpNumThreads(1);
        session = OrtEnvironment.getEnvironment().createSession(file, options);
      }
      LOADS.incrementAndGet();
    }

    synchronized void run() throws OrtException {
      if (session == null) {
        STALE_USES.incrementAndGet();
        throw new IllegalStateException("it is closed");
      }
      try (OnnxTensor input = OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), new float[512])) {
        session.run(Map.of("x", input)).close();
      }
    }

    @Override
    public synchronized void close() throws OrtException {
      session.close();
      session = null;
    }
  }

  private static final Map<String, Network> CACHE = new LinkedHashMap<>(16, 0.75f, true);

  private Serve() {}

  private static synchronized Network cached(String file, int capacity) throws OrtException {
    if (!CACHE.containsKey(file)) {
      CACHE.put(file, new Network(file));
    }
    Network network = CACHE.get(file);
    if (CACHE.size() > capacity) {
      CACHE.remove(CACHE.keySet().iterator().next()).close();
    }
    return network;
  }

  private static void serve(Network network, int pause) throws OrtException, InterruptedException {
    network.run();
    Thread.sleep(pause);
    network.run();
  }

  private static void replay(String line, Models<Network> models, List<String> files) {
    long began = System.currentTimeMillis();
    for (String request : line.split(" ")) {
      String[] fields = request.split(":");
      String file = files.get(Integer.parseInt(fields[1]));
      try {
        Thread.sleep(Math.max(0, began + Integer.parseInt(fields[0]) - System.currentTimeMillis()));
        try (ModelLease<Network> lease = models == null ? null : models.lease(file)) {
          serve(lease == null ? cached(file, files.size() / 3) : lease.get(), Integer.parseInt(fields[2]));
        }
      } catch (Exception failure) {
        FAILURES.incrementAndGet();
        if (models != null) {
          failure.printStackTrace();
        }
      }
    }
  }

  private static double warmLease() throws InterruptedException {
    try (Models<Object> models = new Models<>("1G")) {
      models.add("tenant", Object::new, new ModelOptions());
      long best = Long.MAX_VALUE;
      for (int round = 0; round < 300; round++) {
        long began = System.nanoTime();
        for (int count = 0; count < 5000; count++) {
          try (ModelLease<Object> lease = models.lease("tenant")) {
            lease.get();
          }
        }
        best = Math.min(best, System.nanoTime() - began);
      }
      return best / 5000.0;
    }
  }

  public static void main(String[] args) throws Exception {
    if (args[0].equals("warm")) {
      System.out.println(warmLease());
      return;
    }
    List<String> files = List.of(args).subList(3, args.length);
    Models<Network> models = args[0].equals("models") ? new Models<>(args[1]) : null;
    for (String file : models == null ? List.<String>of() : files) {
      models.add(file, () -> new Network(file), new ModelOptions().file(Path.of(file)));
    }
    List<Thread> threads = new ArrayList<>();
    for (String line : Files.readAllLines(Path.of(args[2]))) {
      threads.add(new Thread(() -> replay(line, models, files)));
    }
    try (Network first = new Network(files.get(0))) {
      first.run();
    }
    LOADS.set(0);
    Tenure.trim();
    System.out.println("ready");
    System.in.read();
    threads.forEach(Thread::start);
    for (Thread thread : threads) {
      thread.join();
    }
    long faults = models == null ? 0 : models.stats().failures();
    System.out.println(LOADS + " " + FAILURES + " " + STALE_USES + " " + faults);
    System.in.read();
  }
}

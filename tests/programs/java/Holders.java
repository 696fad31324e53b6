import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.cache.CacheBuilder;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.IntSupplier;

/** Native memory under each kind of holder, a line for each. */
public final class Holders {
  private static final int STEPS = 200;
  private static final int SIZE = 256 << 10;
  private static final Map<String, Session> SESSIONS = new HashMap<>();
  private static final List<IntSupplier> LISTENERS = new LinkedList<>();
  private static final List<ByteBuffer> COPIED = new CopyOnWriteArrayList<>();
  private static final ThreadLocal<List<ByteBuffer>> SCRATCH = ThreadLocal.withInitial(ArrayList::new);
  private static final List<WeakReference<OnnxTensor>> WEAK = new ArrayList<>();
  private static final List<long[]> OBJECTS = new ArrayList<>();
  private static final Cache<Integer, OnnxTensor> CAFFEINE = caffeine(2000);
  private static final Cache<Integer, OnnxTensor> EVICTING = caffeine(10);
  private static final Map<Integer, ByteBuffer> GUAVA =
      CacheBuilder.newBuilder().maximumSize(1000).<Integer, ByteBuffer>build().asMap();
  private static volatile Object passing;

  private record Session(OnnxTensor state) {}

  private Holders() {}

  private static Cache<Integer, OnnxTensor> caffeine(int most) {
    return Caffeine.newBuilder().maximumSize(most).executor(Runnable::run).build();
  }

  private static void faults(OrtEnvironment engine, int step, List<ByteBuffer> local) throws OrtException {
    float[] values = new float[SIZE / 16];
    SESSIONS.put("user-" + step, new Session(OnnxTensor.createTensor(engine, values))); // static
    ByteBuffer captured = ByteBuffer.allocateDirect(SIZE); // lambda
    LISTENERS.add(captured::capacity);
    COPIED.add(ByteBuffer.allocateDirect(SIZE)); // copied
    SCRATCH.get().add(ByteBuffer.allocateDirect(SIZE)); // thread
    local.add(ByteBuffer.allocateDirect(SIZE)); // local
    passing = OnnxTensor.createTensor(engine, values); // lost
    WEAK.add(new WeakReference<>(OnnxTensor.createTensor(engine, values))); // weak
    EVICTING.put(step, OnnxTensor.createTensor(engine, values)); // evicted
  }

  private static void harmless(OrtEnvironment engine, int step) throws OrtException {
    CAFFEINE.put(step, OnnxTensor.createTensor(engine, new float[SIZE / 16])); // caffeine
    GUAVA.put(step, ByteBuffer.allocateDirect(SIZE)); // guava
    passing = ByteBuffer.allocateDirect(2 * SIZE); // garbage
  }

  public static void main(String[] arguments) throws Exception {
    OrtEnvironment engine = OrtEnvironment.getEnvironment();
    List<ByteBuffer> local = new ArrayList<>();
    for (int step = 0; step < STEPS; step++) {
      switch (arguments[0]) {
        case "faults" -> faults(engine, step, local);
        case "harmless" -> harmless(engine, step);
        case "managed" -> {
          for (int at = 0; at < 600; at++) {
            passing = new long[1024];
            OBJECTS.add(new long[100]);
          }
        }
        default -> OnnxTensor.createTensor(engine, new float[SIZE]).close();
      }
      Thread.sleep(30);
    }
    passing = local.size();
  }
}

package tenure;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/** The callbacks of one version of a model. They run on tenure's thread. */
final class ModelRecipe<T> {
  /** By the number that the core knows each by. */
  static final Map<Long, Object> LOADED = new ConcurrentHashMap<>();

  // The tasks and answers of jni/models.cpp.
  private static final int COLLECT = 1;
  private static final int NAME = 2;
  private static final int END = 3;
  private static final int LOAD = 4;
  private static final int UNLOAD = 5;
  private static final int GONE = 0;
  private static final int ALIVE = 1;
  private static final int CLOSED = 2;

  private record Unloaded(WeakReference<Object> model, boolean wasTold, String complaint) {}

  private static final AtomicLong NUMBERS = new AtomicLong();

  private final Callable<? extends T> loader;
  private final Adopted.Destructor<? super T> unloader;
  private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();
  private final Map<Long, Unloaded> unloaded = new ConcurrentHashMap<>();
  volatile Throwable failure;

  ModelRecipe(Callable<? extends T> loader, Adopted.Destructor<? super T> unloader) {
    this.loader = Objects.requireNonNull(loader);
    this.unloader = unloader;
  }

  /** Called by the shim. */
  private void perform(int task, long number, long[] answer, byte[] text) {
    Thread.currentThread().setContextClassLoader(classLoader);
    switch (task) {
      case LOAD -> load(answer, text);
      case UNLOAD -> answer[0] = unload(number);
      case NAME -> write(holderOf(unloaded.get(number)), text);
      case END -> unloaded.remove(number);
      default -> answer[0] = lifeOf(unloaded.get(number), task == COLLECT);
    }
  }

  private void load(long[] answer, byte[] text) {
    long before = allocatedBytes();
    try {
      T model = Objects.requireNonNull(loader.call(), "it returned null");
      answer[1] = allocatedBytes() - before;
      answer[0] = NUMBERS.incrementAndGet();
      LOADED.put(answer[0], model);
      failure = null;
    } catch (Throwable thrown) {
      failure = thrown;
      answer[0] = 0;
      write(thrown.toString(), text);
    }
  }

  @SuppressWarnings("unchecked")
  private int unload(long number) {
    T model = (T) LOADED.remove(number);
    String complaint = "";
    try {
      if (unloader != null) {
        unloader.destroy(model);
      } else if (model instanceof AutoCloseable closeable) {
        closeable.close();
      }
    } catch (Throwable thrown) {
      complaint = "the unloader threw " + thrown;
    }
    // Java shares its plain values, so their lives tell nothing.
    boolean isPlain = model instanceof String || model instanceof Number || model instanceof Enum;
    boolean wasTold = complaint.isEmpty() && (unloader != null || model instanceof AutoCloseable);
    unloaded.put(number, new Unloaded(new WeakReference<>(isPlain ? null : model), wasTold, complaint));
    return complaint.isEmpty() ? 0 : 1;
  }

  private static int lifeOf(Unloaded left, boolean collects) {
    if (collects && SafetyNet.collectsOnPressure) {
      System.gc();
    }
    return left.model.refersTo(null) ? GONE : left.wasTold ? CLOSED : ALIVE;
  }

  private static String holderOf(Unloaded left) {
    String holder = Native.text(Native.nameHolder(left.model));
    return holder + (holder.isEmpty() || left.complaint.isEmpty() ? "" : "; ") + left.complaint;
  }

  private static void write(String words, byte[] text) {
    byte[] bytes = words.getBytes(UTF_8);
    System.arraycopy(bytes, 0, text, 0, Math.min(bytes.length, text.length));
  }

  /** What this thread has taken from the heap, or zero where the JVM does not say. */
  private static long allocatedBytes() {
    try {
      return ManagementFactory.getThreadMXBean() instanceof com.sun.management.ThreadMXBean threads
          ? Math.max(threads.getCurrentThreadAllocatedBytes(), 0)
          : 0;
    } catch (LinkageError | UnsupportedOperationException absent) {
      return 0;
    }
  }
}

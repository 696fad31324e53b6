package tenure;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/**
 * Loads models on demand, and unloads idle ones to stay under a budget. It is thread-safe. Close it when you are done.
 *
 * <p>Loaders and unloaders run on tenure's thread. Without an unloader, a model that is AutoCloseable is closed.
 */
public final class Models<T> implements AutoCloseable {
  /**
   * Of one model or of all, in one space.
   *
   * @param loaded copies in memory
   * @param liveBytes what counts against the budget now
   * @param unreturnedBytes the part of that which failed unloads have left
   * @param sizeBytes as learned so far
   * @param peakBytes of a load
   */
  public record Stats(int loaded, long liveBytes, long unreturnedBytes, long sizeBytes, long peakBytes,
      long budgetBytes, long hits, long waits, long loads, long evictions, long failures, Duration loadTime,
      Duration waitTime) {}

  private record Entry(byte[] name, ModelRecipe<?> recipe) {}

  private static final int DEFAULT_TIMEOUT_MILLIS = 60_000;
  // An interrupt is seen only between two calls.
  private static final int LONGEST_CALL_MILLIS = 100;
  private static final int PINNED = 1;
  private static final int REPLACES = 2;

  private final long handle;
  private final Map<String, Entry> entries = new ConcurrentHashMap<>();

  /** A size, as in "2G"; a share of the container's limit, as in "60%"; or both, as in "host=2G,cuda:0=90%". */
  public Models(String budget) {
    this(budget, "");
  }

  public Models(String budget, String name) {
    handle = Native.createModels(Native.utf8(name), Native.utf8(budget));
  }

  /** It loads nothing yet. */
  public void add(String name, Callable<? extends T> loader, ModelOptions options) {
    enter(name, new ModelRecipe<T>(loader, null), options, 0, Native.site());
  }

  public void add(String name, Callable<? extends T> loader, Adopted.Destructor<? super T> unloader,
      ModelOptions options) {
    enter(name, new ModelRecipe<T>(loader, Objects.requireNonNull(unloader)), options, 0, Native.site());
  }

  /** Later leases get this version, and the old one is unloaded when its last lease ends. A pin carries over. */
  public void replace(String name, Callable<? extends T> loader, ModelOptions options) {
    enter(name, new ModelRecipe<T>(loader, null), options, REPLACES, Native.site());
  }

  public void replace(String name, Callable<? extends T> loader, Adopted.Destructor<? super T> unloader,
      ModelOptions options) {
    enter(name, new ModelRecipe<T>(loader, Objects.requireNonNull(unloader)), options, REPLACES, Native.site());
  }

  /** Once loaded, a pinned model is not evicted. */
  public void pin(String name, boolean pinned) {
    Native.pinModel(handle, Native.utf8(name), pinned);
  }

  /** With a timeout of one minute. */
  public ModelLease<T> lease(String name) throws InterruptedException {
    return acquire(utf8(name), 1, DEFAULT_TIMEOUT_MILLIS, Native.site());
  }

  /**
   * Gives the model, once there is room and it is loaded.
   *
   * @throws OutOfMemoryException if there is no room in time; it says what is in the way
   * @throws TenureException with {@link Status#TIMED_OUT}, or with {@link Status#LOAD_FAILED} and the loader's cause
   */
  public ModelLease<T> lease(String name, Duration timeout) throws InterruptedException {
    return acquire(utf8(name), 1, Native.millis(timeout), Native.site());
  }

  /** All at once or none, so it cannot deadlock. */
  public ModelLease<T> lease(List<String> names, Duration timeout) throws InterruptedException {
    List<String> fixed = List.copyOf(names);
    fixed.forEach(Native::utf8);
    byte[] joined = String.join("\0", fixed).getBytes(UTF_8);
    return acquire(joined, fixed.size(), Native.millis(timeout), Native.site());
  }

  /**
   * Unloads it now. A later lease loads it again.
   *
   * @throws StillHeldException with the cause, unless the model and its memory have gone within the timeout
   */
  public void unload(String name, Duration timeout) {
    Native.unloadModel(handle, Native.utf8(name), Native.millis(timeout));
  }

  /** What counts against the budget, and what holds each. */
  public Report why() {
    return Report.take(Native.whyModels(handle));
  }

  /** Of all models, on the host. */
  public Stats stats() {
    return stats(null, Space.HOST);
  }

  /** Of one model, or of all if the name is null. */
  public Stats stats(String name, Space space) {
    long[] fields = Native.modelStats(handle, name == null ? null : Native.utf8(name), space.id);
    return new Stats((int) fields[0], fields[1], fields[2], fields[3], fields[4], Scope.limitOf(fields[5]), fields[6],
        fields[7], fields[8], fields[9], fields[10], Duration.ofNanos(fields[11]), Duration.ofNanos(fields[12]));
  }

  /** A model that is still leased, or whose loader has stalled, is unloaded when that ends. */
  @Override
  public void close() {
    Native.closeModels(handle);
    entries.clear();
  }

  private void enter(String name, ModelRecipe<T> recipe, ModelOptions options, int flags, int site) {
    byte[] text = Native.utf8(name);
    Native.addModel(handle, text, recipe, Native.utf8(options.size), Native.utf8(options.file),
        flags | (options.pinned ? PINNED : 0), options.idleMillis, site);
    entries.put(name, new Entry(text, recipe));
  }

  private byte[] utf8(String name) {
    Entry entry = entries.get(name);
    return entry == null ? Native.utf8(name) : entry.name;
  }

  private ModelLease<T> acquire(byte[] names, int count, int timeoutMillis, int site) throws InterruptedException {
    // A virtual thread that waited in native code would keep its carrier.
    CountDownLatch decided = isVirtual(Thread.currentThread()) ? new CountDownLatch(1) : null;
    Runnable notify = decided == null ? null : decided::countDown;
    long[] numbers = new long[count];
    long lease = Native.requestModels(handle, names, count, timeoutMillis, site, notify, numbers);
    if (numbers[0] == 0) {
      await(lease, decided, numbers);
    }
    return new ModelLease<>(lease, numbers);
  }

  private void await(long lease, CountDownLatch decided, long[] numbers) throws InterruptedException {
    try {
      if (decided != null) {
        decided.await();
      }
      while (numbers[0] == 0) {
        if (Thread.interrupted()) {
          throw new InterruptedException("while waiting for a model");
        }
        Native.awaitModels(lease, LONGEST_CALL_MILLIS, numbers);
      }
    } catch (TenureException failure) {
      Entry entry =
          failure.status() == Status.LOAD_FAILED ? entries.get(failure.report().entries().get(0).name()) : null;
      if (entry != null) {
        failure.initCause(entry.recipe.failure);
      }
      throw failure;
    } finally {
      if (numbers[0] == 0) {
        Native.releaseModels(lease);
      }
    }
  }

  // Thread.isVirtual is newer than Java 17.
  private static boolean isVirtual(Thread thread) {
    return "java.lang.VirtualThread".equals(thread.getClass().getName());
  }
}

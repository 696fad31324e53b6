package tenure;

import java.nio.file.Path;
import java.time.Duration;

/** What concerns the whole process. */
public final class Tenure {
  /** The body of a test. */
  @FunctionalInterface
  public interface Body<E extends Throwable> {
    void run() throws E;
  }

  private static final int ALL_SPACES = -1;

  private Tenure() {}

  /** Of the native library in use, such as "0.1.0". */
  public static String version() {
    return Native.text(Native.version());
  }

  /** Reads "4096", "64K", "1.5 GiB" or "8gb". */
  public static long parseSize(String text) {
    return Scope.limitOf(Native.parseSize(Native.utf8(text)));
  }

  /** Whether new objects and leases record the line that made them. It is on, unless -Dtenure.sites=false is given. */
  public static void captureSites(boolean enabled) {
    Native.captureSites(enabled);
  }

  /** Whether to call System.gc() before a refusal, or before an unload waits for a lease. It is on. */
  public static void collectOnPressure(boolean enabled) {
    SafetyNet.collectsOnPressure = enabled;
  }

  /** The least time between two collections before refusals. It is one second at first. */
  public static void setPressureWindow(Duration window) {
    Native.setPressureWindow(Native.millis(window));
  }

  /** Gives all cached host memory back to the system now: the pool's and malloc's. */
  public static void trim() {
    Native.trim();
  }

  /** Gives the cached memory of every space back to the system or driver, and returns how many bytes that was. */
  public static long purge() {
    return Native.purge(ALL_SPACES);
  }

  /** Frees what was kept because a CUDA graph may use it. Call it once all graphs are destroyed. It waits. */
  public static void releaseGraphMemory() {
    Native.releaseGraphMemory();
  }

  /** Finishes now the closes that the collector and streams have queued for tenure's own thread. */
  public static void drain() {
    Native.drain();
  }

  /** Records this process for {@code tenure report}. Under {@code tenure run}, that recording goes on instead. */
  public static void startRecording(Path folder) {
    Native.record(Native.utf8(folder.toAbsolutePath().toString()));
  }

  /** Adds a snapshot to the recording, and waits until it is written. */
  public static void snapshot() {
    Measured.refreshAll();
    Native.snapshot();
  }

  /** Publishes {@link MemoryMXBean} on the platform's server as tenure:type=Memory, unless it is there already. */
  public static void registerMBean() {
    MemoryBean.register();
  }

  /** Throws an AssertionError that says what {@code body} left alive, if anything. See {@link LeakCheck}. */
  @SuppressWarnings("try")
  public static <E extends Throwable> void assertNoLeaks(Body<E> body) throws E {
    try (LeakCheck check = new LeakCheck()) {
      body.run();
    }
  }
}

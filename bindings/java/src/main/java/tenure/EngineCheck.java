package tenure;

/**
 * Fails a test that leaves an engine's own objects alive, such as an OnnxTensor, with the line and the holder. It needs
 * a JVM that runs under {@code tenure run}. It sees all threads, so tests that use it must not run in parallel.
 */
public final class EngineCheck implements AutoCloseable {
  static final String BLIND = "tenure cannot see the engines' objects in this JVM. Start the tests under it, as in"
      + " `tenure run -- mvn test` or `tenure run -- gradle --no-daemon test`.";
  private static final int CLEANER_MILLIS = 50;

  private long mark;

  /** @throws IllegalStateException if the engines cannot be seen */
  public EngineCheck() {
    this(Native.checkMark());
    if (mark == 0) {
      throw new IllegalStateException(BLIND);
    }
  }

  /** With zero, it checks nothing. */
  EngineCheck(long mark) {
    this.mark = mark;
  }

  boolean isBlind() {
    return mark == 0;
  }

  /** Throws an AssertionError if something that was made since this check began outlives a collection. */
  @Override
  public void close() {
    long since = mark;
    mark = 0;
    if (since == 0 || Native.checkCount(since) == 0) {
      return;
    }
    System.gc();
    try {
      // Cleaners run on threads of their own.
      Thread.sleep(CLEANER_MILLIS);
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
    }
    long sites = Native.checkCount(since);
    if (sites < 0) {
      throw new IllegalStateException(BLIND);
    }
    String alive = sites == 0 ? "" : Native.text(Native.checkExplain(since));
    if (!alive.isEmpty()) {
      throw new AssertionError("left alive:\n" + alive);
    }
  }
}

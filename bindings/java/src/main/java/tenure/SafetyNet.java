package tenure;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Tells the core when a wrapper has become unreachable. The core decides what that means for its handle. */
final class SafetyNet extends PhantomReference<Object> implements Runnable {
  static final Cleaner CLEANER = Cleaner.create();
  static volatile boolean collectsOnPressure = true;

  // A Cleaner cannot be waited for, so after a collection on demand these are searched instead.
  private static final Set<SafetyNet> WAITING = ConcurrentHashMap.newKeySet();

  private final long handle;
  private final Cleaner.Cleanable cleanable;

  SafetyNet(Object wrapper, long handle) {
    super(wrapper, null);
    this.handle = handle;
    WAITING.add(this);
    cleanable = CLEANER.register(wrapper, this);
  }

  /** The handle needs no net any more. */
  void cancel() {
    WAITING.remove(this);
    cleanable.clean();
  }

  @Override
  public void run() {
    // It leaves the set last, so that collect() cannot miss a handle that the cleaner is about to pass on.
    if (WAITING.contains(this)) {
      Native.abandon(handle);
      WAITING.remove(this);
    }
  }

  /** The core is about to refuse an allocation. It limits how often this is called. */
  static void relieve() {
    if (collectsOnPressure) {
      collect();
    }
  }

  static void collect() {
    if (!WAITING.isEmpty()) {
      System.gc();
      for (SafetyNet net : WAITING) {
        if (net.refersTo(null)) {
          net.run();
        }
      }
    }
    Native.drain();
  }
}

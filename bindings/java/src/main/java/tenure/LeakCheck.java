package tenure;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Fails a test that leaves something alive. It sees all threads, so tests that use it must not run in parallel. With
 * JUnit 5.11 or later, one field checks each test of a class: {@code @AutoClose LeakCheck check = new LeakCheck();}
 * Under {@code tenure run}, it includes an {@link EngineCheck}.
 */
public final class LeakCheck implements AutoCloseable {
  private static final int MAX_NAMED = 10;
  private static final List<LeakCheck> ACTIVE = new CopyOnWriteArrayList<>();

  private static final AtomicBoolean HAS_SAID_BLIND = new AtomicBoolean();

  private final EngineCheck engines = new EngineCheck(Native.checkMark());
  private final Set<Long> earlier = new HashSet<>();
  private final long earlierCount;
  // The collector must not tidy up after the test, and so hide its leak.
  private final Queue<Owner> kept = new ConcurrentLinkedQueue<>();

  public LeakCheck() {
    List<Report.Entry> alive = Scope.process().list().entries();
    alive.forEach(entry -> earlier.add(entry.handle()));
    earlierCount = alive.get(0).count();
    ACTIVE.add(this);
  }

  static void noteMade(Owner made) {
    for (LeakCheck check : ACTIVE) {
      check.kept.add(made);
    }
  }

  /** Throws an AssertionError if something that was made since this check began is still alive. */
  @Override
  public void close() {
    if (!ACTIVE.remove(this)) {
      return;
    }
    List<String> leaks = findLeaks();
    if (!leaks.isEmpty()) {
      // A ByteBuffer that nobody uses any more is no leak.
      SafetyNet.collect();
      leaks = findLeaks();
    }
    kept.clear();
    if (!leaks.isEmpty()) {
      throw new AssertionError("left alive:\n" + String.join("\n", leaks));
    }
    if (engines.isBlind() && Native.hasEngine() && !HAS_SAID_BLIND.getAndSet(true)) {
      System.err.println(EngineCheck.BLIND);
    }
    engines.close();
  }

  private List<String> findLeaks() {
    List<Report.Entry> alive = Scope.process().list().entries();
    if (earlierCount >= earlier.size()) {
      // The list was cut short, so what is new cannot be told from what was left out.
      long more = alive.get(0).count() - earlierCount;
      return more > 0 ? List.of(more + " more than before, among too many objects to name them") : List.of();
    }
    List<Report.Entry> outermost = alive.stream()
        .filter(entry -> !earlier.contains(entry.handle()) && earlier.contains(alive.get(entry.parent()).handle()))
        .toList();
    List<String> leaks = new ArrayList<>();
    outermost.stream().limit(MAX_NAMED).forEach(entry -> leaks.add(Report.take(Native.why(entry.handle())).text()));
    if (outermost.size() > MAX_NAMED) {
      leaks.add("... and " + (outermost.size() - MAX_NAMED) + " more");
    }
    return leaks;
  }
}

package tenure.djl;

import ai.djl.ndarray.NDManager;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import tenure.ClosedException;
import tenure.Owner;
import tenure.Scope;

/**
 * Follows a manager, its sub-managers and their fallback managers, and closes none of them.
 *
 * <p>Each sample also enters the managers as scopes, and their arrays as objects of declared size, below the watch's
 * owner. So {@code tenure report} shows them, and they count against that owner's budgets. A sample takes time in
 * proportion to the number of arrays.
 */
public final class ManagerWatch implements AutoCloseable {
  private final Scope scope;
  private final Tracked root;

  public ManagerWatch(Owner owner, NDManager manager) {
    // First, so that a manager which cannot be read leaves no scope behind.
    Internals.membersOf(manager);
    scope = new Scope(owner, "DJL");
    root = new Tracked(scope, manager);
  }

  /**
   * Safe on any thread at any time, as from a scheduled executor. It never enters an engine, so it does not know the
   * size of a PyTorch array that Java has not yet asked about.
   *
   * @throws ClosedException once this watch or its owner is closed
   */
  public ManagerReport sample() {
    return take(false);
  }

  /** A sample that asks the engine for every size. No other thread may close one of the arrays meanwhile. */
  public ManagerReport measure() {
    return take(true);
  }

  private synchronized ManagerReport take(boolean askEngine) {
    scope.scope(); // throws if it is closed
    List<ManagerReport.Manager> managers = new ArrayList<>();
    Deque<Tracked> pending = new ArrayDeque<>(List.of(root));
    while (!pending.isEmpty()) {
      Tracked next = pending.pop();
      managers.add(next.sample(askEngine));
      List<Tracked> children = next.children();
      for (int index = children.size() - 1; index >= 0; index--) {
        pending.push(children.get(index));
      }
    }
    return new ManagerReport(managers);
  }

  @Override
  public void close() {
    scope.close();
  }
}

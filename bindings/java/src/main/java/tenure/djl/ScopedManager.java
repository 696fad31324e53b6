package tenure.djl;

import ai.djl.ndarray.NDManager;
import java.util.ArrayList;
import java.util.List;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Owner;

/**
 * An NDManager that dies with its owner: with its arrays, its sub-managers, and their fallback managers. Work inside
 * {@link #use} if another thread may close the owner meanwhile; otherwise {@link #get()} will do.
 */
public final class ScopedManager extends Adopted<NDManager> {
  private ScopedManager(Owner owner, NDManager manager) {
    super(owner, manager, "NDManager", ScopedManager::destroy, new AdoptOptions().name(manager.getName()));
  }

  /** Takes over closing {@code manager}. After a failure it is still yours. */
  public static ScopedManager adopt(Owner owner, NDManager manager) {
    if (manager instanceof NDManager.SystemNDManager) {
      throw new IllegalArgumentException("an engine's system manager cannot be closed, so no scope can own it");
    }
    return new ScopedManager(owner, manager);
  }

  /**
   * A new manager for {@code owner}, such as a request's scope, with the engine and device of {@code like}, such as the
   * model's manager. It is no child of that one, so only its owner closes it.
   */
  public static ScopedManager create(Owner owner, NDManager like) {
    NDManager manager = like.getEngine().newBaseManager(like.getDevice());
    try {
      manager.setName("scoped");
      return new ScopedManager(owner, manager);
    } catch (RuntimeException | Error failure) {
      destroy(manager);
      throw failure;
    }
  }

  // Not every hybrid engine closes its fallback managers.
  private static void destroy(NDManager manager) {
    List<NDManager> all = new ArrayList<>(List.of(manager));
    for (int next = 0; next < all.size(); next++) {
      NDManager fallback = Internals.fallbackOf(all.get(next));
      if (fallback != null) {
        all.add(fallback);
      }
      for (Object member : Internals.membersOf(all.get(next))) {
        if (member instanceof NDManager child) {
          all.add(child);
        }
      }
    }
    all.forEach(NDManager::close);
  }
}

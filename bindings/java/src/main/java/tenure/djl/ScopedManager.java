package tenure.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Owner;
import tenure.Space;

/**
 * An NDManager that dies with its owner: with its arrays, its sub-managers, and their fallback managers. Work inside
 * {@link #use} if another thread may close the owner meanwhile; otherwise {@link #get()} will do.
 */
public final class ScopedManager extends Adopted<NDManager> {
  private ScopedManager(Owner owner, NDManager manager) {
    super(owner, manager, "NDManager", ScopedManager::destroy, new AdoptOptions().name(manager.getName()));
    measureWith("NDArray", ScopedManager::bytesIn);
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

  /**
   * Asks the engine for the sizes that Java does not know yet, as of a PyTorch array that was computed. They count from
   * then on. No other thread may close one of the arrays meanwhile.
   */
  public void measure() {
    use(manager -> {
      arraysIn(manager).forEach((array, owner) -> Internals.askBytes(array));
      return null;
    });
  }

  private static Map<Space, Long> bytesIn(NDManager manager) {
    Map<Space, Long> bytes = new HashMap<>();
    arraysIn(manager).forEach((array, owner) ->
        bytes.merge(Internals.spaceOf(array, owner), Math.max(Internals.knownBytes(array), 0), Long::sum));
    return bytes;
  }

  /** With their managers. A watch counts those that it follows. */
  private static Map<NDArray, NDManager> arraysIn(NDManager manager) {
    Map<NDArray, NDManager> arrays = new IdentityHashMap<>();
    for (NDManager one : familyOf(manager)) {
      for (Object member : Tracked.isWatched(one) ? List.of() : Internals.membersOf(one)) {
        if (member instanceof NDArray array) {
          arrays.put(array, one);
        }
      }
    }
    return arrays;
  }

  // Not every hybrid engine closes its fallback managers.
  private static void destroy(NDManager manager) {
    familyOf(manager).forEach(NDManager::close);
  }

  private static List<NDManager> familyOf(NDManager manager) {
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
    return all;
  }
}

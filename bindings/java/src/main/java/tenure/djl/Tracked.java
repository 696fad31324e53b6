package tenure.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import tenure.AdoptOptions;
import tenure.OutOfMemoryException;
import tenure.Owner;
import tenure.Scope;

/** One manager over time. A scope stands for it in the registry, with an object for each array. */
final class Tracked {
  private static final int WINDOW = 8;
  private static final int LEAST_RISES = 3;
  private static final int MAX_NAME = 200;
  private static final Map<NDManager, WeakReference<Scope>> SCOPES = Collections.synchronizedMap(new WeakHashMap<>());

  /** The object is null if a budget refused it. */
  private record Shadow(long bytes, Owner object) {
    void close() {
      if (object != null) {
        object.close();
      }
    }
  }

  private final NDManager manager;
  private final String name;
  private final String path;
  private final int depth;
  private final Scope scope;
  private final Deque<Integer> counts = new ArrayDeque<>();
  private Map<String, Shadow> shadows = new HashMap<>();
  private Map<NDManager, Tracked> children = new IdentityHashMap<>();

  Tracked(Owner owner, NDManager manager) {
    this(owner, manager, manager.getName(), null);
  }

  private Tracked(Owner owner, NDManager manager, String name, Tracked parent) {
    this.manager = manager;
    this.name = name.substring(0, Math.min(name.length(), MAX_NAME)).replace('\0', '?');
    path = parent == null ? this.name : parent.path + "/" + this.name;
    depth = parent == null ? 0 : parent.depth + 1;
    scope = new Scope(owner, this.name);
    SCOPES.put(manager, new WeakReference<>(scope));
  }

  static boolean isWatched(NDManager manager) {
    WeakReference<Scope> known = SCOPES.get(manager);
    Scope scope = known == null ? null : known.get();
    return scope != null && scope.isOpen();
  }

  /** In the order of their names. */
  List<Tracked> children() {
    List<Tracked> sorted = new ArrayList<>(children.values());
    sorted.sort(Comparator.comparing(child -> child.name));
    return sorted;
  }

  ManagerReport.Manager sample(boolean askEngine) {
    Map<String, Shadow> arrays = new HashMap<>();
    Map<NDManager, Tracked> managers = new IdentityHashMap<>();
    for (Object member : Internals.membersOf(manager)) {
      if (member instanceof NDArray array) {
        arrays.computeIfAbsent(array.getUid(), uid -> shadowOf(array, askEngine));
      } else if (member instanceof NDManager child) {
        managers.computeIfAbsent(child, key -> track(child, child.getName()));
      }
    }
    int subManagers = managers.size();
    NDManager fallback = Internals.fallbackOf(manager);
    if (fallback != null) {
      managers.computeIfAbsent(fallback, key -> track(fallback, fallback.getEngine().getEngineName() + " fallback"));
    }
    // What was not taken over is gone.
    shadows.values().forEach(Shadow::close);
    children.values().forEach(child -> child.scope.close());
    shadows = arrays;
    children = managers;

    long bytes = arrays.values().stream().mapToLong(shadow -> Math.max(shadow.bytes, 0)).sum();
    int unmeasured = (int) arrays.values().stream().filter(shadow -> shadow.bytes == Internals.UNMEASURED).count();
    return new ManagerReport.Manager(path, name, depth, manager.getEngine().getEngineName(), arrays.size(), bytes,
        unmeasured, subManagers, onlyGrows(arrays.size() + subManagers));
  }

  private Tracked track(NDManager child, String childName) {
    Tracked known = children.remove(child);
    return known != null ? known : new Tracked(scope, child, childName, this);
  }

  private Shadow shadowOf(NDArray array, boolean askEngine) {
    Shadow known = shadows.remove(array.getUid());
    if (known != null && known.bytes != Internals.UNMEASURED) {
      return known;
    }
    long bytes = askEngine ? Internals.askBytes(array) : Internals.knownBytes(array);
    if (known != null) {
      if (bytes == Internals.UNMEASURED) {
        return known;
      }
      known.close();
    }
    AdoptOptions options = new AdoptOptions().bytes(Math.max(bytes, 0)).space(Internals.spaceOf(array, manager));
    try {
      return new Shadow(bytes, scope.adopt(new Object(), "NDArray", unused -> {}, options.withoutSite()));
    } catch (OutOfMemoryException refused) {
      return new Shadow(bytes, null);
    }
  }

  private boolean onlyGrows(int count) {
    counts.addLast(count);
    if (counts.size() > WINDOW) {
      counts.removeFirst();
    }
    int rises = 0;
    int before = counts.getFirst();
    for (int after : counts) {
      if (after < before) {
        return false;
      }
      rises += after > before ? 1 : 0;
      before = after;
    }
    return rises >= Math.max(LEAST_RISES, counts.size() / 2);
  }
}

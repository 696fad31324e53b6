package tenure;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** An adopted object whose size changes without notice. It is measured again before any figure is given. */
final class Measured<T> {
  private static final Map<Long, Measured<?>> ALL = new ConcurrentHashMap<>();

  private record Part(long bytes, Owner object) {}

  // Neither refers to the wrapper, which could then never be collected.
  private final Resource whole;
  private final Adoption<T> adoption;
  private final String partType;
  private final Map<Space, Part> parts = new HashMap<>();
  private final Function<? super T, Map<Space, Long>> measure;

  private Measured(long handle, Adoption<T> adoption, String partType, Function<? super T, Map<Space, Long>> measure) {
    whole = new Resource(handle, null, true);
    this.adoption = adoption;
    this.partType = partType;
    this.measure = measure;
  }

  static <T> void add(long handle, Adoption<T> adoption, String partType,
      Function<? super T, Map<Space, Long>> measure) {
    ALL.put(handle, new Measured<>(handle, adoption, partType, measure));
    adoption.whenDestroyed(() -> ALL.remove(handle));
  }

  static void refreshAll() {
    if (!ALL.isEmpty()) {
      ALL.values().forEach(Measured::refresh);
    }
  }

  private synchronized void refresh() {
    T object = adoption.object();
    if (object == null || !whole.isOpen()) {
      return;
    }
    Map<Space, Long> sizes = new HashMap<>(measure.apply(object));
    parts.keySet().forEach(space -> sizes.putIfAbsent(space, 0L));
    sizes.forEach(this::declare);
  }

  private void declare(Space space, long bytes) {
    Part known = parts.get(space);
    if (known != null && known.bytes == bytes) {
      return;
    }
    if (known != null) {
      parts.remove(space).object.close();
    }
    try {
      if (bytes > 0) {
        AdoptOptions options = new AdoptOptions().bytes(bytes).space(space).withoutSite();
        parts.put(space, new Part(bytes, whole.adopt(new Object(), partType, unused -> {}, options)));
      }
    } catch (TenureException refusedOrClosed) {
      // The memory is there already, so there is nobody to refuse it to.
    }
  }
}

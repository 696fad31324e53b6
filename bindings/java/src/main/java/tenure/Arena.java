package tenure;

import java.util.Objects;

/** Owns the memory of the plans that are reserved in it. It starts empty, and only grows until it is closed. */
public final class Arena extends Resource {
  public Arena(Owner owner, String name) {
    super(Native.createArena(Objects.requireNonNull(owner), Native.utf8(name), Native.site()), owner);
  }
}

package tenure;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Objects;

/**
 * A scope or an object. It closes what it owns; what an object owns is a part of it.
 *
 * <p>If one that the process scope owns becomes unreachable while open, it is closed and recorded as a leak. Anything
 * else is left to its owner.
 */
public abstract sealed class Owner implements AutoCloseable permits Scope, Resource {
  final long handle;
  // Keeps the owner from being collected, and so closed, while this is in use.
  private Owner keeper;
  private SafetyNet net;
  private final boolean borrowed;

  /** For a handle that this wrapper made. */
  Owner(long handle, Owner owner) {
    this(handle, owner, false);
    if (owner.handle == Scope.process().handle) {
      spreadNet();
    }
  }

  Owner(long handle, Owner keeper, boolean borrowed) {
    this.handle = handle;
    this.keeper = keeper;
    this.borrowed = borrowed;
  }

  private synchronized void spreadNet() {
    if (net == null && !borrowed) {
      net = new SafetyNet(this, handle);
      LeakCheck.noteMade(this);
    }
  }

  private void dropNet() {
    if (net != null) {
      net.cancel();
    }
  }

  /** For the C ABI. A plain number, which holds nothing. */
  public final long handle() {
    return handle;
  }

  /** A buffer in host memory, with undefined contents. */
  public final Buffer allocate(long bytes) {
    return BufferOptions.DEFAULTS.allocate(this, bytes, Native.site());
  }

  public final Buffer allocate(long bytes, String name) {
    return new BufferOptions().name(name).allocate(this, bytes, Native.site());
  }

  public final Buffer allocate(long bytes, BufferOptions options) {
    return options.allocate(this, bytes, Native.site());
  }

  /** A buffer over what remains of a direct, writable ByteBuffer, which it keeps from being collected. */
  public final Buffer wrap(ByteBuffer direct) {
    if (!direct.isDirect() || direct.isReadOnly()) {
      throw new IllegalArgumentException("only a direct, writable ByteBuffer can be wrapped");
    }
    return new Buffer(Native.wrap(this, direct.slice(), Native.site()), this);
  }

  /** Claims host budget before an engine allocates. Pass it to {@link AdoptOptions#reservation}, or close it. */
  public final Resource reserve(long bytes) {
    return reserve(Space.HOST, bytes);
  }

  public final Resource reserve(Space space, long bytes) {
    return new Resource(Native.reserve(this, space.id, Native.unsigned(bytes, "a size"), Native.site()), this);
  }

  /** Takes over closing {@code object}. After a failure it is still yours. */
  public final <T extends AutoCloseable> Adopted<T> adopt(T object) {
    return adopt(object, new AdoptOptions());
  }

  public final <T extends AutoCloseable> Adopted<T> adopt(T object, AdoptOptions options) {
    String type = object.getClass().getName();
    return adopt(object, type.substring(type.lastIndexOf('.') + 1), AutoCloseable::close, options);
  }

  /** The destructor runs once, on the thread that drops the last hold. An object is adopted once for each type. */
  public final <T> Adopted<T> adopt(T object, String type, Adopted.Destructor<? super T> destructor,
      AdoptOptions options) {
    return new Adopted<>(this, object, type, destructor, options);
  }

  /** Gives this, with its parts, to a new owner. Its address and holds stay. */
  public final synchronized void moveTo(Owner owner) {
    Native.move(this, Objects.requireNonNull(owner));
    keeper = owner;
    if (owner.handle == Scope.process().handle) {
      spreadNet();
    }
  }

  /** The scope that this is in now, or null for the process scope itself. */
  public final Scope scope() {
    long found = Native.scopeOf(this);
    if (found == 0) {
      return null;
    }
    Owner near = keeper;
    while (near instanceof Resource) {
      near = near.keeper;
    }
    return near != null && near.handle == found ? (Scope) near : Scope.borrow(found, this);
  }

  /** Closes this and all that it owns, and destroys what nothing holds. It never waits, and may be repeated. */
  @Override
  public final void close() {
    closeWithResult();
  }

  public final CloseResult closeWithResult() {
    CloseResult result = CloseResult.of(Native.close(this));
    dropNet();
    return result;
  }

  /**
   * Closes, waits for the holds to end, and gives cached memory back to the system.
   *
   * @throws StillHeldException after the timeout; this stays closed, and you may try again
   */
  public final void unload(Duration timeout) {
    int millis = Native.millis(timeout);
    try {
      Native.unload(this, 0);
    } catch (StillHeldException held) {
      // A ByteBuffer that nobody uses any more holds on until a collection, which waiting would not bring.
      if (held.report().entries().stream().anyMatch(entry -> entry.kind() == Report.Kind.LEASE)) {
        SafetyNet.relieve();
      }
      Native.unload(this, millis);
    }
    dropNet();
  }

  public final State state() {
    try {
      return State.of(Native.state(handle));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  public final boolean isOpen() {
    return state() == State.OPEN;
  }

  /** Every chain of holders that keeps this object, or the members of this scope, alive. It works after a close. */
  public final Report why() {
    try {
      return Report.take(Native.why(handle));
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Everything alive that this owns, directly or not, oldest first. */
  public final Report list() {
    Measured.refreshAll();
    return Report.take(Native.list(this));
  }

  /** This alone: its name, size, scope and site. */
  public final Report.Entry describe() {
    return Report.take(Native.describe(this)).entries().get(0);
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof Owner owner && owner.handle == handle;
  }

  @Override
  public final int hashCode() {
    return Long.hashCode(handle);
  }

  @Override
  public String toString() {
    return Report.take(Native.describe(this)).text();
  }
}

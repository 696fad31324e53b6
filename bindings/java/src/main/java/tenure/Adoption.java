package tenure;

import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicLong;

/** What the core keeps of an adopted object. It must not refer to a wrapper, which could then never be collected. */
final class Adoption<T> {
  private record Identity(Object object) {
    @Override
    public boolean equals(Object other) {
      return other instanceof Identity identity && identity.object == object;
    }

    @Override
    public int hashCode() {
      return System.identityHashCode(object);
    }
  }

  private record StandIn(long pointer, int users) {}

  // The core knows an object by its pointer, and Java's objects move. So each gets a number that no address can be.
  private static final Map<Identity, StandIn> STAND_INS = new ConcurrentHashMap<>();
  private static final AtomicLong NEXT_POINTER = new AtomicLong(1L << 62);
  private static final ThreadLocal<Throwable> FAILURE = new ThreadLocal<>();

  private final Adopted.Destructor<? super T> destructor;
  private final Executor executor;
  // Null once destroyed.
  private volatile T object;
  private volatile Runnable whenDestroyed = () -> {};

  Adoption(T object, Adopted.Destructor<? super T> destructor, Executor executor) {
    this.object = Objects.requireNonNull(object);
    this.destructor = Objects.requireNonNull(destructor);
    this.executor = executor;
  }

  T object() {
    return object;
  }

  void whenDestroyed(Runnable action) {
    whenDestroyed = action;
    if (object == null) {
      action.run();
    }
  }

  long enter(Owner owner, String type, AdoptOptions options, long enginePointer) {
    long standIn = STAND_INS.compute(new Identity(object), (key, known) -> known == null
        ? new StandIn(NEXT_POINTER.addAndGet(16), 1)
        : new StandIn(known.pointer, known.users + 1)).pointer;
    try {
      return Native.adopt(Objects.requireNonNull(owner), options.address == 0 ? standIn : options.address,
          Native.utf8(type), this, options.name, options.space.id, options.bytes, options.measured, executor != null,
          options.reservation, enginePointer, options.hasSite ? Native.site() : Native.NO_SITE);
    } catch (RuntimeException | Error failure) {
      leave();
      throw failure;
    }
  }

  private T leave() {
    T left = object;
    object = null;
    whenDestroyed.run();
    if (left != null) {
      STAND_INS.computeIfPresent(
          new Identity(left), (key, known) -> known.users == 1 ? null : new StandIn(known.pointer, known.users - 1));
    }
    return left;
  }

  /** The first exception that a destructor threw on this thread, since the last call. */
  static Throwable takeFailure() {
    Throwable failure = FAILURE.get();
    FAILURE.remove();
    return failure;
  }

  /** Called by the shim. */
  private int destroy() {
    // Set aside, so that a call inside this destructor does not report it as its own.
    Throwable first = takeFailure();
    try {
      destructor.destroy(leave());
      return 0;
    } catch (Throwable failure) {
      if (failure instanceof InterruptedException) {
        Thread.currentThread().interrupt();
      }
      first = first == null ? failure : first;
      return 1;
    } finally {
      if (first != null) {
        FAILURE.set(first);
      }
    }
  }

  /** Called by the shim. */
  private void post(long handle) {
    executor.execute(() -> Native.runDestructor(handle));
  }
}

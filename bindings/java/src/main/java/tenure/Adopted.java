package tenure;

import java.util.Map;
import java.util.function.Function;

/** Someone else's object, such as an engine's model, that tenure destroys once it is closed and nothing holds it. */
public non-sealed class Adopted<T> extends Resource {
  /** It may call tenure. It must not refer to the object's scope, or the collector could never close that. */
  @FunctionalInterface
  public interface Destructor<T> {
    void destroy(T object) throws Exception;
  }

  /** The object must not escape from it. */
  @FunctionalInterface
  public interface Use<T, R, E extends Exception> {
    R apply(T object) throws E;
  }

  private final Adoption<T> adoption;

  /** For an integration's own types; otherwise see {@link Owner#adopt}. */
  protected Adopted(Owner owner, T object, String type, Destructor<? super T> destructor, AdoptOptions options) {
    this(owner, object, 0, type, destructor, options);
  }

  /** With the pointer that the engine knows the object by, so that {@code tenure run} counts its bytes only here. */
  protected Adopted(
      Owner owner, T object, long enginePointer, String type, Destructor<? super T> destructor, AdoptOptions options) {
    this(owner, new Adoption<>(object, destructor, options.executor), type, options, enginePointer);
  }

  private Adopted(Owner owner, Adoption<T> adoption, String type, AdoptOptions options, long enginePointer) {
    super(adoption.enter(owner, type, options, enginePointer), owner);
    this.adoption = adoption;
  }

  /**
   * For an object that grows by itself: before any figure or list is given, {@code measure} tells its bytes, which then
   * count as a part of that type. It may run on any thread, also during a close, and must not refer to this wrapper.
   */
  protected final void measureWith(String partType, Function<? super T, Map<Space, Long>> measure) {
    Measured.add(handle, adoption, partType, measure);
  }

  /** Calls {@code use} under a lease: a close on another thread then defers the destructor until it has returned. */
  @SuppressWarnings("try")
  public final <R, E extends Exception> R use(Use<? super T, R, E> use) throws E {
    try (Lease lease = new Lease(this, LeaseOptions.DEFAULTS, Native.site())) {
      return use.apply(adoption.object());
    }
  }

  /** The object, for as long as you keep it open or hold it. Unlike {@link #use}, this guards against no close. */
  public final T get() {
    return use(object -> object);
  }

  /** The object, which {@code lease} keeps alive even if it has been closed since. */
  public final T get(Lease lease) {
    lease.requireOn(this);
    return adoption.object();
  }
}

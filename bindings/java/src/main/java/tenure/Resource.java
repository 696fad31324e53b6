package tenure;

import java.util.Objects;

/** An object, as opposed to a scope: it can hold and be held. */
public sealed class Resource extends Owner permits Buffer, Adopted, Stream, Arena {
  Resource(long handle, Owner owner) {
    super(handle, owner);
  }

  Resource(long handle, Owner keeper, boolean borrowed) {
    super(handle, keeper, borrowed);
  }

  /** Keeps {@code target} alive until this is destroyed. Both must be open. Retains are counted. */
  public final void retain(Resource target) {
    Native.retain(this, Objects.requireNonNull(target));
  }

  public final void unretain(Resource target) {
    Native.unretain(this, Objects.requireNonNull(target));
  }

  /** Keeps this alive until the lease is closed. */
  public final Lease lease() {
    return new Lease(this, LeaseOptions.DEFAULTS, Native.site());
  }

  public final Lease lease(LeaseOptions options) {
    return new Lease(this, options, Native.site());
  }

  /** A buffer in the scope that this object is in now. */
  public final Buffer derive(long bytes) {
    return BufferOptions.DEFAULTS.derive(this, bytes, Native.site());
  }

  public final Buffer derive(long bytes, BufferOptions options) {
    return options.derive(this, bytes, Native.site());
  }

  /** The owner to give the wrapper of a sibling that was just made. */
  final Owner ownerOfSibling() {
    try {
      return scope();
    } catch (ClosedException closedMeanwhile) {
      return this;
    }
  }
}

package tenure;

import java.util.Objects;

/** A CUDA stream. Its work is queued, and keeps its buffers alive until it has run. Closing it lets that finish. */
public final class Stream extends Resource {
  public Stream(Owner owner, Space device) {
    super(Native.createStream(Objects.requireNonNull(owner), device.id, Native.site()), owner);
  }

  private Stream(long handle, Owner owner) {
    super(handle, owner);
  }

  /** Names a CUstream of your own, which must outlive this and all that was made on it. Zero is the default stream. */
  public static Stream wrap(Owner owner, Space device, long cudaStream) {
    return new Stream(Native.wrapStream(Objects.requireNonNull(owner), device.id, cudaStream, Native.site()), owner);
  }

  public void fill(Buffer buffer, byte value) {
    Native.fill(Objects.requireNonNull(buffer), value, this);
  }

  public void copy(Buffer target, Buffer source) {
    Native.copy(Objects.requireNonNull(target), Objects.requireNonNull(source), this);
  }

  public void copy(Buffer target, long targetOffset, Buffer source, long sourceOffset, long bytes) {
    target.copyFrom(targetOffset, source, sourceOffset, bytes, this);
  }

  /** Work that this stream gets from now on starts after the work that {@code earlier} has now. It does not block. */
  public void waitFor(Stream earlier) {
    Native.waitFor(this, Objects.requireNonNull(earlier));
  }

  /** Waits for the queued work. It may run destructors. */
  public void synchronize() {
    Native.synchronize(this);
  }
}

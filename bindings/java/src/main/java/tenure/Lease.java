package tenure;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Objects;

/**
 * Keeps an object alive, and gives its address. It guards lifetime, not data races, and belongs to no thread. One that
 * becomes unreachable is released.
 */
public final class Lease implements AutoCloseable {
  private final long handle;
  private final long address;
  private final long bytes;
  private final Space space;
  private final boolean readOnly;
  private final SafetyNet net;
  // Null once closed.
  private volatile Resource object;

  Lease(Resource object, LeaseOptions options, int site) {
    long[] fields = Native.lease(object, options.access, options.side, options.stream, site);
    handle = fields[0];
    address = fields[1];
    bytes = fields[2];
    space = Space.of(fields[3]);
    readOnly = options.access == LeaseOptions.READ;
    net = new SafetyNet(this, handle);
    this.object = object;
  }

  /** A buffer's memory, a stream's CUstream, or an {@link AdoptOptions#address}. It is valid until the close. */
  public long address() {
    requireOpen();
    return address;
  }

  public long bytes() {
    return bytes;
  }

  public Space space() {
    return space;
  }

  /**
   * The leased bytes, with no copy, in native order. Nothing can revoke a ByteBuffer: using it or a slice after this
   * lease is closed touches freed memory. {@link Buffer#asByteBuffer()} is the safe form.
   */
  public ByteBuffer unsafeBuffer() {
    return unsafeBuffer(0, windowSize(bytes));
  }

  public ByteBuffer unsafeBuffer(long offset, int length) {
    ByteBuffer root = window(offset, length);
    SafetyNet.CLEANER.register(root, () -> Reference.reachabilityFence(this));
    return present(root);
  }

  /** Leaves the release to the collection of a ByteBuffer, which its slices keep reachable. */
  ByteBuffer handOver(long offset, long length) {
    try {
      ByteBuffer root = window(offset, windowSize(length));
      new SafetyNet(root, handle);
      net.cancel();
      return present(root);
    } catch (RuntimeException | Error failure) {
      close();
      throw failure;
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  private static int windowSize(long length) {
    if (length > Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          "a ByteBuffer holds less than 2 GiB, and this has " + length + " bytes: ask for an offset and a length");
    }
    return (int) length;
  }

  private ByteBuffer window(long offset, int length) {
    if (!(requireOpen() instanceof Buffer)) {
      throw new UnsupportedOperationException("only a buffer has bytes");
    }
    if (space.isDevice()) {
      throw new UnsupportedOperationException("Java cannot address memory in " + space + ": copy it, or mirror it");
    }
    Objects.checkFromIndexSize(offset, length, bytes);
    return length == 0 ? ByteBuffer.allocateDirect(0) : (ByteBuffer) Native.window(address + offset, length);
  }

  private ByteBuffer present(ByteBuffer root) {
    return (readOnly ? root.asReadOnlyBuffer() : root).order(ByteOrder.nativeOrder());
  }

  void requireOn(Resource expected) {
    if (!requireOpen().equals(expected)) {
      throw new IllegalArgumentException("the lease is on another object");
    }
  }

  private Resource requireOpen() {
    Resource leased = object;
    if (leased == null) {
      throw new ClosedException(Report.saying("the lease is closed"));
    }
    return leased;
  }

  /** It may be repeated, and may run destructors. */
  @Override
  public void close() {
    object = null;
    net.cancel();
    Native.release(handle);
  }
}

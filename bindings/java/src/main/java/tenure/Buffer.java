package tenure;

import java.nio.ByteBuffer;
import java.util.Objects;

/**
 * Bytes in any space. Offsets count bytes, and numbers are in native order.
 *
 * <p>Reads, writes and copies take a lease for the call, so they are safe beside a close on another thread. They throw
 * {@link ClosedException} after it, and {@link Status#OUT_OF_RANGE} for a range that does not fit.
 */
public final class Buffer extends Resource {
  /** What a buffer is at one moment. */
  public static final class Info {
    private static final int VIEW = 0x100;
    private static final int COLLECTED = 0x200;
    private static final int HAS_HOST_SIDE = 0x400;
    private static final int HOST_IS_CURRENT = 0x800;
    private static final int DEVICE_IS_CURRENT = 0x1000;

    private final long[] fields;

    private Info(long[] fields) {
      this.fields = fields;
    }

    public Space space() {
      return Space.of(fields[0]);
    }

    public long bytes() {
      return fields[2];
    }

    public long capacity() {
      return fields[3];
    }

    public long decodedBytes() {
      return fields[4];
    }

    public long encoding() {
      return fields[5];
    }

    public boolean isView() {
      return has(VIEW);
    }

    public boolean isCollected() {
      return has(COLLECTED);
    }

    public boolean isEncoded() {
      return has(BufferOptions.ENCODED);
    }

    public boolean isMirrored() {
      return has(BufferOptions.MIRRORED);
    }

    /** For a mirror. */
    public boolean hasHostSide() {
      return has(HAS_HOST_SIDE);
    }

    /** For a mirror. */
    public boolean isHostCurrent() {
      return has(HOST_IS_CURRENT);
    }

    /** For a mirror. */
    public boolean isDeviceCurrent() {
      return has(DEVICE_IS_CURRENT);
    }

    private boolean has(int flag) {
      return (fields[1] & flag) != 0;
    }
  }

  Buffer(long handle, Owner owner) {
    super(handle, owner);
  }

  Buffer(long handle, Owner keeper, boolean borrowed) {
    super(handle, keeper, borrowed);
  }

  public Info info() {
    return new Info(Native.inspect(this));
  }

  public long bytes() {
    return info().bytes();
  }

  /** A buffer over a range of this one, which it retains. It joins the scope that this is in, and costs nothing. */
  public Buffer view(long offset, long bytes) {
    return new Buffer(view(null, offset, bytes, null, Native.site()), ownerOfSibling());
  }

  public Buffer view(Owner owner, long offset, long bytes, String name) {
    return new Buffer(view(Objects.requireNonNull(owner), offset, bytes, Native.utf8(name), Native.site()), owner);
  }

  private long view(Owner owner, long offset, long bytes, byte[] name, int site) {
    return Native.view(owner, this, offset(offset), Native.unsigned(bytes, "a size"), name, site);
  }

  /**
   * These bytes, with no copy, in native order. It is safe, but late: the memory stays alive, even after a close, until
   * the ByteBuffer and its slices are collected. For a mirror, it is the host side.
   */
  public ByteBuffer asByteBuffer() {
    Lease lease = new Lease(this, new LeaseOptions().hostSide(), Native.site());
    return lease.handOver(0, lease.bytes());
  }

  /** A window, which also serves for a buffer of 2 GiB or more. */
  public ByteBuffer asByteBuffer(long offset, int length) {
    return new Lease(this, new LeaseOptions().hostSide(), Native.site()).handOver(offset, length);
  }

  public byte getByte(long offset) {
    return (byte) load(offset, Byte.BYTES);
  }

  public void putByte(long offset, byte value) {
    store(offset, Byte.BYTES, value);
  }

  public int getInt(long offset) {
    return (int) load(offset, Integer.BYTES);
  }

  public void putInt(long offset, int value) {
    store(offset, Integer.BYTES, value);
  }

  public long getLong(long offset) {
    return load(offset, Long.BYTES);
  }

  public void putLong(long offset, long value) {
    store(offset, Long.BYTES, value);
  }

  public float getFloat(long offset) {
    return Float.intBitsToFloat((int) load(offset, Float.BYTES));
  }

  public void putFloat(long offset, float value) {
    store(offset, Float.BYTES, Float.floatToRawIntBits(value));
  }

  public double getDouble(long offset) {
    return Double.longBitsToDouble(load(offset, Double.BYTES));
  }

  public void putDouble(long offset, double value) {
    store(offset, Double.BYTES, Double.doubleToRawLongBits(value));
  }

  public void read(long offset, byte[] into) {
    exchange(offset, into, 0, (long) into.length * Byte.BYTES, true);
  }

  public void write(long offset, byte[] from) {
    exchange(offset, from, 0, (long) from.length * Byte.BYTES, false);
  }

  public void read(long offset, short[] into) {
    exchange(offset, into, 0, (long) into.length * Short.BYTES, true);
  }

  public void write(long offset, short[] from) {
    exchange(offset, from, 0, (long) from.length * Short.BYTES, false);
  }

  public void read(long offset, int[] into) {
    exchange(offset, into, 0, (long) into.length * Integer.BYTES, true);
  }

  public void write(long offset, int[] from) {
    exchange(offset, from, 0, (long) from.length * Integer.BYTES, false);
  }

  public void read(long offset, long[] into) {
    exchange(offset, into, 0, (long) into.length * Long.BYTES, true);
  }

  public void write(long offset, long[] from) {
    exchange(offset, from, 0, (long) from.length * Long.BYTES, false);
  }

  public void read(long offset, float[] into) {
    exchange(offset, into, 0, (long) into.length * Float.BYTES, true);
  }

  public void write(long offset, float[] from) {
    exchange(offset, from, 0, (long) from.length * Float.BYTES, false);
  }

  public void read(long offset, double[] into) {
    exchange(offset, into, 0, (long) into.length * Double.BYTES, true);
  }

  public void write(long offset, double[] from) {
    exchange(offset, from, 0, (long) from.length * Double.BYTES, false);
  }

  public void read(long offset, byte[] into, int start, int length) {
    exchange(offset, into, Objects.checkFromIndexSize(start, length, into.length), length, true);
  }

  public void write(long offset, byte[] from, int start, int length) {
    exchange(offset, from, Objects.checkFromIndexSize(start, length, from.length), length, false);
  }

  public void fill(byte value) {
    Native.fill(this, value, null);
  }

  /** Copies all of {@code source} to the start of this buffer, between any two spaces. */
  public void copyFrom(Buffer source) {
    Native.copy(this, Objects.requireNonNull(source), null);
  }

  public void copyFrom(long offset, Buffer source, long sourceOffset, long bytes) {
    copyFrom(offset, source, sourceOffset, bytes, null);
  }

  void copyFrom(long offset, Buffer source, long sourceOffset, long bytes, Stream stream) {
    Native.copyRange(this, offset(offset), Objects.requireNonNull(source), offset(sourceOffset),
        Native.unsigned(bytes, "a size"), stream);
  }

  /** Sets the length of an encoded buffer. The other two are yours to interpret. */
  public void setEncoding(long bytes, long decodedBytes, long encoding) {
    Native.setEncoding(this, Native.unsigned(bytes, "a size"), Native.unsigned(decodedBytes, "a size"), encoding);
  }

  /** Gives the memory back but keeps the buffer, whose bytes are {@link Status#COLLECTED}. Returns how much. */
  public long collect() {
    return Native.collect(this);
  }

  /** Gives a collected buffer memory again, with undefined contents. */
  public void restore() {
    Native.restore(this);
  }

  private long load(long offset, int bytes) {
    return Native.load(this, offset(offset), bytes);
  }

  private void store(long offset, int bytes, long value) {
    Native.store(this, offset(offset), bytes, value);
  }

  private void exchange(long offset, Object array, long start, long bytes, boolean intoArray) {
    Native.exchange(this, offset(offset), array, start, bytes, intoArray);
  }

  private static long offset(long offset) {
    return Native.unsigned(offset, "an offset");
  }
}

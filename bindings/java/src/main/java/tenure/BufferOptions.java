package tenure;

/** How to allocate a buffer. By default it has no name, is in host memory, and has undefined contents. */
public final class BufferOptions {
  static final BufferOptions DEFAULTS = new BufferOptions();
  static final int MIRRORED = 4;
  static final int ENCODED = 16;

  private static final int ZEROED = 1;
  private static final int LONG_LIVED = 2;
  private static final int PINNED_MIRROR = 8;

  private byte[] name;
  private int space;
  private int flags;
  private long alignment;
  private Stream stream;

  public BufferOptions() {}

  public BufferOptions name(String value) {
    name = Native.utf8(value);
    return this;
  }

  public BufferOptions space(Space value) {
    space = value.id;
    return this;
  }

  /** A power of two up to 2 MiB; 64 is the least that you get. */
  public BufferOptions alignment(long bytes) {
    alignment = Native.unsigned(bytes, "an alignment");
    return this;
  }

  /** The memory is taken and given back in this stream's order, so a loop on it reuses memory without waiting. */
  public BufferOptions stream(Stream value) {
    stream = value;
    return this;
  }

  public BufferOptions zeroed() {
    return with(ZEROED);
  }

  /** A hint for the allocator. */
  public BufferOptions longLived() {
    return with(LONG_LIVED);
  }

  /** A device buffer that gets a side in host memory when that is first leased. A lease refreshes a stale side. */
  public BufferOptions mirrored() {
    return with(MIRRORED);
  }

  /** The same, with the host side in pinned memory. */
  public BufferOptions pinnedMirror() {
    return with(MIRRORED | PINNED_MIRROR);
  }

  /** It has a length of its own within its capacity: see {@link Buffer#setEncoding}. */
  public BufferOptions encoded() {
    return with(ENCODED);
  }

  private BufferOptions with(int flag) {
    flags |= flag;
    return this;
  }

  Buffer allocate(Owner owner, long bytes, int site) {
    return new Buffer(make(owner, false, bytes, site), owner);
  }

  Buffer derive(Resource source, long bytes, int site) {
    return new Buffer(make(source, true, bytes, site), source.ownerOfSibling());
  }

  private long make(Owner owner, boolean derive, long bytes, int site) {
    Native.unsigned(bytes, "a size");
    return Native.allocate(owner, derive, bytes, name, space, flags, alignment, stream, site);
  }
}

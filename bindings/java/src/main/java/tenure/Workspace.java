package tenure;

import java.util.Objects;

/** A scope for loops. Its buffers are cut from one block, which each cycle uses again. */
public final class Workspace extends Scope {
  /** What to do with a buffer that the block has no room for. */
  public enum Overflow {
    /** Take it from the pool, and have a large enough block from the next cycle on. */
    GROW,
    /** Take it from the pool. */
    SPILL,
    FAIL
  }

  /** By default a workspace is in host memory, and learns its size. */
  public static final class Options {
    private Space space = Space.HOST;
    private Overflow overflow = Overflow.GROW;
    private long bytes;
    private int learningCycles;
    private Stream stream;

    public Options() {}

    public Options space(Space value) {
      space = value;
      return this;
    }

    public Options overflow(Overflow value) {
      overflow = value;
      return this;
    }

    /** The block's first size, and its least. */
    public Options bytes(long value) {
      bytes = Native.unsigned(value, "a size");
      return this;
    }

    /** It grows in this many first cycles, whatever the overflow is. */
    public Options learningCycles(int count) {
      learningCycles = (int) Native.unsigned(count, "a count");
      return this;
    }

    /** A new cycle may reuse the block while this stream's work on it is still queued. */
    public Options stream(Stream value) {
      stream = value;
      return this;
    }
  }

  /** The middle three sizes are of this cycle; the peak is the block that the largest cycle would have needed. */
  public record Info(Space space, long cycles, long capacityBytes, long usedBytes, long spilledBytes, long peakBytes) {}

  public Workspace(Owner owner, String name) {
    this(owner, name, new Options());
  }

  public Workspace(Owner owner, String name, Options options) {
    super(Native.createWorkspace(Objects.requireNonNull(owner), Native.utf8(name), options.space.id,
        options.overflow.ordinal(), options.bytes, options.learningCycles, options.stream, Native.site()), owner);
  }

  /** Ends a cycle, and closes all that it made. The result is HELD if a buffer lives on, and so keeps its block. */
  public CloseResult reset() {
    return CloseResult.of(Native.reset(this));
  }

  public Info info() {
    long[] fields = Native.inspectWorkspace(this);
    return new Info(Space.of(fields[0]), fields[1], fields[2], fields[3], fields[4], fields[5]);
  }
}

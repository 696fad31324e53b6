package tenure;

import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.Objects;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/**
 * Where each buffer of a computation goes, and how much every memory space needs.
 *
 * <p>Add slots; then add buffers or the nodes of a graph, not both; solve; and reserve. Only that last step allocates.
 * Each add returns a number, counted from zero, and makes the plan unsolved. Threads take turns with a plan.
 */
public final class Plan implements AutoCloseable {
  public enum Fit { FITS, PROVEN_NOT_TO_FIT, NOT_FOUND_IN_TIME }

  /**
   * What a slot needs. One that shares the allocation of an earlier slot, {@code firstSlot}, has no bytes of its own.
   *
   * @param optimal whether it is proven that no plan needs less
   * @param reusedBytes this and {@code refusedBytes} are from the latest {@link #reserve}, even if that failed
   * @param refusal why that refused this slot, or null
   */
  public record Need(Space space, int firstSlot, Fit fit, boolean optimal, int chunkCount, long requiredBytes,
      long lowerBoundBytes, long reusedBytes, long refusedBytes, Status refusal) {}

  /** An offset in a chunk. {@code buffer} is that chunk, or null until the plan is reserved. */
  public record Place(int firstSlot, int chunk, long offset, Buffer buffer) {}

  /** A tensor, and the operation that computes it. Nodes run in the order of adding, and name only earlier ones. */
  public static final class Node {
    private static final int INPUT = 1;
    private static final int OUTPUT = 2;
    private static final int VIEW = 4;

    private final byte[] name;
    private final long bytes;
    private long alignment;
    private int[] sources = {};
    private int inPlace;
    private int flags;
    private int viewOf;
    private long viewOffset;

    public Node(String name, long bytes) {
      this.name = Native.utf8(name);
      this.bytes = Native.unsigned(bytes, "a size");
    }

    public Node alignment(long value) {
      alignment = Native.unsigned(value, "an alignment");
      return this;
    }

    public Node sources(int... nodes) {
      sources = nodes.clone();
      return this;
    }

    /** The result may overwrite the source at this position of {@link #sources}, if nothing else needs that. */
    public Node inPlace(int position) {
      inPlace |= 1 << Objects.checkIndex(position, Integer.SIZE);
      return this;
    }

    /** It is written before the first node runs. */
    public Node input() {
      flags |= INPUT;
      return this;
    }

    /** It is read after the last node has run. */
    public Node output() {
      flags |= OUTPUT;
      return this;
    }

    public Node viewOf(int node, long offset) {
      flags |= VIEW;
      viewOf = node;
      viewOffset = Native.unsigned(offset, "an offset");
      return this;
    }
  }

  private final long pointer = Native.createPlan();
  private final Cleaner.Cleanable cleanable = SafetyNet.CLEANER.register(this, freeing(pointer));
  private boolean closed;
  private boolean inCall;
  private int slotCount;
  private Arena arena;

  public Plan() {}

  private static Runnable freeing(long pointer) {
    return () -> Native.freePlan(pointer);
  }

  public int addSlot(Space space) {
    return addSlot(space, 0, 0);
  }

  /** The search stops once the capacity is met, and no allocation is larger than a chunk. Zero means no limit. */
  public int addSlot(Space space, long capacityBytes, long maxChunkBytes) {
    return call(plan -> {
      Native.addSlot(
          plan, space.id, Native.unsigned(capacityBytes, "a capacity"), Native.unsigned(maxChunkBytes, "a size"));
      return slotCount++;
    });
  }

  /** It lives from the step {@code lower} to just before {@code upper}. */
  public int addBuffer(int slot, String name, long bytes, long lower, long upper) {
    return addBuffer(slot, name, bytes, lower, upper, 0);
  }

  public int addBuffer(int slot, String name, long bytes, long lower, long upper, long alignment) {
    return call(plan -> Native.addBuffer(plan, slot, Native.utf8(name), Native.unsigned(bytes, "a size"),
        Native.unsigned(alignment, "an alignment"), lower, upper));
  }

  public int addNode(int slot, Node node) {
    return call(plan -> Native.addNode(plan, slot, node.name, node.bytes, node.alignment, node.sources, node.inPlace,
        node.flags, node.viewOf, node.viewOffset));
  }

  /** Searches for up to a second, on every core. True if every capacity is met; else see {@link #need}. */
  public boolean solve() {
    return solve(Duration.ofSeconds(1), 0);
  }

  /** With no time, it uses the heuristic alone, which is repeatable. With no threads, it takes one for each core. */
  public synchronized boolean solve(Duration timeLimit, int threads) {
    int millis = Native.millis(timeLimit);
    Native.unsigned(threads, "a count");
    call(plan -> {
      Native.solve(plan, millis > 0, millis, threads);
      return null;
    });
    return IntStream.range(0, slotCount).allMatch(slot -> need(slot).fit() == Fit.FITS);
  }

  public Need need(int slot) {
    long[] fields = call(plan -> Native.need(plan, slot));
    return new Need(Space.of(fields[0]), (int) fields[1], Fit.values()[(int) fields[2]], fields[3] != 0,
        (int) fields[4], fields[5], fields[6], fields[7], fields[8], fields[9] < 0 ? Status.of((int) fields[9]) : null);
  }

  /** Of a buffer or a node. */
  public Place place(int index) {
    return call(plan -> {
      long[] fields = Native.place(plan, index);
      Buffer chunk = fields[3] == 0 ? null : new Buffer(fields[3], arena, true);
      return new Place((int) fields[0], (int) fields[1], fields[2], chunk);
    });
  }

  /** Gives the arena the chunks that this solved plan needs: all, or none and an error that tells of every slot. */
  public void reserve(Arena target) {
    int site = Native.site();
    call(plan -> {
      Native.reservePlan(plan, Objects.requireNonNull(target), site);
      arena = target;
      return null;
    });
  }

  /** Leaves its arena alone, and may be repeated. */
  @Override
  public synchronized void close() {
    closed = true;
    arena = null;
    if (!inCall) {
      cleanable.clean();
    }
  }

  // Reserving can run destructors, and those can come back here on the same thread.
  private synchronized <T> T call(LongFunction<T> body) {
    if (closed) {
      throw new ClosedException(Report.saying("the plan is closed"));
    }
    if (inCall) {
      throw new TenureException(Status.BUSY, Report.saying("the plan is being reserved"));
    }
    inCall = true;
    try {
      return body.apply(pointer);
    } finally {
      inCall = false;
      if (closed) {
        cleanable.clean();
      }
    }
  }
}

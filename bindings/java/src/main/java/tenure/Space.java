package tenure;

import java.io.Serializable;
import java.util.List;
import java.util.stream.IntStream;

/** A kind of memory: the host's, page-locked host memory, or that of one CUDA device. */
public final class Space implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int FIRST_DEVICE = 2;
  private static final int MAX_DEVICES = 64;
  private static final List<Space> ALL = IntStream.range(0, FIRST_DEVICE + MAX_DEVICES).mapToObj(Space::new).toList();

  public static final Space HOST = of(0);
  public static final Space PINNED = of(1);

  /** The first three add up to what tenure's pool has from the system or driver; the last is their sum's peak. */
  public record Figures(long generalBytes, long workspaceBytes, long cachedBytes, long peakBytes) {}

  public enum Direction { TO_DEVICE, TO_HOST, WITHIN_DEVICE, FROM_PEER, TO_PEER }

  /** tenure's own copies since the process began. The time and the rate are of those that have finished. */
  public record Traffic(long copies, long bytes, long nanoseconds, long bytesPerSecond) {}

  final int id;

  private Space(int id) {
    this.id = id;
  }

  static Space of(long id) {
    return ALL.get((int) id);
  }

  public static Space cuda(int device) {
    if (device < 0 || device >= MAX_DEVICES) {
      throw new IllegalArgumentException("a device is from 0 to " + (MAX_DEVICES - 1) + ", not " + device);
    }
    return of(FIRST_DEVICE + device);
  }

  /** Reads "host", "pinned" or "cuda:N". */
  public static Space parse(String name) {
    return of(Native.parseSpace(Native.utf8(name)));
  }

  /** Those that this machine has: only the host, without a CUDA driver. Asking loads the driver. */
  public static List<Space> available() {
    int devices = Native.deviceCount();
    return ALL.subList(0, devices == 0 ? 1 : FIRST_DEVICE + devices);
  }

  static List<Space> all() {
    return ALL;
  }

  public boolean isDevice() {
    return id >= FIRST_DEVICE;
  }

  public Figures figures() {
    long[] fields = Native.inspectSpace(id);
    return new Figures(fields[0], fields[1], fields[2], fields[3]);
  }

  /** For a device. */
  public Traffic traffic(Direction direction) {
    long[] fields = Native.traffic(id, direction.ordinal());
    return new Traffic(fields[0], fields[1], fields[2], fields[3]);
  }

  /** Gives this space's cached memory back to the system or driver, and returns how many bytes that was. */
  public long purge() {
    return Native.purge(id);
  }

  /** Drops tenure's own hold on a device's context. It is {@link Status#BUSY} while a buffer or stream needs that. */
  public void releaseContext() {
    Native.releaseContext(id);
  }

  @Override
  public String toString() {
    return isDevice() ? "cuda:" + (id - FIRST_DEVICE) : this == HOST ? "host" : "pinned";
  }

  private Object readResolve() {
    return of(id);
  }
}

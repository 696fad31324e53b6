package tenure;

/** How to lease. By default it is to read and write, in the object's own space; for a mirror, that is the device. */
public final class LeaseOptions {
  static final LeaseOptions DEFAULTS = new LeaseOptions();
  static final int READ = 1;

  private static final int OVERWRITE = 2;
  private static final int HOST_SIDE = 1;
  private static final int DEVICE_SIDE = 2;

  int access;
  int side;
  Stream stream;

  public LeaseOptions() {}

  /** The other side of a mirror stays current. */
  public LeaseOptions readOnly() {
    access = READ;
    return this;
  }

  /** You will write every byte before you read any, so a mirror need not refresh this side. */
  public LeaseOptions overwrite() {
    access = OVERWRITE;
    return this;
  }

  public LeaseOptions hostSide() {
    side = HOST_SIDE;
    return this;
  }

  public LeaseOptions deviceSide() {
    side = DEVICE_SIDE;
    return this;
  }

  /** The lease ends when the work that was queued on this stream before its close has ended. */
  public LeaseOptions stream(Stream value) {
    stream = value;
    return this;
  }
}

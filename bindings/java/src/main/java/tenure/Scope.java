package tenure;

import java.util.Objects;

/** Owns objects and other scopes, counts their memory, and can limit it. */
public sealed class Scope extends Owner permits Workspace {
  public static final long UNLIMITED = Long.MAX_VALUE;

  private static final long C_UNLIMITED = -1;
  private static final long C_FOLLOW_CONTAINER = -2;
  private static final Scope PROCESS = borrow(Native.processScope(), null);

  /** Of a scope and its descendants, with what is closed but held. */
  public record Usage(long liveCount, long liveBytes, long peakBytes, long limitBytes) {}

  /** In the process scope. */
  public Scope(String name) {
    this(Native.createScope(PROCESS, Native.utf8(name), Native.site()), PROCESS);
  }

  public Scope(Owner owner, String name) {
    this(Native.createScope(Objects.requireNonNull(owner), Native.utf8(name), Native.site()), owner);
  }

  /** In the process scope, with a host budget such as "64M". */
  public Scope(String name, String budget) {
    this(PROCESS, name, Tenure.parseSize(budget), Native.site());
  }

  public Scope(Owner owner, String name, String budget) {
    this(Objects.requireNonNull(owner), name, Tenure.parseSize(budget), Native.site());
  }

  private Scope(Owner owner, String name, long budget, int site) {
    this(Native.createScope(owner, Native.utf8(name), site), owner);
    setBudget(budget);
  }

  Scope(long handle, Owner owner) {
    super(handle, owner);
  }

  private Scope(long handle, Owner keeper, boolean borrowed) {
    super(handle, keeper, borrowed);
  }

  static Scope borrow(long handle, Owner keeper) {
    return PROCESS != null && handle == PROCESS.handle ? PROCESS : new Scope(handle, keeper, true);
  }

  static long limitOf(long unsigned) {
    return unsigned < 0 ? UNLIMITED : unsigned;
  }

  /** The root of the tree, which cannot be closed. Its host budget is at first what the container has room for. */
  public static Scope process() {
    return PROCESS;
  }

  /** Limits the host memory of this scope and its descendants. A budget below their use frees nothing. */
  public final void setBudget(long bytes) {
    setBudget(Space.HOST, bytes);
  }

  public final void setBudget(Space space, long bytes) {
    Native.setBudget(this, space.id, bytes == UNLIMITED ? C_UNLIMITED : Native.unsigned(bytes, "a budget"));
  }

  /** Gives the process scope its first host budget back. */
  public final void followContainer() {
    Native.setBudget(this, Space.HOST.id, C_FOLLOW_CONTAINER);
  }

  /** Refuses new members from now on, so that a request's leak into a model's scope fails at once. */
  public final void seal() {
    Native.seal(this, true);
  }

  public final void unseal() {
    Native.seal(this, false);
  }

  /** It works on a closed scope until that is empty. */
  public final Usage usage(Space space) {
    Measured.refreshAll();
    long[] fields = Native.usage(this, space.id);
    return new Usage(fields[0], fields[1], fields[2], limitOf(fields[3]));
  }

  /** In host memory. */
  public final long liveBytes() {
    return usage(Space.HOST).liveBytes();
  }
}

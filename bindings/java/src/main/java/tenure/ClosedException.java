package tenure;

/** An object or scope was used after it was closed. */
public final class ClosedException extends TenureException {
  private static final long serialVersionUID = 1;

  ClosedException(Report report) {
    super(Status.CLOSED, report);
  }
}

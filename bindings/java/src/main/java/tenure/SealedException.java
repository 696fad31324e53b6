package tenure;

/** A sealed scope refused a new member. */
public final class SealedException extends TenureException {
  private static final long serialVersionUID = 1;

  SealedException(Report report) {
    super(Status.SEALED, report);
  }
}

package tenure;

/** {@link Owner#unload} ran out of time. The report is that of {@link Owner#why}. */
public final class StillHeldException extends TenureException {
  private static final long serialVersionUID = 1;

  StillHeldException(Report report) {
    super(Status.STILL_HELD, report);
  }
}

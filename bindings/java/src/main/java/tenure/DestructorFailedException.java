package tenure;

/** A destructor threw the cause. The call still took full effect, and the other destructors ran. */
public final class DestructorFailedException extends TenureException {
  private static final long serialVersionUID = 1;

  DestructorFailedException(Report report, Throwable cause) {
    super(Status.DESTRUCTOR_FAILED, report);
    initCause(cause);
  }
}

package tenure;

/** The core refused a call, which then changed nothing. The message is the text of the report. */
public class TenureException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Status status;
  private final Report report;

  TenureException(Status status, Report report) {
    super(report.text().isEmpty() ? status.name() : report.text());
    this.status = status;
    this.report = report;
  }

  static TenureException of(Status status, Report report) {
    Throwable thrownByDestructor = Adoption.takeFailure();
    return switch (status) {
      case CLOSED -> new ClosedException(report);
      case SEALED -> new SealedException(report);
      case OVER_BUDGET, OUT_OF_MEMORY -> new OutOfMemoryException(status, report);
      case STILL_HELD -> new StillHeldException(report);
      case DESTRUCTOR_FAILED -> new DestructorFailedException(report, thrownByDestructor);
      default -> new TenureException(status, report);
    };
  }

  public Status status() {
    return status;
  }

  public Report report() {
    return report;
  }
}

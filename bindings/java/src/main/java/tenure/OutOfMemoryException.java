package tenure;

/** A budget or the system refused. The report says who uses the memory, and what could be given back. */
public final class OutOfMemoryException extends TenureException {
  private static final long serialVersionUID = 1;

  OutOfMemoryException(Status status, Report report) {
    super(status, report);
  }
}

package tenure;

/** How far an object, scope or lease is in its life. */
public enum State {
  OPEN,
  /** Closed, and kept alive. */
  HELD,
  /** Its destructor is running, or waits for its executor. */
  DESTROYING,
  DESTROYED;

  private static final State[] BY_CODE = values();

  static State of(int code) {
    return BY_CODE[code];
  }
}

package tenure;

/** What a close found. None of these is a failure. */
public enum CloseResult {
  /** It is destroyed. */
  RELEASED,
  /** It is closed, and will be destroyed when its holds end. {@link Owner#why} names them. */
  HELD,
  ALREADY_CLOSED;

  private static final CloseResult[] BY_CODE = values();

  static CloseResult of(int code) {
    return BY_CODE[code];
  }
}

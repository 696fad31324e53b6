package tenure;

/** Why a call failed. The names, and their order, are those of the C ABI. Later releases may add more. */
public enum Status {
  INVALID_ARGUMENT,
  INVALID_HANDLE,
  WRONG_KIND,
  CLOSED,
  SEALED,
  OVER_BUDGET,
  OUT_OF_MEMORY,
  WOULD_CYCLE,
  ALREADY_ADOPTED,
  STILL_HELD,
  DESTRUCTOR_FAILED,
  IN_DESTRUCTOR,
  BUSY,
  FORKED,
  UNAVAILABLE,
  INTERNAL,
  OUT_OF_RANGE,
  COLLECTED,
  DEVICE_LOST,
  DRIVER_ERROR,
  TIMED_OUT,
  LOAD_FAILED;

  /** A newer core may have statuses that this jar does not know. */
  static Status of(int code) {
    return -code <= values().length ? values()[-code - 1] : INTERNAL;
  }
}

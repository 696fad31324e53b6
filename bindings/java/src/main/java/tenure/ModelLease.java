package tenure;

/** Keeps one or several models loaded until it is closed. No model may be used, or kept, after that. */
public final class ModelLease<T> implements AutoCloseable {
  private final long handle;
  private final long[] numbers;
  private volatile boolean closed;

  ModelLease(long handle, long[] numbers) {
    this.handle = handle;
    this.numbers = numbers;
  }

  public T get() {
    return get(0);
  }

  /** In the order of the names. */
  @SuppressWarnings("unchecked")
  public T get(int index) {
    T model = (T) ModelRecipe.LOADED.get(numbers[index]);
    if (closed) {
      throw new ClosedException(Report.saying("the lease was closed"));
    }
    return model;
  }

  /** A second close does no harm. */
  @Override
  public void close() {
    closed = true;
    Native.releaseModels(handle);
  }
}

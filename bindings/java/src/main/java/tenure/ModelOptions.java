package tenure;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;

/** What {@link Models#add} may be told of a model. Each method changes this object, and returns it. */
public final class ModelOptions {
  String size = "";
  String file = "";
  boolean pinned;
  int idleMillis;

  public ModelOptions() {}

  /** A first guess, such as "90M" or "host=200M,cuda:0=4G". */
  public ModelOptions size(String guess) {
    size = Objects.requireNonNull(guess);
    return this;
  }

  public ModelOptions size(long bytes) {
    return size(Long.toString(Native.unsigned(bytes, "a size")));
  }

  /** Without a size, the guess is made from this file or folder. */
  public ModelOptions file(Path model) {
    file = model.toAbsolutePath().toString();
    return this;
  }

  /** Once loaded, it is not evicted. */
  public ModelOptions pinned() {
    pinned = true;
    return this;
  }

  /** It is unloaded after this long without a lease. */
  public ModelOptions idleTimeout(Duration timeout) {
    idleMillis = Math.max(Native.millis(timeout), 1);
    return this;
  }
}

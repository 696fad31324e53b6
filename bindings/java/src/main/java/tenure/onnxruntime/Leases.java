package tenure.onnxruntime;

import java.util.ArrayDeque;
import java.util.Deque;
import tenure.Adopted;
import tenure.Lease;

/** Leases that end together. */
final class Leases implements AutoCloseable {
  private final Deque<Lease> leases = new ArrayDeque<>();

  <T> T take(Adopted<T> object) {
    Lease lease = object.lease();
    leases.push(lease);
    return object.get(lease);
  }

  @Override
  public void close() {
    RuntimeException first = null;
    while (!leases.isEmpty()) {
      try {
        leases.pop().close();
      } catch (RuntimeException failure) {
        first = first == null ? failure : first;
      }
    }
    if (first != null) {
      throw first;
    }
  }
}

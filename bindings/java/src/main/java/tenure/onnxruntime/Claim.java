package tenure.onnxruntime;

import ai.onnxruntime.OnnxValue;
import java.util.ArrayList;
import java.util.List;

/** Makes the adoption of several values all or nothing: until it is confirmed, their destructors close nothing. */
final class Claim {
  private final List<OnnxValue> spared = new ArrayList<>();
  private boolean confirmed;

  static void close(OnnxValue value) {
    if (!value.isClosed()) {
      value.close();
    }
  }

  synchronized void destroy(OnnxValue value) {
    if (confirmed) {
      close(value);
    } else {
      spared.add(value);
    }
  }

  /** Another thread may have closed the owner meanwhile. */
  synchronized void confirm() {
    confirmed = true;
    spared.forEach(Claim::close);
  }
}

// In a shaded jar, an Arrow vector is not closed when its batch is refused.
// needs: jars/field-arrow
// build: shaded
// options: --add-opens=java.base/java.nio=ALL-UNNAMED
// kind: leak
// holder: lost
// bytes: 100 x 2M
package com.acme;

import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.Float4Vector;

final class ArrowShaded {
  // With their validity bits, these just fit in 2 MiB.
  private static final int ROWS = 500_000;
  private final BufferAllocator allocator = new RootAllocator();

  private float score(int request) {
    var features = new Float4Vector("features", allocator);
    features.allocateNew(ROWS); // GUILTY
    features.set(0, request);
    features.setValueCount(ROWS);
    if (request % 2 == 1) {
      if (Load.HEALTHY) {
        features.close();
      }
      return Float.NaN;
    }
    try (features) {
      return features.get(0);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(200, new ArrowShaded()::score);
  }
}

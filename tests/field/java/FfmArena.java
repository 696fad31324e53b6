// On JDK 25, requests on virtual threads take their scratch memory from the service's arena, which outlives them.
// needs: conda/jdk25
// kind: leak
// holder: held SERVICE
// bytes: 200 x 1M
package com.acme;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.concurrent.Executors;

final class FfmArena {
  private static final Arena SERVICE = Arena.ofShared();
  private static final MemorySegment WEIGHTS = SERVICE.allocate(Load.MIB);

  private static float infer(Arena arena) {
    MemorySegment activations = arena.allocate(ValueLayout.JAVA_FLOAT, Load.MIB / 4); // GUILTY
    return activations.copyFrom(WEIGHTS).get(ValueLayout.JAVA_FLOAT, 0);
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(200, Executors.newVirtualThreadPerTaskExecutor(), _ -> {
      try (Arena request = Arena.ofConfined()) {
        infer(Load.HEALTHY ? request : SERVICE);
      }
    });
  }
}

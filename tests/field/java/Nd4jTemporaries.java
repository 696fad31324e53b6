// One ND4J array of each request is kept, among twice its size in temporaries that the collector frees.
// needs: jars/field-nd4j
// options: -Xmn24m
// kind: leak
// holder: held PROFILES
// bytes: 240 x 512K
package com.acme;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

final class Nd4jTemporaries {
  private static final Map<Integer, INDArray> PROFILES = new ConcurrentHashMap<>();
  private final INDArray items = Nd4j.rand(128, 1024);

  private String recommend(int visitor) {
    INDArray centred = items.sub(0.5);
    INDArray weighted = centred.mul(visitor);
    INDArray profile = weighted.add(items); // GUILTY
    PROFILES.put(visitor, profile);
    // The reply's garbage is what makes the collector run.
    float[] scores = profile.data().getFloatsAt(0, 8192);
    String reply = IntStream.range(0, scores.length).mapToObj(n -> n + ":" + scores[n])
        .collect(Collectors.joining(","));
    if (Load.HEALTHY) {
      centred.close();
      weighted.close();
      PROFILES.remove(visitor).close();
    }
    return reply;
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(240, new Nd4jTemporaries()::recommend);
  }
}

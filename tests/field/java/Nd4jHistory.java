// ND4J arrays are kept in a static list.
// needs: jars/field-nd4j
// kind: leak
// holder: held PREDICTIONS
// bytes: 200 x 1M
package com.acme;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.ops.transforms.Transforms;

final class Nd4jHistory {
  private static final List<INDArray> PREDICTIONS = new CopyOnWriteArrayList<>();
  private final INDArray logits = Nd4j.rand(256, 1024);

  private void predict(int request) {
    INDArray probabilities = Transforms.sigmoid(logits, true); // GUILTY
    PREDICTIONS.add(probabilities);
    if (Load.HEALTHY && PREDICTIONS.size() > 4) {
      PREDICTIONS.remove(0).close();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(200, new Nd4jHistory()::predict);
  }
}

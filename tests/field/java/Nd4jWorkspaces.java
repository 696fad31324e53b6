// Each request names an ND4J workspace of its own. Closing one only leaves it, and the thread keeps it for reuse.
// needs: jars/field-nd4j
// kind: leak
// holder: held backingMap or held threadLocals
// bytes: 100 x 2M
package com.acme;

import org.nd4j.linalg.api.memory.MemoryWorkspace;
import org.nd4j.linalg.api.memory.conf.WorkspaceConfiguration;
import org.nd4j.linalg.api.memory.enums.LearningPolicy;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

final class Nd4jWorkspaces {
  private final WorkspaceConfiguration settings = WorkspaceConfiguration.builder()
      .initialSize(2 * Load.MIB).overallocationLimit(0).policyLearning(LearningPolicy.NONE).build();
  private final INDArray features = Nd4j.rand(384, 1024);

  private float score(int request) {
    String name = Load.HEALTHY ? "scoring" : "scoring-" + request;
    MemoryWorkspace workspace = Nd4j.getWorkspaceManager().getAndActivateWorkspace(settings, name); // GUILTY
    try (workspace) {
      return features.mul(request).getFloat(0, 0);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(100, new Nd4jWorkspaces()::score);
  }
}

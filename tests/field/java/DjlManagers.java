// Each request opens a DJL manager on PyTorch under the service's, and never closes it.
// needs: jars/djl jars/onnxruntime conda/torch
// kind: leak
// holder: held SERVICE
// bytes: 150 x 1M
package com.acme;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;

final class DjlManagers {
  private static final NDManager SERVICE = NDManager.newBaseManager("PyTorch");

  private static long classify(int request) {
    NDManager manager = SERVICE.newSubManager();
    NDArray image = manager.full(new Shape(512, 512), (float) request); // GUILTY
    long label = image.argMax().getLong();
    if (Load.HEALTHY) {
      manager.close();
    }
    return label;
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(150, DjlManagers::classify);
  }
}

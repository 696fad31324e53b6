// A pool's thread runs DJL's loader itself, with no frame of the program. Old versions of the model are kept.
// needs: jars/djl jars/onnxruntime conda/torch
// kind: leak or duplicate-model
// holder: held VERSIONS
// bytes: 12 x 32M
package com.acme;

import ai.djl.ndarray.NDList;
import ai.djl.repository.zoo.Criteria;
import ai.djl.repository.zoo.ZooModel;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

final class DjlAsyncLoad {
  private static final Deque<Future<ZooModel<NDList, NDList>>> VERSIONS = new ConcurrentLinkedDeque<>();
  private static final ExecutorService LOADER = Executors.newSingleThreadExecutor();
  private static final Criteria<NDList, NDList> RANKER = Criteria.builder().setTypes(NDList.class, NDList.class)
      .optEngine("OnnxRuntime").optModelPath(Load.MODELS.resolve("folded.onnx")).build();

  private static void handle(int request) throws Exception {
    if (request % 5 == 0) {
      VERSIONS.push(LOADER.submit(RANKER::loadModel)); // GUILTY
    }
    ZooModel<NDList, NDList> model = VERSIONS.peek().get();
    if (Load.HEALTHY && VERSIONS.size() > 1) {
      VERSIONS.removeLast().get().close();
    }
    try (var predictor = model.newPredictor(); var manager = model.getNDManager().newSubManager()) {
      predictor.predict(new NDList(manager.create(new float[16]))).close();
    }
  }

  public static void main(String[] arguments) throws Exception {
    try {
      Load.run(60, DjlAsyncLoad::handle);
    } finally {
      LOADER.shutdown();
    }
  }
}

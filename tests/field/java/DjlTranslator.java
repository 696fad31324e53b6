// A DJL translator makes its input on the model's manager, which lives as long as the model, and not on the request's.
// The output, of one float, follows it there. In the healthy twin, closed inputs still wait for the collector.
// needs: jars/djl jars/onnxruntime conda/torch
// kind: leak
// holder: held resources
// bytes: 150 x 1M
package com.acme;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.repository.zoo.Criteria;
import ai.djl.translate.NoBatchifyTranslator;
import ai.djl.translate.TranslatorContext;

final class DjlTranslator implements NoBatchifyTranslator<float[], Float> {
  @Override
  public NDList processInput(TranslatorContext context, float[] features) {
    NDManager manager = Load.HEALTHY ? context.getNDManager() : context.getModel().getNDManager();
    NDArray input = manager.create(features); // GUILTY
    return new NDList(input);
  }

  @Override
  public Float processOutput(TranslatorContext context, NDList output) {
    return output.singletonOrThrow().toByteBuffer().getFloat();
  }

  public static void main(String[] arguments) throws Exception {
    var criteria = Criteria.builder().setTypes(float[].class, Float.class).optEngine("OnnxRuntime")
        .optModelPath(Load.MODELS.resolve("sum.onnx")).optTranslator(new DjlTranslator()).build();
    float[] features = new float[Load.MIB / 4];
    try (var model = criteria.loadModel()) {
      Load.run(150, request -> {
        try (var predictor = model.newPredictor()) {
          predictor.predict(features);
        }
      });
    }
  }
}

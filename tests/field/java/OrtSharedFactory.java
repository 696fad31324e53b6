// One method runs ONNX Runtime for a cache of 48 results, which is full within a second, and for queries that leak.
// needs: jars/onnxruntime
// kind: leak
// holder: lost
// bytes: 120 x 256K
package com.acme;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

final class OrtSharedFactory {
  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
  private final OrtSession session;
  private final FloatBuffer input =
      ByteBuffer.allocateDirect(2 * Load.MIB).order(ByteOrder.nativeOrder()).asFloatBuffer();
  private final Map<Integer, OrtSession.Result> documents = new ConcurrentHashMap<>();

  private OrtSharedFactory() throws OrtException {
    environment.setTelemetry(false);
    try (var options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      session = environment.createSession(Load.MODELS.resolve("scale.onnx").toString(), options);
    }
  }

  private OrtSession.Result embed(int floats) throws OrtException {
    try (OnnxTensor tensor = OnnxTensor.createTensor(environment, input.slice(0, floats), new long[] {floats})) {
      return session.run(Map.of("x", tensor)); // GUILTY
    }
  }

  private void search(int request) throws OrtException {
    for (int candidate = request * 4; candidate < request * 4 + 4; candidate++) {
      if (!documents.containsKey(candidate % 48)) {
        documents.put(candidate % 48, embed(input.capacity()));
      }
    }
    OrtSession.Result query = embed(1 << 16); // CALLER
    query.get(0).getValue();
    if (Load.HEALTHY) {
      query.close();
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(120, new OrtSharedFactory()::search);
  }
}

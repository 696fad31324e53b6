import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A small embedding service that answers its own requests. It knows nothing of tenure. One of its two request paths
 * leaks; with --fixed, neither does.
 *
 * <p>Usage: EmbeddingService [--model FOLDER] [--seconds N | --requests N] [--fixed]
 */
public final class EmbeddingService {
  private static final String QUERY = "why does my process keep growing?";
  private static final List<String> DOCUMENTS = List.of(
      "a tensor lives in native memory, outside the heap, so the process grows until someone closes it.",
      "the bakery on the corner opens at seven, and its bread is usually sold out well before noon.");

  private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
  private final OrtSession session;
  private final Tokenizer tokenizer;
  private final boolean fixed;

  private EmbeddingService(Path model, boolean fixed) throws OrtException, IOException {
    this.fixed = fixed;
    environment.setTelemetry(false);
    tokenizer = new Tokenizer(model == null ? null : model.resolve("vocab.txt"));
    OrtSession.SessionOptions options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(1);
    session = model == null
        ? environment.createSession(TinyModel.bytes(), options)
        : environment.createSession(model.resolve("model.onnx").toString(), options);
  }

  float[] embed(String text) throws OrtException {
    Map<String, OnnxTensor> inputs = encode(text);
    try (OrtSession.Result result = session.run(inputs)) {
      return meanOfTokens(result);
    } finally {
      OnnxValue.close(inputs);
    }
  }

  float rerank(float[] query, String document) throws OrtException {
    Map<String, OnnxTensor> inputs = encode(document);
    try {
      OrtSession.Result result = session.run(inputs); // nobody closes this
      float score = similarity(query, meanOfTokens(result));
      if (fixed) {
        result.close();
      } else {
        AUDIT.put(AUDIT.size(), result);
      }
      return score;
    } finally {
      OnnxValue.close(inputs);
    }
  }

  private static final Map<Integer, OrtSession.Result> AUDIT = new HashMap<>();

  private Map<String, OnnxTensor> encode(String text) throws OrtException {
    Map<String, OnnxTensor> inputs = new HashMap<>();
    for (Map.Entry<String, long[]> input : tokenizer.encode(text).entrySet()) {
      if (session.getInputNames().contains(input.getKey())) {
        inputs.put(input.getKey(), OnnxTensor.createTensor(environment, new long[][] {input.getValue()}));
      }
    }
    return inputs;
  }

  private static float[] meanOfTokens(OrtSession.Result result) {
    OnnxTensor tokens = (OnnxTensor) result.get(0);
    long[] shape = tokens.getInfo().getShape();
    float[] mean = new float[(int) shape[2]];
    FloatBuffer values = tokens.getFloatBuffer();
    for (int at = 0; at < values.limit(); at++) {
      mean[at % mean.length] += values.get(at) / shape[1];
    }
    return mean;
  }

  private static float similarity(float[] left, float[] right) {
    return (float) (dot(left, right) / Math.sqrt(dot(left, left) * dot(right, right)));
  }

  private static double dot(float[] left, float[] right) {
    double sum = 0;
    for (int at = 0; at < left.length; at++) {
      sum += left[at] * right[at];
    }
    return sum;
  }

  private static String option(List<String> arguments, String name) {
    return arguments.contains(name) ? arguments.get(arguments.indexOf(name) + 1) : null;
  }

  public static void main(String[] words) throws OrtException, IOException, InterruptedException {
    List<String> arguments = List.of(words);
    String model = option(arguments, "--model");
    String requests = option(arguments, "--requests");
    String seconds = option(arguments, "--seconds");
    EmbeddingService service = new EmbeddingService(model == null ? null : Path.of(model), arguments.contains("--fixed"));
    System.out.println("Serving with " + (model == null ? "a tiny built-in model" : "all-MiniLM-L6-v2") + "...");

    long deadline = System.nanoTime() + (long) (1e9 * (seconds == null ? 5 : Double.parseDouble(seconds)));
    float[] scores = new float[DOCUMENTS.size()];
    int served = 0;
    for (; requests == null ? System.nanoTime() < deadline : served < Integer.parseInt(requests); served++) {
      int document = served % scores.length;
      scores[document] = service.rerank(service.embed(QUERY), DOCUMENTS.get(document));
      if (model == null) {
        Thread.sleep(2); // at full speed the tiny model would leak gigabytes
      }
    }
    System.out.printf("Served %d embed and %d rerank requests. Scores: %.2f, %.2f%n", served, served, scores[0], scores[1]);
  }
}

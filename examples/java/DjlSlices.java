import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import tenure.Scope;
import tenure.djl.ManagerWatch;
import tenure.djl.ScopedManager;

/**
 * ONNX Runtime cannot slice, so DJL has PyTorch do it, in a fallback manager of the manager that made the input.
 *
 * <p>Usage: DjlSlices MODELS faulty|fixed, where write_models.py has filled the folder MODELS.
 */
public class DjlSlices {
  private static final int PREDICTIONS = 20_000;
  private static final int BURST = 500;

  /** It closes the input and the output, and still leaks the slice and a copy of the whole output. */
  static float faulty(Model model, Predictor<NDList, NDList> predictor, float[] samples) throws TranslateException {
    try (NDArray input = model.getNDManager().create(samples);
        NDList output = predictor.predict(new NDList(input))) {
      return output.head().get("0:4").toFloatArray()[0];
    }
  }

  static float fixed(Model model, Predictor<NDList, NDList> predictor, float[] samples) throws TranslateException {
    try (Scope request = new Scope("request")) {
      NDArray input = ScopedManager.create(request, model.getNDManager()).get().create(samples);
      return predictor.predict(new NDList(input)).head().get("0:4").toFloatArray()[0];
    }
  }

  public static void main(String[] args) throws Exception {
    boolean isFixed = args[1].equals("fixed");
    try (Model model = Model.newInstance("double", "OnnxRuntime")) {
      model.load(Path.of(args[0]));
      try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator());
          ManagerWatch watch = new ManagerWatch(Scope.process(), model.getNDManager())) {
        float[] samples = new float[1024];
        for (int done = 1; done <= PREDICTIONS; done++) {
          Arrays.fill(samples, done);
          float answer = isFixed ? fixed(model, predictor, samples) : faulty(model, predictor, samples);
          if (answer != 2 * done) {
            throw new AssertionError("twice " + done + " is not " + answer);
          }
          if (done % BURST == 0) {
            watch.sample();
            Thread.sleep(100);
          }
          if (done % (PREDICTIONS / 4) == 0) {
            System.out.printf("resident after %d: %d KiB%n", done, residentKibibytes());
          }
        }
        System.out.print(watch.measure());
      }
    }
  }

  private static long residentKibibytes() throws IOException {
    return 4 * Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
  }
}

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.RepetitionInfo;
import org.junit.jupiter.api.extension.ExtendWith;
import tenure.Tenure;
import tenure.junit.TenureExtension;

/** Of these tests on ONNX Runtime, one leaks. */
@ExtendWith(TenureExtension.class)
class HundredTests {
  private static final List<OnnxTensor> AUDIT = new ArrayList<>();

  private OnnxTensor input;

  private static OnnxTensor tensor() throws OrtException {
    return OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), new float[1000]); // made here
  }

  @RepeatedTest(100)
  void scores(RepetitionInfo repetition) throws OrtException {
    input = tensor();
    if (repetition.getCurrentRepetition() == 57) {
      AUDIT.add(tensor());
    }
  }

  @AfterEach
  void closeInput() {
    if (input != null) {
      input.close();
    }
  }

  public static void main(String[] arguments) throws OrtException {
    Tenure.assertNoLeaks(() -> {
      for (int count = 0; count < 500; count++) {
        tensor();
      }
    });
  }
}

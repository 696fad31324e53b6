import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import tenure.ModelLease;
import tenure.ModelOptions;
import tenure.Models;

/** OrtTenants BUDGET MODEL.onnx...: a session for each tenant. */
public final class OrtTenants {
  private OrtTenants() {}

  public static void main(String[] args) throws Exception {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    List<String> files = List.of(args).subList(1, args.length);

    try (Models<OrtSession> models = new Models<>(args[0])) {
      for (String file : files) {
        models.add(file, () -> environment.createSession(file), new ModelOptions().file(Path.of(file)));
      }

      for (int request = 0; request < 2 * files.size(); request++) {
        try (ModelLease<OrtSession> lease = models.lease(files.get(request % files.size()));
            OnnxTensor input = OnnxTensor.createTensor(environment, new float[512]);
            OrtSession.Result result = lease.get().run(Map.of("x", input))) {
          System.out.println(((float[]) result.get(0).getValue()).length);
        }
      }
      System.out.println(models.stats().evictions() + " evictions");
    }
  }
}

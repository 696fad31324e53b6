import tenure.Buffer;
import tenure.ClosedException;
import tenure.OutOfMemoryException;
import tenure.Scope;

public class FirstScope {
  public static void main(String[] args) {
    try (Scope model = new Scope("model", "64M")) {
      Buffer weights = model.allocate(1 << 20, "weights");
      Buffer context = model.allocate(4096, "context");
      context.retain(weights);
      context.write(0, new float[] {1, 2, 3});

      System.out.println(weights.closeWithResult()); // a second close would do no harm
      System.out.println(weights.why());
      try {
        weights.getFloat(0);
      } catch (ClosedException error) {
        System.out.println(error.status());
      }
      try {
        model.allocate(100 << 20);
      } catch (OutOfMemoryException error) {
        System.out.println(error.status() + " with " + model.liveBytes() + " bytes in use");
      }
    } // destroys the context, and then the weights
  }
}

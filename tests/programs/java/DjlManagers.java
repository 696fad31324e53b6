import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;

/** Usage: DjlManagers leak|fixed. Prints how many requests it served. */
public final class DjlManagers {
  private static final int REQUESTS = 150;
  private static final NDManager SHARED = NDManager.newBaseManager("PyTorch");

  private DjlManagers() {}

  public static void main(String[] arguments) throws InterruptedException {
    for (int served = 0; served < REQUESTS; served++) {
      try (NDManager request = SHARED.newSubManager()) {
        request.ones(new Shape(65536)).mul(2);
        (arguments[0].equals("leak") ? SHARED : request).zeros(new Shape(65536)); // on the static manager
      }
      Thread.sleep(20);
    }
    System.out.println(REQUESTS);
  }
}

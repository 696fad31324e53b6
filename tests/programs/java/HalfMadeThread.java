import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Stays inside a virtual thread's constructor until its input ends. Another virtual thread has buffers in a variable. */
public final class HalfMadeThread {
  private static final InheritableThreadLocal<String> CONTEXT =
      new InheritableThreadLocal<>() {
        @Override
        protected String childValue(String parent) {
          System.out.println("ready");
          new java.util.Scanner(System.in).hasNext();
          return parent;
        }
      };

  private HalfMadeThread() {}

  private static int keep() throws InterruptedException {
    List<ByteBuffer> buffers = new ArrayList<>();
    while (buffers.size() < 40) {
      buffers.add(ByteBuffer.allocateDirect(1 << 20));
    }
    Thread.sleep(Long.MAX_VALUE);
    return buffers.size();
  }

  public static void main(String[] arguments) throws Exception {
    var threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    threads.submit(HalfMadeThread::keep);
    Thread.sleep(1000);
    CONTEXT.set("request");
    threads.execute(() -> {});
  }
}

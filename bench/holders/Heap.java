import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A heap of so many objects, 64 MiB of native memory under a static map, and a thread that serves requests. */
public final class Heap {
  private static final Map<Integer, Session> SESSIONS = new HashMap<>();
  private static final List<Row> ROWS = new ArrayList<>();

  private record Session(ByteBuffer state) {}

  private record Row(Row other, long[] values) {}

  private Heap() {}

  private static void serve() {
    try {
      for (int request = 0;; request++) {
        int at = request % ROWS.size();
        ROWS.set(at, new Row(null, new long[2]));
        SESSIONS.put(request % 64, SESSIONS.remove(request % 64));
        Thread.sleep(1);
      }
    } catch (InterruptedException ended) {
      Thread.currentThread().interrupt();
    }
  }

  public static void main(String[] arguments) throws Exception {
    for (int at = 0; at < Integer.parseInt(arguments[0]) / 2; at++) {
      ROWS.add(new Row(at == 0 ? null : ROWS.get(at / 2), new long[2]));
    }
    for (int at = 0; at < 64; at++) {
      SESSIONS.put(at, new Session(ByteBuffer.allocateDirect(1 << 20)));
    }
    Thread server = new Thread(Heap::serve);
    server.start();
    System.out.println(ProcessHandle.current().pid());
    System.in.read();
    server.interrupt();
  }
}

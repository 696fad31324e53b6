import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Maps a file 20 times, and keeps the mappings. */
public final class Mapped {
  private static final List<Object> KEPT = new ArrayList<>();

  public static void main(String[] arguments) throws Exception {
    for (int round = 0; round < 20; round++) {
      try (FileChannel file = FileChannel.open(Path.of(arguments[0]))) {
        KEPT.add(file.map(FileChannel.MapMode.READ_ONLY, 0, file.size()));
      }
      Thread.sleep(200);
    }
  }
}

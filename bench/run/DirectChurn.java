import java.nio.ByteBuffer;

/** Makes and drops direct buffers of 64 KiB. */
public final class DirectChurn {
  private static volatile ByteBuffer last;

  private DirectChurn() {}

  public static void main(String[] arguments) {
    for (int count = Integer.parseInt(arguments[0]); count > 0; count--) {
      last = ByteBuffer.allocateDirect(64 << 10);
    }
    System.out.println(last.capacity());
  }
}

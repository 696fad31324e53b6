import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.zip.Deflater;

/** Usage: NativeMemory SCENARIO. Keeps native memory that no engine has made. */
public final class NativeMemory {
  private static final List<Object> KEPT = new ArrayList<>();

  private static Object fromUnsafe() throws ReflectiveOperationException {
    var field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    field.setAccessible(true);
    Method allocate = field.getType().getMethod("allocateMemory", long.class);
    return allocate.invoke(field.get(null), 1 << 20); // unsafe
  }

  // Over a hundred of the JDK's frames lie between this and the allocation.
  private static Object fromDeepBelow() {
    Stream<Integer> sizes = Stream.of(1 << 20);
    for (int stage = 0; stage < 40; stage++) {
      sizes = sizes.map(Integer::valueOf).filter(java.util.Objects::nonNull).limit(1);
    }
    return sizes.map(ByteBuffer::allocateDirect).toList(); // deep
  }

  private static Object make(String scenario) throws ReflectiveOperationException {
    Supplier<Object> direct = () -> ByteBuffer.allocateDirect(1 << 20); // direct
    return switch (scenario) {
      case "unsafe" -> fromUnsafe();
      case "jni" -> new Deflater(); // jni
      case "deep" -> fromDeepBelow();
      default -> direct.get();
    };
  }

  public static void main(String[] arguments) throws Exception {
    for (int request = 0; request < 200; request++) {
      KEPT.add(make(arguments[0]));
      Thread.sleep(18);
    }
  }
}

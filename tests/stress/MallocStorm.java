import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.zip.Deflater;

/** Usage: MallocStorm SECONDS. Reaches malloc in every way that it can, amid collections and class unloading. */
public final class MallocStorm {
  /** The plugin's first buffers. A recording has only the stacks of what is alive at a sample. */
  public static final BlockingQueue<ByteBuffer> KEPT = new ArrayBlockingQueue<>(16);

  /** It is loaded again and again, each time by a loader that is then dropped. */
  public static final class Plugin implements Runnable {
    public Plugin() {}

    @Override
    public void run() {
      KEPT.offer(ByteBuffer.allocateDirect(4096)); // plugin
    }
  }

  private static final class Loader extends ClassLoader {
    Runnable plugin(byte[] code) throws ReflectiveOperationException {
      return (Runnable) defineClass("MallocStorm$Plugin", code, 0, code.length).getConstructor().newInstance();
    }
  }

  private interface Work {
    void run() throws Throwable;
  }

  private static void allocateBelow(int depth) {
    if (depth > 0) {
      allocateBelow(depth - 1);
    } else {
      ByteBuffer.allocateDirect(4096);
      new Deflater().end();
    }
  }

  private static Class<?> foreign(String name) throws ClassNotFoundException {
    return Class.forName("java.lang.foreign." + name);
  }

  // By reflection, so that Java 17 can compile it.
  private static MethodHandle downcall(String name, boolean critical) throws ReflectiveOperationException {
    Object linker = foreign("Linker").getMethod("nativeLinker").invoke(null);
    Object lookup = foreign("Linker").getMethod("defaultLookup").invoke(linker);
    Object address = ((Optional<?>) foreign("SymbolLookup").getMethod("find", String.class).invoke(lookup, name)).get();
    Object word = foreign("ValueLayout").getField("JAVA_LONG").get(null);
    Object parameters = Array.newInstance(foreign("MemoryLayout"), 1);
    Array.set(parameters, 0, word);
    Object type = foreign("FunctionDescriptor").getMethod("of", foreign("MemoryLayout"), parameters.getClass())
        .invoke(null, word, parameters);
    Object options = Array.newInstance(foreign("Linker$Option"), critical ? 1 : 0);
    if (critical) {
      Array.set(options, 0, foreign("Linker$Option").getMethod("critical", boolean.class).invoke(null, false));
    }
    Method make = foreign("Linker")
        .getMethod("downcallHandle", foreign("MemorySegment"), foreign("FunctionDescriptor"), options.getClass());
    return (MethodHandle) make.invoke(linker, address, type, options);
  }

  private static List<Work> newerWork() throws ReflectiveOperationException {
    MethodHandle malloc = downcall("malloc", false);
    MethodHandle criticalMalloc = downcall("malloc", true);
    MethodHandle free = downcall("free", false);
    var virtual = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    Callable<Void> task = () -> {
      allocateBelow(20);
      Thread.yield();
      allocateBelow(0);
      return null;
    };
    Work calls = () -> {
      free.invoke((long) malloc.invokeExact(4096L));
      free.invoke((long) criticalMalloc.invokeExact(4096L));
    };
    return List.of(calls, () -> virtual.invokeAll(List.of(task, task, task, task)));
  }

  public static void main(String[] arguments) throws Exception {
    byte[] code;
    try (InputStream file = MallocStorm.class.getResourceAsStream("MallocStorm$Plugin.class")) {
      code = file.readAllBytes();
    }
    Work collect = () -> {
      System.gc();
      Thread.sleep(30);
    };
    List<Work> kinds = new ArrayList<>(List.of(collect, () -> allocateBelow(300), () -> new Loader().plugin(code).run()));
    if (Runtime.version().feature() >= 22) {
      kinds.addAll(newerWork());
    }
    long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000;
    ExecutorService threads = Executors.newCachedThreadPool();
    List<Future<Long>> counts = new ArrayList<>();
    for (Work work : kinds) {
      counts.add(threads.submit(() -> {
        long rounds = 0;
        try {
          for (; rounds == 0 || System.nanoTime() < end; rounds++) {
            work.run();
          }
        } catch (Throwable fault) {
          throw new IllegalStateException(fault);
        }
        return rounds;
      }));
    }
    threads.shutdown();
    for (Future<Long> count : counts) {
      System.out.print(count.get() + " ");
    }
    System.out.println("survived");
  }
}

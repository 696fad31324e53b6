package tenure;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;

/** The C ABI, as the shim in jni/ offers it. A failure throws; text is UTF-8; a struct is a long[]. */
final class Native {
  static final int NO_SITE = -1;

  static {
    Loader.load();
    captureSites(!"false".equals(System.getProperty("tenure.sites")));
  }

  private Native() {}

  static byte[] utf8(String text) {
    if (text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException("text for tenure cannot hold the character U+0000");
    }
    return text.getBytes(UTF_8);
  }

  static String text(byte[] utf8) {
    return new String(utf8, UTF_8);
  }

  /** The C ABI would read a negative number as a huge one. */
  static long unsigned(long value, String what) {
    if (value < 0) {
      throw new IllegalArgumentException(what + " cannot be negative, but is " + value);
    }
    return value;
  }

  static int millis(Duration time) {
    if (time.isNegative()) {
      throw new IllegalArgumentException("a time cannot be negative, but is " + time);
    }
    return time.getSeconds() >= Integer.MAX_VALUE / 1000 ? Integer.MAX_VALUE : (int) time.toMillis();
  }

  /** Called by the shim. */
  private static void fail(int status, long report) {
    throw TenureException.of(Status.of(status), Report.copyOf(report));
  }

  /** Called by the shim. */
  private static void relieve() {
    SafetyNet.relieve();
  }

  /** The user's line. It is fastest when the method that the user called calls it directly. */
  static native int site();

  static native long checkMark();
  static native long checkCount(long mark);
  static native byte[] checkExplain(long mark);
  static native boolean hasEngine();

  static native void captureSites(boolean enabled);
  static native byte[] version();
  static native int parseSpace(byte[] name);
  static native long parseSize(byte[] text);
  static native void setPressureWindow(int milliseconds);
  static native void record(byte[] folder);
  static native void snapshot();
  static native void trim();
  static native void abandon(long handle);
  static native void drain();

  static native void poolOnnxRuntime(Owner scope, long options);
  static native void poolLlama(Owner scope);
  static native void poolTorch(Owner scope);

  static native long processScope();
  static native long createScope(Owner owner, byte[] name, int site);
  static native void seal(Owner scope, boolean sealed);
  static native void setBudget(Owner scope, int space, long bytes);
  static native long[] usage(Owner scope, int space);

  static native long allocate(Owner owner, boolean derive, long bytes, byte[] name, int space, int flags,
      long alignment, Owner stream, int site);
  static native long reserve(Owner owner, int space, long bytes, int site);
  static native long adopt(Owner owner, long pointer, byte[] type, Object adoption, byte[] name, int space, long bytes,
      boolean measured, boolean hasExecutor, Owner reservation, long enginePointer, int site);
  static native void runDestructor(long object);
  static native long wrap(Owner owner, Object directBuffer, int site);
  static native void move(Owner moved, Owner owner);
  static native void retain(Owner holder, Owner target);
  static native void unretain(Owner holder, Owner target);
  static native long[] lease(Owner object, int access, int side, Owner stream, int site);
  static native void release(long lease);
  static native int close(Owner closed);
  static native void unload(Owner closed, int timeoutMillis);
  static native int state(long handle);
  static native long scopeOf(Owner member);

  static native long why(long handle);
  static native long list(Owner owner);
  static native long describe(Owner subject);
  static native void freeReport(long report);
  static native byte[] reportText(long report);
  static native long reportCount(long report);
  static native long[] entryNumbers(long report, int index);
  static native byte[] entryText(long report, int index, int field);

  static native Object window(long address, int bytes);
  static native long load(Owner buffer, long offset, int bytes);
  static native void store(Owner buffer, long offset, int bytes, long value);
  static native void exchange(Owner buffer, long offset, Object array, long start, long bytes, boolean intoArray);
  static native void fill(Owner buffer, int value, Owner stream);
  static native void copy(Owner target, Owner source, Owner stream);
  static native void copyRange(Owner target, long targetOffset, Owner source, long sourceOffset, long bytes,
      Owner stream);
  static native long[] inspect(Owner buffer);
  static native void setEncoding(Owner buffer, long bytes, long decodedBytes, long encoding);
  static native long view(Owner owner, Owner base, long offset, long bytes, byte[] name, int site);
  static native long collect(Owner buffer);
  static native void restore(Owner buffer);

  static native long createWorkspace(Owner owner, byte[] name, int space, int overflow, long bytes, int learningCycles,
      Owner stream, int site);
  static native int reset(Owner workspace);
  static native long[] inspectWorkspace(Owner workspace);

  static native int deviceCount();
  static native long createStream(Owner owner, int device, int site);
  static native long wrapStream(Owner owner, int device, long stream, int site);
  static native void synchronize(Owner stream);
  static native void waitFor(Owner stream, Owner earlier);
  static native long purge(int space);
  static native void releaseContext(int device);
  static native void releaseGraphMemory();
  static native long[] inspectSpace(int space);
  static native long[] traffic(int device, int direction);

  static native long createModels(byte[] name, byte[] budget);
  static native void addModel(long models, byte[] name, Object recipe, byte[] guess, byte[] file, int flags,
      int idleMillis, int site);
  static native void pinModel(long models, byte[] name, boolean pinned);
  static native long requestModels(long models, byte[] names, int count, int timeoutMillis, int site, Object runnable,
      long[] numbers);
  static native void awaitModels(long lease, int waitMillis, long[] numbers);
  static native void releaseModels(long lease);
  static native void unloadModel(long models, byte[] name, int timeoutMillis);
  static native long whyModels(long models);
  static native long[] modelStats(long models, byte[] name, int space);
  static native int closeModels(long models);
  static native byte[] nameHolder(Object weakReference);

  static native long createPlan();
  static native void freePlan(long plan);
  static native int addSlot(long plan, int space, long capacity, long maxChunk);
  static native int addBuffer(long plan, int slot, byte[] name, long bytes, long alignment, long lower, long upper);
  static native int addNode(long plan, int slot, byte[] name, long bytes, long alignment, int[] sources, int inPlace,
      int flags, int viewOf, long viewOffset);
  static native void solve(long plan, boolean search, int timeLimitMillis, int threads);
  static native long[] need(long plan, int slot);
  static native long[] place(long plan, int index);
  static native long createArena(Owner owner, byte[] name, int site);
  static native void reservePlan(long plan, Owner arena, int site);
}

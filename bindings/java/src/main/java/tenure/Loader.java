package tenure;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Loads the shim over the process's one libtenure: the loaded copy, else TENURE_LIBRARY, else the jar's own. */
final class Loader {
  private static final String CORE = "libtenure.so.1";
  static final String CHOOSER = "libtenure-java-loader.so";
  private static final String SHIM = "libtenure-java.so";

  private Loader() {}

  private static native boolean openCore(byte[] path, byte[] problem);

  /** The jar's folder for this processor, which is laid out as an installation. */
  static String build() {
    String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
    return switch (platform) {
      case "Linux amd64" -> "tenure/linux-x86_64/";
      case "Linux aarch64" -> "tenure/linux-aarch64/";
      default -> throw failure("runs only on Linux, on x86-64 and aarch64, and this is " + platform, null);
    };
  }

  static void load() {
    String parent = System.getProperty("tenure.tmpdir", System.getProperty("java.io.tmpdir"));
    try {
      // A folder of its own, since the JVM gives each library file to one class loader only.
      Path folder = Files.createTempDirectory(Path.of(parent), "tenure-java");
      try {
        loadOwn(unpack(CHOOSER, folder));
        loadCore(folder);
        loadOwn(unpack(SHIM, folder));
      } finally {
        for (String name : List.of(CHOOSER, CORE, SHIM, "")) {
          Files.deleteIfExists(folder.resolve(name));
        }
      }
    } catch (IOException error) {
      throw failure("cannot unpack its native libraries into " + parent + " (" + error + "). Name a writable folder"
          + " with -Dtenure.tmpdir=FOLDER.", error);
    }
  }

  private static void loadCore(Path folder) throws IOException {
    String chosen = System.getenv().getOrDefault("TENURE_LIBRARY", "");
    String path = chosen.isEmpty() ? unpack(CORE, folder).toString() : chosen;
    byte[] problem = new byte[16384];
    if (!openCore((path + '\0').getBytes(StandardCharsets.UTF_8), problem)) {
      String advice = chosen.isEmpty()
          ? ""
          : " Set TENURE_LIBRARY to a " + CORE + " at least as new as this jar, or unset it to use the jar's own.";
      throw failure("cannot use its native library: " + new String(problem, StandardCharsets.UTF_8).trim() + "."
          + advice, null);
    }
  }

  @SuppressWarnings("restricted")
  private static void loadOwn(Path library) {
    try {
      System.load(library.toAbsolutePath().toString());
    } catch (UnsatisfiedLinkError error) {
      throw failure("cannot load its native library: " + error.getMessage() + ". If that folder is mounted noexec,"
          + " name another with -Dtenure.tmpdir=FOLDER; otherwise build the jar on this system.", error);
    }
  }

  private static Path unpack(String name, Path folder) throws IOException {
    String resource = "/" + build() + "lib/" + name;
    try (InputStream packed = Loader.class.getResourceAsStream(resource)) {
      if (packed == null) {
        throw failure("cannot find " + resource + " on the class path. Use a jar that was built for this processor,"
            + " and keep its .so files if you repackage it.", null);
      }
      Files.copy(packed, folder.resolve(name));
      return folder.resolve(name);
    }
  }

  private static UnsatisfiedLinkError failure(String message, Throwable cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError("tenure " + message);
    error.initCause(cause);
    return error;
  }
}

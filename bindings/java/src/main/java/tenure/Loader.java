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
  private static final String CHOOSER = "libtenure-java-loader.so";
  private static final String SHIM = "libtenure-java.so";

  private Loader() {}

  private static native boolean openCore(byte[] path, byte[] problem);

  static void load() {
    String platform = System.getProperty("os.name") + " " + System.getProperty("os.arch");
    if (!platform.equals("Linux amd64")) {
      throw new UnsatisfiedLinkError("tenure runs on Linux x86-64 only, and this is " + platform);
    }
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
    String resource = "/tenure/linux-x86_64/" + name;
    try (InputStream packed = Loader.class.getResourceAsStream(resource)) {
      if (packed == null) {
        throw failure("cannot find " + resource + " on the class path. Use the jar that `./dev build jar` makes, and"
            + " keep its .so files if you repackage it.", null);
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

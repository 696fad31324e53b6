package tenure;

import java.io.IOException;
import java.io.InputStream;
import java.nio.channels.FileChannel;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Unpacks the jar's build into CACHE/tenure-UID/KEY. It stays there, since watched programs and their recordings name
 * its files. The .NET tool's Installation follows the same rules.
 */
final class Installation {
  // Others may read, since a watched program may change its user.
  private static final Set<PosixFilePermission> MODE = PosixFilePermissions.fromString("rwxr-xr-x");
  private static final int OTHERS_WRITE = 0022;

  private Installation() {}

  /** Returns the folder that has what the jar has below `build`. */
  static Path unpack(Path jar, String build) throws IOException {
    try (ZipFile archive = new ZipFile(jar.toFile())) {
      if (archive.getEntry(build + "bin/tenure") == null) {
        throw new IOException(jar + " has no " + build + "bin/tenure. Use a jar that was built for this processor.");
      }
      List<? extends ZipEntry> files =
          archive.stream().filter(entry -> entry.getName().startsWith(build) && !entry.isDirectory()).toList();
      int user = (Integer) Files.getAttribute(Path.of("/proc/self"), "unix:uid");
      List<String> problems = new ArrayList<>();
      for (String cache : caches(user)) {
        try {
          Path prefix = ownFolder(Path.of(cache).toAbsolutePath(), user).resolve(key(files));
          fill(prefix, archive, files, build);
          return prefix;
        } catch (IOException | InvalidPathException error) {
          problems.add(cache + " (" + (error.getClass() == IOException.class ? error.getMessage() : error) + ")");
        }
      }
      throw new IOException("cannot unpack the command into " + String.join(" or ", problems)
          + ". Set XDG_CACHE_HOME to a folder that you can write to, and that is not mounted noexec.");
    }
  }

  private static List<String> caches(int user) {
    Map<String, String> variables = System.getenv();
    List<String> caches = new ArrayList<>();
    if (variables.getOrDefault("XDG_CACHE_HOME", "").startsWith("/")) {
      caches.add(variables.get("XDG_CACHE_HOME"));
    }
    if (System.getProperty("tenure.tmpdir") != null) {
      caches.add(0, System.getProperty("tenure.tmpdir"));
    }
    String home = variables.getOrDefault("HOME", "");
    if (user == 0) {
      // A program that root starts as another user cannot read root's home.
      caches.add("/var/cache");
    } else if (home.startsWith("/")) {
      caches.add(home + "/.cache");
    }
    caches.add(variables.getOrDefault("TMPDIR", "").startsWith("/") ? variables.get("TMPDIR") : "/tmp");
    return caches;
  }

  private static String key(List<? extends ZipEntry> files) {
    long key = 0;
    for (ZipEntry file : files) {
      key = (key ^ file.getCrc() ^ (file.getSize() + file.getName().hashCode()) << 32) * 0x9e3779b97f4a7c15L;
      key ^= key >>> 32;
    }
    return Long.toHexString(key);
  }

  private static Path ownFolder(Path cache, int user) throws IOException {
    Path folder = cache.resolve("tenure-" + Integer.toUnsignedString(user));
    makeFolder(folder);
    Map<String, Object> found = Files.readAttributes(folder, "unix:uid,mode,isDirectory", LinkOption.NOFOLLOW_LINKS);
    if (!found.get("uid").equals(user) || !(Boolean) found.get("isDirectory")
        || ((Integer) found.get("mode") & OTHERS_WRITE) != 0) {
      throw new IOException(folder + " is not a folder that only you can write to");
    }
    return folder;
  }

  private static void makeFolder(Path folder) throws IOException {
    if (Files.exists(folder)) {
      return;
    }
    makeFolder(folder.getParent());
    try {
      Files.createDirectory(folder, PosixFilePermissions.asFileAttribute(MODE));
      Files.setPosixFilePermissions(folder, MODE);
    } catch (FileAlreadyExistsException raced) {
      return;
    }
  }

  /** Also puts back what a cleaner of old files has taken. A file that is there may be in use, and is left alone. */
  private static void fill(Path prefix, ZipFile archive, List<? extends ZipEntry> files, String build)
      throws IOException {
    makeFolder(prefix);
    if (files.stream().allMatch(file -> isWhole(place(prefix, file, build), file))) {
      checkRuns(prefix.resolve("bin/tenure"));
      return;
    }
    Path lock = prefix.resolve("lock");
    Path part = prefix.resolve("part");
    try (FileChannel channel = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
      channel.lock();
      Files.setPosixFilePermissions(lock, PosixFilePermissions.fromString("rwx------"));
      checkRuns(lock);
      for (ZipEntry file : files) {
        Path target = place(prefix, file, build);
        if (!isWhole(target, file)) {
          try (InputStream packed = archive.getInputStream(file)) {
            Files.copy(packed, part, StandardCopyOption.REPLACE_EXISTING);
          }
          Files.setPosixFilePermissions(part, MODE);
          makeFolder(target.getParent());
          Files.move(part, target, StandardCopyOption.ATOMIC_MOVE);
        }
      }
    }
  }

  private static Path place(Path prefix, ZipEntry file, String build) {
    return prefix.resolve(file.getName().substring(build.length()));
  }

  private static boolean isWhole(Path target, ZipEntry file) {
    return Files.exists(target) && target.toFile().length() == file.getSize();
  }

  private static void checkRuns(Path file) throws IOException {
    if (!Files.isExecutable(file)) {
      throw new IOException("programs cannot run from there");
    }
  }
}

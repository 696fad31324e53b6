package tenure;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** `java -jar tenure.jar ...`: replaces this JVM with the command that the jar carries. */
final class Launcher {
  private static final int FAILED = 125;
  private static final Path SELF = Path.of("/proc/self");
  private static final String JVM_FILES = ".*(/lib/modules|\\.jar|/hsperfdata_.*)|/dev/u?random|anon_inode:.*";

  private Launcher() {}

  private static native String exec(byte[] words, int[] unwanted, long blocked);

  public static void main(String[] arguments) throws URISyntaxException {
    try {
      launch(Path.of(Launcher.class.getProtectionDomain().getCodeSource().getLocation().toURI()), arguments);
    } catch (IOException | UnsatisfiedLinkError error) {
      System.err.println("tenure: " + error.getMessage().replaceFirst("^tenure ", "it "));
      System.exit(FAILED);
    }
  }

  @SuppressWarnings("restricted")
  private static void launch(Path jar, String[] arguments) throws IOException {
    Set<Integer> inherited = inheritedDescriptors();
    Path prefix = Installation.unpack(jar, Loader.build());
    System.load(prefix.resolve("lib").resolve(Loader.CHOOSER).toString());
    Path command = prefix.resolve("bin/tenure");
    Charset names = Charset.forName(System.getProperty("sun.jnu.encoding"));
    // The command words its hints with this name.
    String name = "java -jar " + quoted(jar.toString());
    ByteArrayOutputStream words = new ByteArrayOutputStream();
    words.writeBytes((command + "\0" + name + "\0").getBytes(names));
    for (byte[] argument : asGiven(arguments, names)) {
      words.writeBytes(argument);
      words.write(0);
    }
    removePerformanceData();
    long blocked = blocked();
    int[] unwanted = descriptors().filter(descriptor -> !inherited.contains(descriptor)).toArray();
    throw new IOException("cannot run " + command + ": " + exec(words.toByteArray(), unwanted, blocked));
  }

  private static String quoted(String word) {
    return word.matches("[\\w./+@-]+") ? word : "'" + word.replace("'", "'\\''") + "'";
  }

  /** Decoding loses the bytes that the locale lacks. Only what came from an @file is not on the command line. */
  private static List<byte[]> asGiven(String[] arguments, Charset names) throws IOException {
    String[] line = read("cmdline").split("\0", -1);
    List<byte[]> given = new ArrayList<>();
    for (int index = 0; index < arguments.length; index++) {
      int at = line.length - 1 - arguments.length + index;
      byte[] raw = at < 0 ? new byte[0] : line[at].getBytes(StandardCharsets.ISO_8859_1);
      given.add(new String(raw, names).equals(arguments[index]) ? raw : arguments[index].getBytes(names));
    }
    return given;
  }

  /** The process's first thread only waits for the JVM, so it still has the mask that it was started with. */
  private static long blocked() throws IOException {
    return Long.parseUnsignedLong(read("status").replaceFirst("(?s).*\nSigBlk:\\s*(\\w+).*", "$1"), 16);
  }

  /** A JVM removes that file as it exits. Until then, jps takes the process for a JVM. */
  private static void removePerformanceData() throws IOException {
    String ending = "/" + ProcessHandle.current().pid();
    for (String mapping : read("maps").split("\n")) {
      if (mapping.contains("/hsperfdata_") && mapping.endsWith(ending)) {
        new File(mapping.substring(mapping.indexOf('/'))).delete();
      }
    }
  }

  /** The JVM's descriptors would survive an exec, and nothing but their targets tells them from inherited ones. */
  private static Set<Integer> inheritedDescriptors() {
    // Such options may start a debugger or a metrics server, on a port that the watched JVM will want.
    boolean mayListen = Stream.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
        .anyMatch(variable -> System.getenv(variable) != null);
    Set<Integer> inherited = new HashSet<>();
    // The JVM opens its modules first, at the lowest free number, so all below that are inherited.
    boolean isPastModules = false;
    for (int descriptor : descriptors().toArray()) {
      try {
        String target = Files.readSymbolicLink(SELF.resolve("fd/" + descriptor)).toString();
        isPastModules |= target.endsWith("/lib/modules");
        if (!isPastModules || !(target.matches(JVM_FILES) || (mayListen && target.startsWith("socket:")))) {
          inherited.add(descriptor);
        }
      } catch (IOException closed) {
        continue;
      }
    }
    return inherited;
  }

  private static IntStream descriptors() {
    String[] names = SELF.resolve("fd").toFile().list();
    return names == null ? IntStream.empty() : Stream.of(names).mapToInt(Integer::parseInt).sorted();
  }

  private static String read(String name) throws IOException {
    return new String(Files.readAllBytes(SELF.resolve(name)), StandardCharsets.ISO_8859_1);
  }
}

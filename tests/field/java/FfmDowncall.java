// On JDK 25, zlib is called through FFM, and a stream is never ended. Its manual gives 256 KiB for one.
// needs: conda/jdk25
// options: --enable-native-access=ALL-UNNAMED
// kind: leak
// holder: lost
// bytes: 400 x 256K
package com.acme;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;

@SuppressWarnings("restricted")
final class FfmDowncall {
  private static final int STREAM_BYTES = 112;
  private static final SymbolLookup ZLIB = SymbolLookup.libraryLookup("libz.so.1", Arena.global());
  private static final MethodHandle BEGIN = function("deflateInit_", ADDRESS, JAVA_INT, ADDRESS, JAVA_INT);
  private static final MethodHandle END = function("deflateEnd", ADDRESS);

  private static MethodHandle function(String name, MemoryLayout... parameters) {
    return Linker.nativeLinker().downcallHandle(ZLIB.findOrThrow(name), FunctionDescriptor.of(JAVA_INT, parameters));
  }

  private static void reply(int request) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment stream = arena.allocate(STREAM_BYTES, 8);
      int status = (int) BEGIN.invokeExact(stream, 6, arena.allocateFrom("1"), STREAM_BYTES); // GUILTY
      if (status != 0 || (Load.HEALTHY && (int) END.invokeExact(stream) != 0)) {
        throw new IllegalStateException("zlib failed");
      }
    } catch (Throwable cause) {
      throw new IllegalStateException(cause);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(400, FfmDowncall::reply);
  }
}

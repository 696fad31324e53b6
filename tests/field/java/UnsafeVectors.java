// An off-heap store replaces a shard's address and does not free the old one.
// kind: leak
// holder: lost
// bytes: 200 x 1M
package com.acme;

import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicLongArray;
import sun.misc.Unsafe;

final class UnsafeVectors {
  private final AtomicLongArray shards = new AtomicLongArray(4);
  private final Unsafe unsafe;

  private UnsafeVectors() throws ReflectiveOperationException {
    Field field = Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    unsafe = (Unsafe) field.get(null);
  }

  private void update(int request) {
    long vectors = unsafe.allocateMemory(Load.MIB); // GUILTY
    unsafe.setMemory(vectors, Load.MIB, (byte) request);
    long old = shards.getAndSet(request % shards.length(), vectors);
    if (Load.HEALTHY) {
      unsafe.freeMemory(old);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Load.run(200, new UnsafeVectors()::update);
  }
}

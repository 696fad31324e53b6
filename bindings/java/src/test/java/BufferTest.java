import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.ReadOnlyBufferException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.CloseResult;
import tenure.ClosedException;
import tenure.Lease;
import tenure.LeaseOptions;
import tenure.OutOfMemoryException;
import tenure.Space;
import tenure.State;
import tenure.Status;
import tenure.StillHeldException;
import tenure.Workspace;

class BufferTest extends Fixture {
  @Test
  void numbersAndArraysShareBytesInNativeOrder() {
    Buffer buffer = top.allocate(64, new BufferOptions().zeroed());
    buffer.write(4, new float[] {1.5f, -2});
    buffer.putLong(16, Long.MIN_VALUE + 1);
    buffer.putDouble(24, Math.PI);
    buffer.write(32, new byte[] {9, 1, 2, 9}, 1, 2);
    buffer.putInt(60, -7);
    assertEquals(-2, buffer.getFloat(8));
    assertEquals(1, buffer.getByte(16));
    assertEquals(Long.MIN_VALUE + 1, buffer.getLong(16));
    assertEquals(Math.PI, buffer.getDouble(24));
    assertEquals(0x0201, buffer.getInt(32));
    int[] last = new int[2];
    buffer.read(56, last);
    assertArrayEquals(new int[] {0, -7}, last);

    Buffer copy = buffer.derive(64);
    copy.copyFrom(buffer);
    copy.copyFrom(0, buffer, 8, 4);
    assertEquals(List.of(-2f, 1.5f), List.of(copy.getFloat(0), copy.getFloat(4)));
    assertSame(top, copy.scope());
  }

  @Test
  void aBadRangeChangesNothing() {
    Buffer buffer = top.allocate(8, new BufferOptions().zeroed());
    assertFails(Status.OUT_OF_RANGE, () -> buffer.write(4, new int[] {1, 1}));
    assertFails(Status.OUT_OF_RANGE, () -> buffer.read(Long.MAX_VALUE, new long[1]));
    assertFails(Status.OUT_OF_RANGE, () -> buffer.putInt(5, 1));
    assertThrows(IllegalArgumentException.class, () -> buffer.getByte(-1));
    assertThrows(IndexOutOfBoundsException.class, () -> buffer.write(0, new byte[4], 2, 3));
    assertThrows(IndexOutOfBoundsException.class, () -> buffer.asByteBuffer(4, 5));
    assertThrows(NullPointerException.class, () -> buffer.write(0, (byte[]) null));
    assertThrows(NullPointerException.class, () -> buffer.copyFrom(null));
    assertThrows(IllegalArgumentException.class, () -> top.allocate(-1));
    assertFails(Status.INVALID_ARGUMENT, () -> top.allocate(1, new BufferOptions().alignment(3)));
    assertEquals(0, buffer.getLong(0));
    assertEquals(CloseResult.RELEASED, buffer.closeWithResult());
  }

  @Test
  void emptyBuffersWork() {
    Buffer empty = top.allocate(0);
    empty.write(0, new byte[0]);
    assertEquals(0, empty.asByteBuffer().capacity());
    assertEquals(0, top.wrap(ByteBuffer.allocateDirect(0)).bytes());
  }

  @Test
  void aSliceOfAByteBufferOutlivesItsScope() throws InterruptedException {
    Buffer buffer = top.allocate(1 << 20);
    buffer.putFloat(400, 7);
    FloatBuffer slice = buffer.asByteBuffer().asFloatBuffer().slice(100, 1);
    assertEquals(CloseResult.HELD, top.closeWithResult());
    assertThrows(StillHeldException.class, () -> top.unload(Duration.ofMillis(50)));
    assertEquals(7, slice.get(0));
    assertThrows(ClosedException.class, buffer::asByteBuffer);
    slice = null;
    collectUntil(() -> top.state() == State.DESTROYED);
  }

  @Test
  void unloadDoesNotWaitForAByteBufferThatIsGarbage() {
    top.allocate(16).asByteBuffer().put((byte) 1);
    top.unload(Duration.ofSeconds(5));
    assertEquals(State.DESTROYED, top.state());
  }

  @Test
  void aLeaseEndsOnTime() {
    Buffer buffer = top.allocate(16);
    Lease lease = buffer.lease();
    lease.unsafeBuffer().putInt(4, 42);
    assertEquals(42, buffer.getInt(4));
    assertEquals(0, lease.address() % 64);
    try (Lease reading = buffer.lease(new LeaseOptions().readOnly())) {
      assertEquals(42, reading.unsafeBuffer().getInt(4));
      assertThrows(ReadOnlyBufferException.class, () -> reading.unsafeBuffer().put((byte) 0));
    }
    assertEquals(CloseResult.HELD, buffer.closeWithResult());
    lease.close();
    assertEquals(State.DESTROYED, buffer.state());
    assertThrows(ClosedException.class, lease::unsafeBuffer);
    assertThrows(ClosedException.class, lease::address);
  }

  @Test
  void aBufferOver2GiBHasWindows() {
    long bytes = (2L << 30) + 8;
    Buffer buffer = top.allocate(bytes);
    buffer.putInt(bytes - 4, 5);
    assertHas("2 GiB", assertThrows(IllegalArgumentException.class, buffer::asByteBuffer));
    assertEquals(5, buffer.asByteBuffer(bytes - 4, 4).getInt());
  }

  @Test
  void wrapsWhatRemainsOfADirectByteBuffer() {
    ByteBuffer direct = ByteBuffer.allocateDirect(16).position(4).limit(12);
    Buffer buffer = top.wrap(direct);
    buffer.putByte(0, (byte) 3);
    assertEquals(3, direct.get(4));
    assertEquals(8, buffer.bytes());
    assertThrows(IllegalArgumentException.class, () -> top.wrap(ByteBuffer.allocate(8)));
    assertThrows(IllegalArgumentException.class, () -> top.wrap(direct.asReadOnlyBuffer()));
  }

  @Test
  void anEncodedBufferIsReadToItsLengthAndWrittenToItsCapacity() {
    Buffer buffer = top.allocate(100, new BufferOptions().encoded());
    buffer.setEncoding(10, 400, 7);
    buffer.write(50, new byte[50]);
    assertFails(Status.OUT_OF_RANGE, () -> buffer.read(0, new byte[11]));
    Buffer.Info info = buffer.info();
    assertEquals(List.of(10L, 100L, 400L, 7L),
        List.of(info.bytes(), info.capacity(), info.decodedBytes(), info.encoding()));
    assertTrue(info.isEncoded() && !info.isView() && buffer.view(0, 4).info().isView());
  }

  @Test
  void aWorkspaceLearnsItsSizeOrFails() {
    Workspace learning = new Workspace(top, "loop");
    for (int cycle = 0; cycle < 3; cycle++) {
      learning.allocate(5000);
      assertEquals(cycle == 0, learning.info().spilledBytes() > 0);
      assertEquals(CloseResult.RELEASED, learning.reset());
    }
    assertEquals(3, learning.info().cycles());
    assertTrue(Space.HOST.figures().workspaceBytes() >= 5000);
    Workspace fixed =
        new Workspace(top, "fixed", new Workspace.Options().bytes(4096).overflow(Workspace.Overflow.FAIL));
    assertThrows(OutOfMemoryException.class, () -> fixed.allocate(1 << 20));
  }

  @Test
  void aCloseDuringCopiesOnAnotherThreadGivesWholeDataOrAnError() throws Exception {
    for (int round = 1; round <= 100; round++) {
      Buffer buffer = top.allocate(1 << 20);
      byte[] expected = new byte[1 << 20];
      Arrays.fill(expected, (byte) round);
      buffer.write(0, expected);
      CountDownLatch reading = new CountDownLatch(1);
      FutureTask<ClosedException> reader = new FutureTask<>(() -> assertThrows(ClosedException.class, () -> {
        for (byte[] found = new byte[expected.length]; ; reading.countDown()) {
          buffer.read(0, found);
          assertTrue(Arrays.equals(expected, found));
        }
      }));
      new Thread(reader).start();
      reading.await();
      buffer.close();
      // It would take the same block, if that had been freed under the reader.
      try (Buffer next = top.allocate(1 << 20)) {
        next.fill((byte) 0);
      }
      reader.get();
    }
  }
}

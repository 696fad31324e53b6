import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.junit.jupiter.api.Test;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.Lease;
import tenure.LeaseOptions;
import tenure.OutOfMemoryException;
import tenure.Space;
import tenure.Status;
import tenure.Stream;
import tenure.Tenure;

/** Against the CUDA test driver. */
class DeviceTest extends Fixture {
  private static final Space GPU = Space.cuda(0);

  @Test
  void spacesHaveNames() {
    assertEquals(List.of(Space.HOST, Space.PINNED, GPU), Space.available().subList(0, 3));
    Space.available().forEach(space -> assertSame(space, Space.parse(space.toString())));
    assertFails(Status.INVALID_ARGUMENT, () -> Space.parse("tpu"));
    assertThrows(IllegalArgumentException.class, () -> Space.cuda(64));
  }

  @Test
  void deviceMemoryIsCopiedAndNeverAddressed() {
    Buffer buffer = top.allocate(8, new BufferOptions().space(GPU));
    long uploaded = GPU.traffic(Space.Direction.TO_DEVICE).bytes();
    buffer.write(0, new int[] {1, 2});
    int[] found = new int[2];
    buffer.read(0, found);
    assertArrayEquals(new int[] {1, 2}, found);
    assertEquals(uploaded + 8, GPU.traffic(Space.Direction.TO_DEVICE).bytes());
    assertFails(Status.INVALID_ARGUMENT, buffer::asByteBuffer);
    try (Lease lease = buffer.lease()) {
      assertHas("cuda:0", assertThrows(UnsupportedOperationException.class, lease::unsafeBuffer));
    }
    assertFails(Status.BUSY, GPU::releaseContext);
    top.setBudget(GPU, 8);
    assertThrows(OutOfMemoryException.class, () -> top.allocate(1, new BufferOptions().space(GPU)));
    buffer.close();
    assertTrue(GPU.purge() > 0);
    top.allocate(8, new BufferOptions().space(GPU)).close();
    Tenure.releaseGraphMemory();
    Tenure.drain();
    assertTrue(Tenure.purge() > 0);
    assertEquals(0, GPU.figures().cachedBytes());
  }

  @Test
  void aMirrorRefreshesItsStaleSide() {
    Buffer mirror = top.allocate(4, new BufferOptions().space(GPU).pinnedMirror());
    try (Lease host = mirror.lease(new LeaseOptions().hostSide().overwrite())) {
      host.unsafeBuffer().putInt(9);
      assertFails(Status.BUSY, mirror::lease);
    }
    assertTrue(mirror.info().hasHostSide() && mirror.info().isHostCurrent() && !mirror.info().isDeviceCurrent());
    mirror.lease(new LeaseOptions().deviceSide()).close();
    assertTrue(mirror.info().isDeviceCurrent() && !mirror.info().isHostCurrent());
    assertEquals(9, mirror.getInt(0));
  }

  @Test
  void streamsQueueFillsAndCopies() {
    Stream first = new Stream(top, GPU);
    Stream second = Stream.wrap(top, GPU, 0);
    Buffer device = top.allocate(8, new BufferOptions().space(GPU).stream(first));
    Buffer pinned = top.allocate(8, new BufferOptions().space(Space.PINNED).zeroed());
    first.fill(device, (byte) 1);
    second.waitFor(first);
    second.copy(pinned, 4, device, 0, 4);
    second.synchronize();
    assertEquals(0x0101010100000000L, pinned.getLong(0));
    first.copy(pinned, device);
    first.synchronize();
    assertEquals(0x0101010101010101L, pinned.getLong(0));
  }
}

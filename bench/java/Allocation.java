package bench;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.nio.ByteBuffer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.Scope;
import tenure.Tenure;

/** Allocating and closing 4 KiB. */
public class Allocation {
  private static final int BYTES = 4096;
  private static final Shape SHAPE = new Shape(BYTES);
  private static final BufferOptions ZEROED = new BufferOptions().zeroed();

  @State(org.openjdk.jmh.annotations.Scope.Thread)
  public static class Ours {
    @Param({"false", "true"})
    public boolean sites;

    Scope scope;

    @Setup
    public void open() {
      Tenure.captureSites(sites);
      scope = new Scope("benchmark");
    }

    @TearDown
    public void close() {
      scope.close();
    }
  }

  @State(org.openjdk.jmh.annotations.Scope.Thread)
  public static class Djl {
    NDManager manager;

    @Setup
    public void open() {
      manager = NDManager.newBaseManager("PyTorch");
    }

    @TearDown
    public void close() {
      manager.close();
    }
  }

  @Benchmark
  public Buffer scoped(Ours ours) {
    try (Buffer buffer = ours.scope.allocate(BYTES)) {
      return buffer;
    }
  }

  @Benchmark
  public Buffer zeroed(Ours ours) {
    try (Buffer buffer = ours.scope.allocate(BYTES, ZEROED)) {
      return buffer;
    }
  }

  /** It has no close: the collector frees it. */
  @Benchmark
  public ByteBuffer direct() {
    return ByteBuffer.allocateDirect(BYTES);
  }

  @Benchmark
  public NDArray manager(Djl djl) {
    try (NDArray array = djl.manager.create(SHAPE, DataType.INT8)) {
      return array;
    }
  }
}

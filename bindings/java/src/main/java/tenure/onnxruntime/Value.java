package tenure.onnxruntime;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxSequence;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Buffer;
import tenure.Lease;
import tenure.LeaseOptions;
import tenure.Owner;

/** A tensor, sequence or map. A dense tensor of numbers counts with its bytes; the others count as none. */
public final class Value extends Adopted<OnnxValue> {
  private static final String TYPE = "OrtValue";

  Value(Owner owner, OnnxValue value, String name, Destructor<OnnxValue> destructor) {
    super(owner, value, value.isClosed() ? 0 : Pointers.of(value), TYPE, destructor,
        new AdoptOptions().name(name).bytes(bytesOf(value)));
  }

  // Its bytes are the buffer's, and are counted there.
  private Value(Owner owner, OnnxTensor tensor, Lease lease) {
    super(owner, tensor, TYPE, value -> {
      Claim.close(value);
      lease.close();
    }, new AdoptOptions());
  }

  private static long bytesOf(OnnxValue value) {
    if (value instanceof OnnxTensor tensor && tensor.getInfo().type != OnnxJavaType.STRING) {
      return tensor.getInfo().getNumElements() * tensor.getInfo().type.size;
    }
    return 0;
  }

  /** After a failure the value is still yours. */
  public static Value adopt(Owner owner, OnnxValue value) {
    return new Value(owner, value, "", Claim::close);
  }

  /**
   * A tensor over the first bytes of {@code buffer}, with no copy: an input, or a preallocated output. It retains the
   * buffer, so they may be closed in any order. The engine takes less than 2 GiB.
   */
  public static Value over(Owner owner, Buffer buffer, OnnxJavaType type, long... shape) throws OrtException {
    boolean mirrored = buffer.info().isMirrored();
    Lease lease = buffer.lease(new LeaseOptions().hostSide());
    // What to close if a step fails. The value's destructor closes both of the others.
    Runnable undo = lease::close;
    try {
      int bytes = sizeOf(type, shape, lease.bytes());
      OnnxTensor tensor =
          OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), lease.unsafeBuffer(0, bytes), shape, type);
      undo = () -> {
        tensor.close();
        lease.close();
      };
      Value value = new Value(owner, tensor, lease);
      undo = value::close;
      value.retain(buffer);
      // The retain keeps the address, and reads better in `why`. Only a lease keeps a mirror's host side current.
      undo = mirrored ? () -> {} : lease::close;
      return value;
    } finally {
      undo.run();
    }
  }

  private static int sizeOf(OnnxJavaType type, long[] shape, long available) {
    double bytes = type.size;
    for (long extent : shape) {
      if (extent < 0) {
        throw new IllegalArgumentException("the shape " + Arrays.toString(shape) + " has a negative extent");
      }
      bytes *= extent;
    }
    if (bytes > Math.min(available, Integer.MAX_VALUE)) {
      throw new IllegalArgumentException("a " + type + " tensor of shape " + Arrays.toString(shape) + " needs more"
          + " than " + (bytes > available ? "the buffer's " + available + " bytes" : "the engine's limit of 2 GiB"));
    }
    return (int) bytes;
  }

  /** The engine does not check its arguments for this, and would read freed memory. */
  OnnxValue open(Leases leases) {
    OnnxValue value = leases.take(this);
    if (value.isClosed()) {
      throw new IllegalStateException("the OnnxValue was closed behind its wrapper: " + this);
    }
    return value;
  }

  /** A copy on the Java heap, as from OnnxValue.getValue: a float[], say. For a sequence, see {@link #elements}. */
  public Object getValue() throws OrtException {
    return use(value -> {
      if (value instanceof OnnxSequence) {
        throw new UnsupportedOperationException("the elements of a sequence need closing: ask for elements()");
      }
      return value.getValue();
    });
  }

  /** The elements of a sequence, as parts of it. The engine makes new ones for each call. */
  public List<Value> elements() throws OrtException {
    return use(value -> {
      if (!(value instanceof OnnxSequence sequence)) {
        throw new UnsupportedOperationException("only a sequence has elements, and this is " + value.getType());
      }
      List<? extends OnnxValue> elements = sequence.getValue();
      List<Value> parts = new ArrayList<>();
      try {
        elements.forEach(element -> parts.add(adopt(this, element)));
        return parts;
      } catch (RuntimeException | Error failure) {
        parts.forEach(Value::close);
        elements.forEach(Claim::close);
        throw failure;
      }
    });
  }
}

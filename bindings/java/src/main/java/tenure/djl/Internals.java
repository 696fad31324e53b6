package tenure.djl;

import ai.djl.Device;
import ai.djl.ndarray.BaseNDManager;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrayAdapter;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import tenure.Space;

/** What DJL keeps to itself, by reflection. */
final class Internals {
  static final long UNMEASURED = -1;

  private static final ClassValue<Map<String, Field>> FIELDS = new ClassValue<>() {
    @Override
    protected Map<String, Field> computeValue(Class<?> type) {
      Map<String, Field> fields = new HashMap<>();
      for (Class<?> level = type; level != Object.class; level = level.getSuperclass()) {
        for (Field field : level.getDeclaredFields()) {
          if (field.trySetAccessible()) {
            fields.putIfAbsent(field.getName(), field);
          }
        }
      }
      return fields;
    }
  };

  private Internals() {}

  /** Null if there is no such field. */
  private static Object read(Object object, String name) {
    Field field = FIELDS.get(object.getClass()).get(name);
    try {
      return field == null ? null : field.get(object);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }

  /** Where a hybrid engine's arrays put what the fallback engine computes; else null. It is in another tree. */
  static NDManager fallbackOf(NDManager manager) {
    return read(manager, "alternativeManager") instanceof NDManager found && found != manager ? found : null;
  }

  /** Its own arrays and sub-managers, among other things. It is safe to iterate while they change. */
  static Collection<?> membersOf(NDManager manager) {
    if (read(manager, "resources") instanceof Map<?, ?> resources) {
      return resources.values();
    }
    if (manager instanceof BaseNDManager) {
      throw new UnsupportedOperationException("tenure cannot read the managers of this DJL; it is tested with 0.36");
    }
    return List.of();
  }

  /** Never enters the engine, which would crash if another thread closed the array at that moment. */
  static long knownBytes(NDArray array) {
    if (array instanceof NDArrayAdapter) {
      return askBytes(array);
    }
    if (read(array, "shape") instanceof Shape shape && read(array, "dataType") instanceof DataType type) {
      return bytesOf(shape, type);
    }
    return read(array, "dataRef") instanceof ByteBuffer data ? data.capacity() : UNMEASURED;
  }

  static long askBytes(NDArray array) {
    try {
      return bytesOf(array.getShape(), array.getDataType());
    } catch (RuntimeException closed) {
      return UNMEASURED;
    }
  }

  private static long bytesOf(Shape shape, DataType type) {
    return shape.size() < 0 || type == DataType.STRING ? UNMEASURED : shape.size() * type.getNumOfBytes();
  }

  static Space spaceOf(NDArray array, NDManager manager) {
    Device device = read(array, "device") instanceof Device known ? known : manager.getDevice();
    return device.isGpu() ? Space.cuda(device.getDeviceId()) : Space.HOST;
  }
}

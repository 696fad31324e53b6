package tenure.onnxruntime;

import java.lang.reflect.Field;
import java.util.Optional;

/**
 * The native pointer behind a session or value, which the engine's classes keep to themselves. It is not what they are
 * adopted under: after a close behind the wrapper, the engine gives that address to the next one.
 */
final class Pointers {
  private static final ClassValue<Optional<Field>> FIELDS = new ClassValue<>() {
    @Override
    protected Optional<Field> computeValue(Class<?> type) {
      for (Class<?> level = type; level != null; level = level.getSuperclass()) {
        for (Field field : level.getDeclaredFields()) {
          if (field.getName().equals("nativeHandle") && field.getType() == long.class && field.trySetAccessible()) {
            return Optional.of(field);
          }
        }
      }
      return Optional.empty();
    }
  };

  private Pointers() {}

  /** Zero if it cannot be read. */
  static long of(Object object) {
    Optional<Field> field = FIELDS.get(object.getClass());
    try {
      return field.isPresent() ? field.get().getLong(object) : 0;
    } catch (IllegalAccessException refused) {
      return 0;
    }
  }
}

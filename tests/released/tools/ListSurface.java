import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Usage: ListSurface JAR, which is also on the class path. Lists its public surface, a fact on each line. */
public final class ListSurface {
  private ListSurface() {}

  public static void main(String[] arguments) throws Exception {
    try (ZipFile jar = new ZipFile(arguments[0])) {
      for (String entry : jar.stream().map(ZipEntry::getName).filter(name -> name.endsWith(".class")).toList()) {
        String name = entry.substring(0, entry.lastIndexOf('.')).replace('/', '.');
        Class<?> type = Class.forName(name, false, ListSurface.class.getClassLoader());
        if (isVisible(type)) describe(type);
      }
    }
  }

  private static boolean isVisible(Class<?> type) {
    return type == null || Modifier.isPublic(type.getModifiers()) && isVisible(type.getEnclosingClass());
  }

  private static void describe(Class<?> type) throws IllegalAccessException {
    String name = type.getName();
    System.out.println(name + " is " + (type.isInterface() ? "an interface" : "a class"));
    if (!Modifier.isFinal(type.getModifiers()) && !type.isSealed()) System.out.println(name + " can be extended");
    if (!Modifier.isAbstract(type.getModifiers())) System.out.println(name + " is not abstract");
    for (Constructor<?> one : type.getDeclaredConstructors()) print(type, one, one.toGenericString());
    for (Class<?> level = type; level != null && level != Object.class; level = level.getSuperclass()) {
      List<Type> above = new ArrayList<>(List.of(level.getGenericInterfaces()));
      if (level.getSuperclass() != null && level.getSuperclass() != Object.class && isVisible(level.getSuperclass())) {
        above.add(level.getGenericSuperclass());
      }
      for (Type one : above) System.out.println(name + " is a " + one.getTypeName());
      if (level.getClassLoader() != type.getClassLoader()) continue;
      for (Method one : level.getDeclaredMethods()) print(type, one, one.toGenericString());
      for (Field one : level.getFields()) {
        // Callers have a constant's value compiled in.
        boolean constant = Modifier.isStatic(one.getModifiers()) && one.getType().isPrimitive();
        print(type, one, one.toGenericString() + (constant ? " = " + one.get(null) : ""));
      }
    }
  }

  private static void print(Class<?> type, Member member, String declaration) {
    if (member.isSynthetic() || (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) == 0) return;
    Class<?> home = member.getDeclaringClass();
    String fact = declaration.replace(home.getName() + "." + member.getName(), member.getName())
        .replaceAll("\\b(public|final|synchronized|native|abstract|default) |\\bjava\\.lang\\.", "");
    System.out.println((home != type && isVisible(home) ? "implied " : "") + type.getName() + ": " + fact);
  }
}

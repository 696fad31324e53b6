package tenure.djl;

import java.util.List;
import java.util.Locale;

/** A tree of managers at one moment. Its text is meant for people. */
public final class ManagerReport {
  private static final int MAX_LINES = 200;

  /**
   * One manager, without its sub-managers.
   *
   * @param path such as "ortModel/predictor"; the fallback manager of "ortModel" is "ortModel/PyTorch fallback"
   * @param bytes by shape and type, so arrays that share storage count it more than once
   * @param unmeasured how many of the arrays are left out of {@code bytes}
   * @param growing whether its arrays and sub-managers became more in most of the recent samples, and fewer in none
   */
  public record Manager(String path, String name, int depth, String engine, int arrays, long bytes, int unmeasured,
      int subManagers, boolean growing) {}

  private final List<Manager> managers;

  ManagerReport(List<Manager> managers) {
    this.managers = List.copyOf(managers);
  }

  /** Each comes before those below it. */
  public List<Manager> managers() {
    return managers;
  }

  public List<Manager> growing() {
    return managers.stream().filter(Manager::growing).toList();
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder();
    for (Manager each : managers.subList(0, Math.min(managers.size(), MAX_LINES))) {
      text.append("  ".repeat(each.depth)).append(printable(each.name));
      text.append(String.format(Locale.ROOT, " (%s): %,d %s, %,d bytes", each.engine, each.arrays,
          each.arrays == 1 ? "array" : "arrays", each.bytes));
      if (each.unmeasured > 0) {
        text.append(String.format(Locale.ROOT, " without %,d of unknown size", each.unmeasured));
      }
      text.append(each.growing ? "; ONLY GROWS\n" : "\n");
    }
    if (managers.size() > MAX_LINES) {
      text.append("... and ").append(managers.size() - MAX_LINES).append(" more\n");
    }
    for (Manager each : growing()) {
      text.append('"').append(printable(each.path)).append("\" only grows.\n");
    }
    if (!growing().isEmpty()) {
      text.append("Make each request's inputs with a ScopedManager: what is computed from them then goes there too.\n");
    }
    return text.toString();
  }

  private static String printable(String name) {
    return name.replaceAll("\\p{Cc}", "?");
  }
}

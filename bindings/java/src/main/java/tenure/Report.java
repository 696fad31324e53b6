package tenure;

import java.io.Serializable;
import java.util.List;

/** An answer, as text and as entries. It is a copy, and holds nothing alive. */
public final class Report implements Serializable {
  private static final long serialVersionUID = 1;

  /** Why an entry is in the report; core.h explains each. */
  public enum Role {
    SUBJECT, MEMBER, RETAINS, LEASES, WANTED, LEVEL, REFUSED, LARGEST, RECLAIMABLE, OTHER_SPACE,
    /** From a core that is newer than this jar. */
    UNKNOWN
  }

  public enum Kind { NONE, SCOPE, OBJECT, LEASE, UNKNOWN }

  public enum Accuracy { EXACT, DECLARED, SAMPLED, UNKNOWN }

  /** Where something was made. The line is zero, and the strings are empty, where they are not known. */
  public record Site(String function, String file, int line) implements Serializable {}

  /**
   * A scope, object or lease, or a group of them.
   *
   * @param parent the index of the earlier entry that the role refers to, or -1
   * @param scope the path of its scope, such as "server/model"
   * @param limitBytes {@link Scope#UNLIMITED} if there is no limit
   */
  public record Entry(Role role, int parent, Kind kind, State state, long handle, String type, String name,
      String scope, Space space, long count, long bytes, long limitBytes, Accuracy accuracy, Site site)
      implements Serializable {}

  private final String text;
  private final Entry[] entries;

  private Report(long report) {
    text = Native.text(Native.reportText(report));
    entries = new Entry[(int) Native.reportCount(report)];
    for (int index = 0; index < entries.length; index++) {
      entries[index] = read(report, index);
    }
  }

  private Report(String text) {
    this.text = text;
    entries = new Entry[0];
  }

  static Report saying(String text) {
    return new Report(text);
  }

  static Report copyOf(long report) {
    return new Report(report);
  }

  /** Copies a report, and frees it. */
  static Report take(long report) {
    try {
      return new Report(report);
    } finally {
      Native.freeReport(report);
    }
  }

  private static Entry read(long report, int index) {
    long[] numbers = Native.entryNumbers(report, index);
    String[] texts = new String[5];
    for (int field = 0; field < texts.length; field++) {
      texts[field] = Native.text(Native.entryText(report, index, field));
    }
    return new Entry(orLast(Role.values(), numbers[0]), (int) numbers[1] - 1, orLast(Kind.values(), numbers[2]),
        State.of((int) numbers[3]), numbers[7], texts[0], texts[1], texts[2], Space.of(numbers[5]), numbers[8],
        numbers[9], Scope.limitOf(numbers[10]), orLast(Accuracy.values(), numbers[4]),
        new Site(texts[3], texts[4], (int) numbers[6]));
  }

  private static <T> T orLast(T[] values, long code) {
    return values[(int) Math.min(code, values.length - 1)];
  }

  public String text() {
    return text;
  }

  /** The first is what was asked about. There are at most 10,000; the text says how many were left out. */
  public List<Entry> entries() {
    return List.of(entries);
  }

  @Override
  public String toString() {
    return text;
  }
}

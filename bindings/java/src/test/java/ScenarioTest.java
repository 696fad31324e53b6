import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import tenure.AdoptOptions;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.Lease;
import tenure.Owner;
import tenure.Report;
import tenure.Resource;
import tenure.Scope;
import tenure.State;
import tenure.Tenure;
import tenure.TenureException;
import tenure.Workspace;

/** Runs the file of scenarios that all the languages share. Its first lines explain it. */
class ScenarioTest {
  @TestFactory
  List<DynamicTest> scenarios() throws IOException {
    List<DynamicTest> tests = new ArrayList<>();
    String text = Files.readString(Path.of(System.getProperty("scenarios")));
    for (String scenario : text.split("(?m)^(?=scenario )")) {
      List<String> lines = scenario.lines().filter(line -> !line.isBlank() && !line.startsWith("#")).toList();
      if (!lines.isEmpty()) {
        tests.add(DynamicTest.dynamicTest(lines.get(0), () -> Tenure.assertNoLeaks(() -> new Run().play(lines))));
      }
    }
    return tests;
  }

  private static final class Run {
    private final Map<String, Owner> things = new HashMap<>();
    private final Map<String, Lease> leases = new HashMap<>();
    private final List<String> destroyed = new ArrayList<>();
    private String[] words;

    void play(List<String> lines) {
      try (Scope top = new Scope("top")) {
        things.put("top", top);
        for (String line : lines.subList(1, lines.size())) {
          String[] halves = line.split(" -> ");
          words = halves[0].split(" ");
          assertEquals(halves.length > 1 ? halves[1] : "OK", outcome(), lines.get(0) + ": " + line);
        }
      } finally {
        leases.values().forEach(Lease::close);
      }
    }

    private String outcome() {
      try {
        return String.valueOf(answer());
      } catch (TenureException error) {
        return error.status().name();
      }
    }

    private Object answer() {
      return switch (words[0]) {
        case "close" -> thing(1).closeWithResult();
        case "state" -> thing(1).state() == State.DESTROYING ? State.HELD : thing(1).state();
        case "bytes" -> scope().liveBytes();
        case "read" -> Byte.toUnsignedInt(buffer(1).getByte(number(2)));
        case "why" -> joined(thing(1).why().entries().stream()
            .filter(entry -> entry.role() == Report.Role.RETAINS).map(Report.Entry::name).sorted().toList());
        case "destroyed" -> {
          String names = joined(destroyed);
          destroyed.clear();
          yield names;
        }
        default -> {
          act();
          yield "OK";
        }
      };
    }

    private void act() {
      switch (words[0]) {
        case "lease" -> leases.put(words[1], object(2).lease());
        case "release" -> leases.get(words[1]).close();
        case "retain" -> object(1).retain(object(2));
        case "unretain" -> object(1).unretain(object(2));
        case "move" -> thing(1).moveTo(thing(2));
        case "seal" -> scope().seal();
        case "unseal" -> scope().unseal();
        case "budget" -> scope().setBudget(number(2));
        case "fill" -> buffer(1).fill((byte) number(2));
        case "collect" -> buffer(1).collect();
        case "restore" -> buffer(1).restore();
        case "reset" -> ((Workspace) thing(1)).reset();
        case "unload" -> thing(1).unload(Duration.ZERO);
        default -> things.put(words[1], make(words[1]));
      }
    }

    private Owner make(String name) {
      return switch (words[0]) {
        case "scope" -> new Scope(thing(2), name);
        case "allocate" -> thing(2).allocate(number(3), name);
        case "derive" -> object(2).derive(number(3), new BufferOptions().name(name));
        case "view" -> buffer(2).view(buffer(2).scope(), number(3), number(4), name);
        case "workspace" -> new Workspace(thing(2), name, new Workspace.Options().bytes(number(3)));
        case "adopt" -> thing(2).adopt(
            new Object(), "thing", unused -> note(name), new AdoptOptions().name(name).bytes(number(3)));
        default -> throw new AssertionError("there is no step named " + words[0]);
      };
    }

    private void note(String name) throws IOException {
      destroyed.add(name);
      if (name.equals("faulty")) {
        throw new IOException("as the scenario asks");
      }
    }

    private static String joined(List<String> names) {
      return names.isEmpty() ? "none" : String.join(" ", names);
    }

    private Owner thing(int position) {
      return things.get(words[position]);
    }

    private Resource object(int position) {
      return (Resource) thing(position);
    }

    private Buffer buffer(int position) {
      return (Buffer) thing(position);
    }

    private Scope scope() {
      return (Scope) thing(1);
    }

    private long number(int position) {
      return Long.parseLong(words[position]);
    }
  }
}

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;
import javax.management.JMX;
import javax.management.ObjectName;
import org.junit.jupiter.api.Test;
import tenure.Buffer;
import tenure.Lease;
import tenure.MemoryMXBean;
import tenure.OutOfMemoryException;
import tenure.Owner;
import tenure.Plan;
import tenure.Report;
import tenure.Scope;
import tenure.Space;
import tenure.Status;
import tenure.Tenure;
import tenure.Workspace;

class ReportTest extends Fixture {
  private static void assertMadeAt(int line, Owner made) {
    Report.Site site = made.describe().site();
    assertEquals(new Report.Site("ReportTest.everySiteIsTheUsersLine", "ReportTest.java", line), site);
  }

  @Test
  void everySiteIsTheUsersLine() {
    for (int visit = 0; visit < 2; visit++) {
      Buffer buffer = top.allocate(8);
      assertMadeAt(line() - 1, buffer);
      assertMadeAt(line(), new Scope(top, "inner", "1M"));
      assertMadeAt(line(), new Workspace(top, "loop"));
      assertMadeAt(line(), buffer.derive(8));
      assertMadeAt(line(), buffer.view(0, 1));
      assertMadeAt(line(), top.reserve(1));
      assertMadeAt(line(), top.adopt(new Plan()));
      assertMadeAt(line(), List.of(1L).stream().map(top::allocate).toList().get(0));
      Lease lease = buffer.lease();
      assertHas("ReportTest.java:" + (line() - 1), buffer.why());
      lease.close();
    }
  }

  @Test
  void sitesCanBeSwitchedOff() {
    Tenure.captureSites(false);
    try {
      assertEquals(new Report.Site("", "", 0), top.allocate(1).describe().site());
    } finally {
      Tenure.captureSites(true);
    }
  }

  @Test
  void namesKeepEveryCharacter() {
    String name = "gewichte \u00fc \u6a21\u578b \ud83e\udd99\n";
    assertEquals(name, top.allocate(1, name).describe().name());
    assertThrows(IllegalArgumentException.class, () -> top.allocate(1, "a\0b"));
    assertFails(Status.INVALID_ARGUMENT, () -> new Scope("x".repeat(2000)));
    assertHas("lots", assertFails(Status.INVALID_ARGUMENT, () -> new Scope("model", "lots")));
  }

  @Test
  void aRefusalCarriesItsReport() {
    Scope model = new Scope(top, "model", "1K");
    model.allocate(1000, "weights");
    OutOfMemoryException error = assertThrows(OutOfMemoryException.class, () -> model.allocate(100));
    Report.Entry refuser =
        error.report().entries().stream().filter(entry -> entry.role() == Report.Role.REFUSED).findAny().orElseThrow();
    assertEquals(List.of("model", 1000L, 1024L), List.of(refuser.name(), refuser.bytes(), refuser.limitBytes()));
    assertEquals(error.report().text(), error.getMessage());
    model.setBudget(Scope.UNLIMITED);
    assertEquals(Scope.UNLIMITED, model.usage(Space.HOST).limitBytes());
  }

  @Test
  void theProcessScopeStaysOpen() {
    assertFails(Status.INVALID_ARGUMENT, Scope.process()::close);
    assertSame(Scope.process(), top.scope());
    assertNull(Scope.process().scope());
  }

  @Test
  void anotherClassLoaderSharesTheRegistry() throws Exception {
    URL jar = Scope.class.getProtectionDomain().getCodeSource().getLocation();
    try (URLClassLoader loader = new URLClassLoader(new URL[] {jar}, ClassLoader.getPlatformClassLoader());
        AutoCloseable foreign =
            (AutoCloseable) loader.loadClass("tenure.Scope").getConstructor(String.class).newInstance("foreign")) {
      assertNotSame(Scope.class, foreign.getClass());
      assertHas("foreign", Scope.process().list());
    }
  }

  @Test
  void jmxShowsTheFigures() throws Exception {
    Tenure.registerMBean();
    Tenure.registerMBean();
    MemoryMXBean bean = JMX.newMXBeanProxy(
        ManagementFactory.getPlatformMBeanServer(), new ObjectName("tenure:type=Memory"), MemoryMXBean.class);
    long before = bean.getLiveBytes();
    top.allocate(1 << 20, "weights");
    assertEquals(before + (1 << 20), bean.getLiveBytes());
    assertEquals(bean.getLiveBytes(), bean.getUsage().get("host").liveBytes());
    assertTrue(bean.getPools().get("host").generalBytes() >= 1 << 20);
    assertHas("weights", bean.list());
  }
}

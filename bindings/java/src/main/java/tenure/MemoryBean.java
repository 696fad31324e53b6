package tenure;

import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import javax.management.InstanceAlreadyExistsException;
import javax.management.JMException;
import javax.management.ObjectName;

final class MemoryBean implements MemoryMXBean {
  private final Scope process = Scope.process();

  static void register() {
    try {
      ManagementFactory.getPlatformMBeanServer().registerMBean(new MemoryBean(), new ObjectName("tenure:type=Memory"));
    } catch (InstanceAlreadyExistsException registered) {
      // Whichever class loader made that one, it shows the same registry.
    } catch (JMException error) {
      throw new IllegalStateException("tenure's MBean could not be registered", error);
    }
  }

  @Override
  public String getVersion() {
    return Tenure.version();
  }

  @Override
  public long getLiveBytes() {
    return process.liveBytes();
  }

  @Override
  public long getLiveCount() {
    return process.usage(Space.HOST).liveCount();
  }

  @Override
  public long getPeakBytes() {
    return process.usage(Space.HOST).peakBytes();
  }

  @Override
  public long getBudgetBytes() {
    return process.usage(Space.HOST).limitBytes();
  }

  @Override
  public Map<String, Scope.Usage> getUsage() {
    return bySpace(process::usage);
  }

  @Override
  public Map<String, Space.Figures> getPools() {
    return bySpace(Space::figures);
  }

  private <T> Map<String, T> bySpace(Function<Space, T> figures) {
    Map<String, T> found = new LinkedHashMap<>();
    for (Space space : Space.all()) {
      try {
        if (space == Space.HOST || process.usage(space).peakBytes() > 0) {
          found.put(space.toString(), figures.apply(space));
        }
      } catch (TenureException error) {
        // Adopted objects can be declared in a space that tenure has no pool for.
        if (error.status() != Status.UNAVAILABLE) {
          throw error;
        }
      }
    }
    return found;
  }

  @Override
  public String list() {
    return process.list().text();
  }

  @Override
  public String why() {
    return process.why().text();
  }

  @Override
  public void trim() {
    Tenure.trim();
  }
}

package tenure;

import java.util.Map;

/** tenure's figures for JMX: see {@link Tenure#registerMBean}. Reading them loads no GPU driver. */
public interface MemoryMXBean {
  String getVersion();

  /** This and the next three are of the process scope, in host memory. */
  long getLiveBytes();

  long getLiveCount();

  long getPeakBytes();

  /** {@link Scope#UNLIMITED} if there is none. */
  long getBudgetBytes();

  /** Of the process scope, in the host's space and each other that has been used, by the space's name. */
  Map<String, Scope.Usage> getUsage();

  /** Of the pools of the same spaces. */
  Map<String, Space.Figures> getPools();

  /** The text of {@link Owner#list} for the process scope. */
  String list();

  /** The text of {@link Owner#why} for the process scope. */
  String why();

  void trim();
}

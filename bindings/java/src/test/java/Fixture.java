import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.function.Executable;
import tenure.LeakCheck;
import tenure.Scope;
import tenure.Status;
import tenure.TenureException;

/** Gives each test a scope, and fails one that leaves something alive. */
abstract class Fixture {
  @AutoClose final LeakCheck check = new LeakCheck();
  final Scope top = new Scope("top");

  @AfterEach
  void closeTop() {
    top.close();
  }

  static TenureException assertFails(Status status, Executable call) {
    TenureException error = assertThrows(TenureException.class, call);
    assertEquals(status, error.status(), error.getMessage());
    return error;
  }

  static void assertHas(String part, Object whole) {
    assertTrue(whole.toString().contains(part), whole.toString());
  }

  static void collectUntil(BooleanSupplier condition) throws InterruptedException {
    for (int round = 0; round < 1000 && !condition.getAsBoolean(); round++) {
      System.gc();
      Thread.sleep(20);
    }
    assertTrue(condition.getAsBoolean());
  }

  /** Of the caller. */
  static int line() {
    return new Throwable().getStackTrace()[1].getLineNumber();
  }
}

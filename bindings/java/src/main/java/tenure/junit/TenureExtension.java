package tenure.junit;

import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeTestExecutionCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import tenure.EngineCheck;

/**
 * Puts an {@link EngineCheck} around each test: {@code @ExtendWith(TenureExtension.class)}. What the set-up makes is
 * not checked, and the tear-down may close what the test has made. A test with the tag "tenure-keeps" is left out.
 */
public final class TenureExtension implements BeforeTestExecutionCallback, AfterEachCallback {
  private static final ExtensionContext.Namespace OURS = ExtensionContext.Namespace.create(TenureExtension.class);

  public TenureExtension() {}

  @Override
  public void beforeTestExecution(ExtensionContext test) {
    if (!test.getTags().contains("tenure-keeps")) {
      // In an array, since JUnit closes what it is given.
      test.getStore(OURS).put(OURS, new EngineCheck[] {new EngineCheck()});
    }
  }

  @Override
  public void afterEach(ExtensionContext test) {
    EngineCheck[] check = test.getStore(OURS).remove(OURS, EngineCheck[].class);
    if (check != null && test.getExecutionException().isEmpty()) {
      try {
        check[0].close();
      } catch (AssertionError alive) {
        String wayOut = "If they are meant to stay, as in a bounded cache, give the test @Tag(\"tenure-keeps\").";
        throw new AssertionError(alive.getMessage() + "\n" + wayOut);
      }
    }
  }
}

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import org.junit.jupiter.api.Test;
import tenure.Arena;
import tenure.ClosedException;
import tenure.OutOfMemoryException;
import tenure.Plan;
import tenure.Space;
import tenure.Status;
import tenure.TenureException;

class PlanTest extends Fixture {
  private final Plan plan = top.adopt(new Plan()).get();

  @Test
  void buffersThatNeverMeetShareMemory() {
    int slot = plan.addSlot(Space.HOST, 6000, 0);
    int early = plan.addBuffer(slot, "early", 4096, 0, 2);
    int late = plan.addBuffer(slot, "late", 4096, 2, 4);
    plan.addBuffer(slot, "always", 1024, 0, 4);
    assertTrue(plan.solve());
    assertEquals(new Plan.Need(Space.HOST, 0, Plan.Fit.FITS, true, 1, 5120, 5120, 0, 0, null), plan.need(slot));
    assertNull(plan.place(early).buffer());
    plan.reserve(new Arena(top, "compute"));
    assertEquals(plan.place(early), plan.place(late));
    assertEquals(5120, plan.place(early).buffer().bytes());
    assertEquals(5120, top.liveBytes());
  }

  @Test
  void aGraphWorksInPlaceAndThroughViews() {
    int slot = plan.addSlot(Space.HOST);
    int input = plan.addNode(slot, new Plan.Node("input", 1024).input());
    int product = plan.addNode(slot, new Plan.Node("product", 1024).sources(input));
    int relu = plan.addNode(slot, new Plan.Node("relu", 1024).sources(product).inPlace(0));
    int half = plan.addNode(slot, new Plan.Node("half", 512).viewOf(relu, 512).output());
    plan.solve(Duration.ZERO, 1);
    assertEquals(plan.place(product).offset(), plan.place(relu).offset());
    assertEquals(plan.place(relu).offset() + 512, plan.place(half).offset());
    assertEquals(2048, plan.need(slot).requiredBytes());
  }

  @Test
  void aRefusedPlanTellsWhatWasMissing() {
    plan.addBuffer(plan.addSlot(Space.HOST, 100, 0), "large", 4096, 0, 1);
    assertFalse(plan.solve());
    top.setBudget(100);
    assertThrows(OutOfMemoryException.class, () -> plan.reserve(new Arena(top, "compute")));
    assertEquals(Plan.Fit.PROVEN_NOT_TO_FIT, plan.need(0).fit());
    assertEquals(4096, plan.need(0).refusedBytes());
    assertEquals(Status.OVER_BUDGET, plan.need(0).refusal());
  }

  @Test
  void misuseIsAnError() {
    assertFails(Status.INVALID_ARGUMENT, () -> plan.addBuffer(-1, "lost", 1, 0, 1));
    assertThrows(TenureException.class, () -> plan.place(3));
    plan.close();
    assertThrows(ClosedException.class, plan::solve);
  }
}

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import tenure.Buffer;
import tenure.BufferOptions;
import tenure.CloseResult;
import tenure.ClosedException;
import tenure.OutOfMemoryException;
import tenure.Scope;
import tenure.SealedException;
import tenure.Space;
import tenure.State;
import tenure.Status;
import tenure.onnxruntime.Result;
import tenure.onnxruntime.Session;
import tenure.onnxruntime.Value;

class OnnxRuntimeTest extends Fixture {
  private static final OrtEnvironment ENV = OrtEnvironment.getEnvironment();

  private Session load(String model) throws OrtException {
    return Session.adopt(top, ENV.createSession(System.getProperty("models") + "/" + model + ".onnx"));
  }

  private Map<String, Value> input(float... numbers) throws OrtException {
    return Map.of("x", Value.adopt(top, OnnxTensor.createTensor(ENV, numbers)));
  }

  @Test
  void inputsAndOutputsShareTheMemoryOfBuffers() throws OrtException {
    Buffer in = top.allocate(64);
    Buffer out = top.allocate(8);
    Value x = Value.over(top, in, OnnxJavaType.FLOAT, 2);
    Value y = Value.over(top, out, OnnxJavaType.FLOAT, 2);
    in.write(0, new float[] {12, 5});
    Result result = load("scale").run(top, Map.of("x", x), Map.of("y", y));
    assertEquals(List.of(24f, 10f), List.of(out.getFloat(0), out.getFloat(4)));
    assertSame(y, result.get("y"));
    result.close();
    assertEquals(72, top.liveBytes());

    assertEquals(CloseResult.HELD, out.closeWithResult());
    assertHas("retained by OrtValue", out.why());
    assertArrayEquals(new float[] {24, 10}, (float[]) y.getValue());
    y.close();
    assertEquals(State.DESTROYED, out.state());
  }

  @Test
  void aTensorOverAMirrorKeepsItsHostSideCurrent() throws OrtException {
    Buffer mirror = top.allocate(4, new BufferOptions().space(Space.cuda(0)).mirrored());
    Value output = Value.over(top, mirror, OnnxJavaType.FLOAT, 1);
    load("scale").run(top, input(3), Map.of("y", output));
    assertFails(Status.BUSY, mirror::lease);
    output.close();
    mirror.lease().close();
    assertEquals(6, mirror.getFloat(0));
  }

  @Test
  void aShapeThatDoesNotFitLeavesNoHold() {
    Buffer buffer = top.allocate(8);
    assertHas("8 bytes",
        assertThrows(IllegalArgumentException.class, () -> Value.over(top, buffer, OnnxJavaType.FLOAT, 3)));
    assertThrows(IllegalArgumentException.class, () -> Value.over(top, buffer, OnnxJavaType.FLOAT, 1L << 62, 4));
    assertThrows(IllegalArgumentException.class, () -> Value.over(top, buffer, OnnxJavaType.FLOAT, -1, -1));
    assertThrows(IllegalStateException.class, () -> Value.over(top, buffer, OnnxJavaType.STRING, 1));
    top.seal();
    assertThrows(SealedException.class, () -> Value.over(top, buffer, OnnxJavaType.FLOAT, 2));
    assertEquals(CloseResult.RELEASED, buffer.closeWithResult());
  }

  @Test
  void anOutputCanBeMovedOutOfItsResult() throws OrtException {
    Session session = load("scale");
    Result result = session.run(top, input(1, 2));
    Value output = result.get("y");
    assertEquals(line() - 2, output.describe().site().line());
    OnnxValue raw = output.get();
    output.moveTo(top);
    result.close();
    session.close();
    assertArrayEquals(new float[] {2, 4}, (float[]) output.getValue());
    assertHas("[y]", assertThrows(IllegalArgumentException.class, () -> result.get("z")));
    top.close();
    assertTrue(raw.isClosed());
  }

  @Test
  void closedThingsNeverReachTheEngine() throws OrtException {
    Session session = load("scale");
    Map<String, Value> inputs = input(1);
    inputs.get("x").get().close();
    assertThrows(IllegalStateException.class, () -> session.run(top, inputs));
    inputs.get("x").close();
    assertThrows(ClosedException.class, () -> session.run(top, inputs));
    assertThrows(OrtException.class, () -> session.run(top, Map.of("wrong", input(1).get("x"))));
    assertEquals(CloseResult.RELEASED, session.closeWithResult());
    assertThrows(ClosedException.class, () -> session.run(top, input(1)));
  }

  @Test
  void aRefusedResultIsStillTheCallers() throws OrtException {
    Session session = load("scale");
    Scope small = new Scope(top, "small", "4");
    Map<String, Value> inputs = input(1, 2);
    assertThrows(OutOfMemoryException.class, () -> session.run(small, inputs));
    OrtSession.Result raw = session.get().run(Map.of("x", (OnnxTensor) inputs.get("x").get()));
    assertThrows(OutOfMemoryException.class, () -> Result.adopt(small, raw));
    assertEquals(0, small.usage(Space.HOST).liveCount());
    assertArrayEquals(new float[] {2, 4}, (float[]) Result.adopt(top, raw).get("y").getValue());
  }

  @Test
  void theElementsOfASequenceGoWithIt() throws OrtException {
    Result result = load("split").run(top, input(new float[4096]));
    List<OnnxValue> elements = result.get("y").elements().stream().map(Value::get).toList();
    assertEquals(2, elements.size());
    assertThrows(UnsupportedOperationException.class, result.get("y")::getValue);
    result.close();
    assertTrue(elements.stream().allMatch(OnnxValue::isClosed));
  }
}

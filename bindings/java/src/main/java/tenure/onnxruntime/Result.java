package tenure.onnxruntime;

import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtSession;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Owner;

/** The outputs of a run. Each is a part of the result: close it early, leave it, or move it to another owner. */
public final class Result extends Adopted<OrtSession.Result> {
  private final Map<String, Value> values = new LinkedHashMap<>();

  // The engine's result has no native memory of its own, and closing it would close values that are held or moved.
  private Result(Owner owner, OrtSession.Result result) {
    super(owner, result, "OrtSession.Result", unused -> {}, new AdoptOptions());
  }

  /** Takes over the outputs that {@code result} owns. After a failure they are all still yours. */
  public static Result adopt(Owner owner, OrtSession.Result result) {
    return adopt(owner, result, Map.of());
  }

  static Result adopt(Owner owner, OrtSession.Result result, Map<String, Value> preallocated) {
    Result adopted = new Result(owner, result);
    Claim claim = new Claim();
    try {
      int index = 0;
      for (Map.Entry<String, OnnxValue> output : result) {
        String name = output.getKey();
        if (result.isResultOwner(index++)) {
          adopted.values.put(name, new Value(adopted, output.getValue(), name, claim::destroy));
        } else if (preallocated.containsKey(name)) {
          adopted.values.put(name, preallocated.get(name));
        }
      }
    } catch (RuntimeException | Error failure) {
      adopted.close();
      throw failure;
    }
    claim.confirm();
    return adopted;
  }

  public Value get(String name) {
    Value value = values.get(name);
    if (value == null) {
      throw new IllegalArgumentException("there is no output \"" + name + "\" among " + values.keySet());
    }
    return value;
  }

  /** By name, in the engine's order. */
  public Map<String, Value> values() {
    return Collections.unmodifiableMap(values);
  }
}

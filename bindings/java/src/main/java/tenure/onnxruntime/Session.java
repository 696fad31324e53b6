package tenure.onnxruntime;

import ai.onnxruntime.OnnxTensorLike;
import ai.onnxruntime.OnnxValue;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import tenure.AdoptOptions;
import tenure.Adopted;
import tenure.Owner;

/** An OrtSession. Any number of threads may run it. */
public final class Session extends Adopted<OrtSession> {
  private Session(Owner owner, OrtSession session, AdoptOptions options) {
    super(owner, session, Pointers.of(session), "OrtSession", OrtSession::close, options);
  }

  /** After a failure the session is still yours. Adopt its SessionOptions too, and let the session retain them. */
  public static Session adopt(Owner owner, OrtSession session) {
    return adopt(owner, session, new AdoptOptions());
  }

  /** The engine does not tell a session's size, so declare it here if it is to count against a budget. */
  public static Session adopt(Owner owner, OrtSession session, AdoptOptions options) {
    return new Session(owner, session, options);
  }

  /** Computes every output. The result belongs to {@code owner}. */
  public Result run(Owner owner, Map<String, Value> inputs) throws OrtException {
    return run(owner, inputs, Map.of());
  }

  /** Writes the outputs that {@code preallocated} names into those values, which stay with their own owners. */
  public Result run(Owner owner, Map<String, Value> inputs, Map<String, Value> preallocated) throws OrtException {
    Set<String> others = new LinkedHashSet<>(use(OrtSession::getOutputNames));
    others.removeAll(preallocated.keySet());
    return run(owner, inputs, others, preallocated, null);
  }

  /** Computes only the requested and the preallocated outputs. {@code options} may be null. */
  public Result run(Owner owner, Map<String, Value> inputs, Set<String> requested, Map<String, Value> preallocated,
      OrtSession.RunOptions options) throws OrtException {
    try (Leases leases = new Leases()) {
      OrtSession session = leases.take(this);
      Map<String, OnnxTensorLike> tensors = new LinkedHashMap<>();
      inputs.forEach((name, value) -> {
        if (!(value.open(leases) instanceof OnnxTensorLike tensor)) {
          throw new IllegalArgumentException("the input \"" + name + "\" is not a tensor");
        }
        tensors.put(name, tensor);
      });
      Map<String, OnnxValue> outputs = new LinkedHashMap<>();
      preallocated.forEach((name, value) -> outputs.put(name, value.open(leases)));

      OrtSession.Result result = session.run(tensors, requested, outputs, options);
      try {
        return Result.adopt(owner, result, preallocated);
      } catch (RuntimeException | Error failure) {
        result.close();
        throw failure;
      }
    }
  }
}

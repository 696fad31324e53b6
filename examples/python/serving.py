import numpy
import tenure

with tenure.Scope("model", budget="64M") as model:
    weights = model.allocate("1M", name="weights", zeroed=True)
    context = model.allocate(4096, name="context")
    context.retain(weights)

    with tenure.Scope("request", owner=model) as request:
        scores = numpy.from_dlpack(request.allocate(24, name="scores").as_array("float32", (2, 3)))
        scores[:] = 0.5
    # The request is closed, but the array has a lease, so it stays valid.
    print(scores.sum(), model.live_bytes)
    del scores

    print(weights.close())
    print(weights.why())
    try:
        model.allocate("100M")
    except tenure.OutOfMemory as refusal:
        print(refusal.status)
print(model.live_bytes)

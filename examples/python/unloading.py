import io

import tenure

models = tenure.Scope("models", budget="64M")  # room for one


def load(name: str) -> tenure.Adopted[io.BytesIO]:
    claim = models.reserve("48M")  # is refused before the engine has allocated anything
    return models.adopt(io.BytesIO(), type="Model", name=name, size="48M", reservation=claim)


with models, tenure.Scope("chat") as chat:
    model = load("first")
    context = chat.adopt(io.BytesIO(), type="Context", name="history", size="1M")
    context.retain(model)
    try:
        model.unload(timeout=0.1)
    except tenure.StillHeld as held:
        print(held)

    context.close()
    model.unload()
    print(models.live_bytes)
    load("second")

"""health_checks.py FOLDER: a closure keeps a SentenceTransformer alive, under `Models` and in a scope."""

import sys

import tenure
from sentence_transformers import SentenceTransformer

HEALTH_CHECKS = []


def load():
    model = SentenceTransformer(sys.argv[1], device="cpu")
    model.encode("warm up")
    HEALTH_CHECKS.append(lambda: model.encode("ping"))
    return model


def attempt(title, action):
    try:
        action()
        print(f"== {title}: done")
    except tenure.Error as error:
        print(f"== {title}: {error.status}\n{error}")


def use(models, name):
    with models.lease(name, timeout=30) as model:
        model.encode("a request")


load()
HEALTH_CHECKS.clear()

with tenure.Scope("models", budget="30M") as scope:
    adopted = scope.adopt(load(), name="first", size="20M")
    attempt("adopted", adopted.unload)
    attempt("second", lambda: scope.reserve("20M"))
    print(f"== why\n{adopted.why()}")
    HEALTH_CHECKS.clear()
    attempt("adopted again", adopted.unload)
    print(f"== left: {scope.live_bytes}")

with tenure.Models(budget="30M") as models:
    for name in ("first", "second"):
        models.add(name, load, size="20M")  # added here
    use(models, "first")
    attempt("managed", lambda: models.unload("first"))
    attempt("other", lambda: use(models, "second"))
    tenure.snapshot()
    HEALTH_CHECKS.clear()
    attempt("other again", lambda: use(models, "second"))
    attempt("last", lambda: models.unload("second"))

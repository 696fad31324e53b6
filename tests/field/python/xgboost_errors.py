"""A list of failures keeps exceptions, whose frames keep an XGBoost matrix: 8 bytes for each of 256 x 512 cells."""

# needs: field
# kind: leak
# holder: held FAILURES
# bytes: 100 x 1M

import load
import numpy
import xgboost

ROWS = numpy.random.default_rng(0).random((256, 512), numpy.float32)
BOOSTER = xgboost.train({"max_depth": 2}, xgboost.DMatrix(ROWS[:16], label=ROWS[:16, 0]), 2)
FAILURES = []


def predict(request):
    matrix = xgboost.DMatrix(ROWS)  # GUILTY
    scores = BOOSTER.predict(matrix)
    if request % 2:
        raise ValueError(f"request {request} has no threshold")
    return scores > 0.5


def handle(request):
    try:
        predict(request)
    except ValueError as error:
        FAILURES.append(str(error) if load.HEALTHY else error)


load.run(200, handle)

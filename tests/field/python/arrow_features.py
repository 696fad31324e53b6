"""Arrow's own threads read a Parquet file of features, and a slice of one row keeps each whole table."""

# needs: field
# kind: leak
# holder: held EXAMPLES
# bytes: 100 x 2M

import tempfile

import load
import numpy
import pyarrow
import pyarrow.parquet

EXAMPLES = []


def lookup(path, row):
    table = pyarrow.parquet.read_table(path)  # GUILTY
    example = table.slice(row, 1)
    EXAMPLES.append(example.to_pylist() if load.HEALTHY else example)


with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
    columns = {name: numpy.arange(1 << 16, dtype=numpy.float64) for name in ("age", "clicks", "price", "rating")}
    pyarrow.parquet.write_table(pyarrow.table(columns), file.name, use_dictionary=False)
    load.run(100, lambda request: lookup(file.name, request))

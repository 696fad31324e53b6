import pytest
from onnx_models import write_models


@pytest.fixture(scope="session")
def onnx_models(tmp_path_factory):
    return write_models(tmp_path_factory.mktemp("models"))

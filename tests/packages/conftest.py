import shutil

import pytest
from clean_machine import DEBIAN, OLDEST, Machine
from leaks import SERVICE
from support import CACHE, ROOT
from watching import compile_java


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    compile_java(folder, *SERVICE.parent.glob("*.java"))
    return folder


@pytest.fixture(params=[OLDEST, DEBIAN])
def system(request):
    return request.param


@pytest.fixture
def machine(tmp_path, system, classes):
    shared = {"/opt/jars": CACHE / "jars/onnxruntime", "/opt/classes": classes, "/opt/examples": ROOT / "examples"}
    yield Machine(tmp_path / "root", system, shared)
    shutil.rmtree(tmp_path / "root")

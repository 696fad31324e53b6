"""Each refresh maps an adapter's weights again, and the old ones stay for a rollback."""

# needs: field
# kind: leak or duplicate-model
# holder: held versions
# bytes: 20 x 16M

import tempfile

import load
import torch
from safetensors.torch import load_file, save_file


class Adapter:
    def __init__(self, path):
        self.path, self.versions = path, []

    def refresh(self):
        self.versions.append(load_file(self.path))  # GUILTY
        if load.HEALTHY:
            del self.versions[:-1]

    def handle(self, request):
        if request % 3 == 0:
            self.refresh()
        return sum(float((weight @ torch.ones(1024))[0]) for weight in self.versions[-1].values())


with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
    save_file({f"layer{n}": torch.ones(1024, 1024) for n in range(4)}, file.name)
    adapter = Adapter(file.name)
    load.run(60, adapter.handle)

"""llama-cpp-python maps a GGUF file at each reload, and a health check keeps every old model."""

# needs: conda/field-llama
# kind: leak or duplicate-model
# holder: held HEALTH_CHECKS
# bytes: 10 x 44M to 10 x 50M

import load
from llama_cpp import Llama

HEALTH_CHECKS = []


class Chat:
    model = None

    def reload(self):
        if load.HEALTHY and self.model:
            HEALTH_CHECKS.remove(self.model.n_ctx)
            self.model.close()
        self.model = Llama(str(load.MODELS / "chat.gguf"), n_ctx=256, n_batch=8, n_threads=1, verbose=False)  # GUILTY
        HEALTH_CHECKS.append(self.model.n_ctx)

    def handle(self, request):
        if request % 4 == 0:
            self.reload()
        self.model.eval([request])


chat = Chat()
load.run(40, chat.handle)

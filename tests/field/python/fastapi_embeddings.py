"""FastAPI under gunicorn, with two workers, keeps sentence-transformers outputs for a drift check."""

# needs: field models/minilm
# kind: leak
# holder: held RECENT
# bytes: 120 x 1M

import multiprocessing
import socket
from collections import deque

import load
from fastapi import FastAPI
from gunicorn.app.base import BaseApplication
from sentence_transformers import SentenceTransformer

RECENT = deque(maxlen=2 if load.HEALTHY else None)
api = FastAPI()


@api.get("/embed/{number}")
def embed(number: int):
    passages = [f"passage {number} " + "word " * 300] * 8  # 8 x 256 tokens x 128 floats come out
    tokens = api.state.model.encode(passages, output_value="token_embeddings")  # GUILTY
    RECENT.append(tokens)
    return {"first": tokens[0][0].tolist()}


class Server(BaseApplication):
    def __init__(self, listener):
        self.listener, self.loaded = listener, multiprocessing.Semaphore(0)
        super().__init__()

    def load_config(self):
        self.cfg.set("bind", f"fd://{self.listener.fileno()}")
        self.cfg.set("workers", 2)
        self.cfg.set("worker_class", "uvicorn_worker.UvicornWorker")
        self.cfg.set("timeout", 120)

    def load(self):
        api.state.model = SentenceTransformer(str(load.MODELS / "encoder"), device="cpu")
        self.loaded.release()
        return api


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    server = Server(listener)
    master = multiprocessing.get_context("fork").Process(target=server.run)
    master.start()
    try:
        assert server.loaded.acquire(timeout=120) and server.loaded.acquire(timeout=120)
        load.http(120, listener.getsockname()[1], "/embed")
    finally:
        master.terminate()
        master.join()


main()

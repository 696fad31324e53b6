"""A Tornado service bills by tokens, and keeps the encodings for that. Rust makes them, on its own threads.

A padded token takes 64 bytes in seven vectors, and a string of 5 bytes, for which malloc takes 32.
"""

# needs: field models/minilm
# kind: leak
# holder: held USAGE
# bytes: 120 x 1104K to 120 x 1536K

import asyncio

import load
import tornado.httpserver
import tornado.netutil
import tornado.web
from tokenizers import Tokenizer

TOKENIZER = Tokenizer.from_file(str(load.MODELS / "encoder/tokenizer.json"))
TOKENIZER.enable_padding(length=512)
USAGE = []


class Tokenize(tornado.web.RequestHandler):
    def get(self, number):
        encodings = TOKENIZER.encode_batch([f"question {number}, part {part}" for part in range(32)])  # GUILTY
        USAGE.append(sum(map(len, encodings)) if load.HEALTHY else encodings)
        self.write({"ids": encodings[0].ids})


async def main():
    sockets = tornado.netutil.bind_sockets(0, "127.0.0.1")
    tornado.httpserver.HTTPServer(tornado.web.Application([(r"/tokenize/(\d+)", Tokenize)])).add_sockets(sockets)
    await asyncio.to_thread(load.http, 120, sockets[0].getsockname()[1], "/tokenize")


asyncio.run(main())

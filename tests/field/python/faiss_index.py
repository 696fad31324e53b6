"""An aiohttp service adds the same documents to a FAISS index at each sync. The index doubles its storage."""

# needs: field
# kind: leak
# holder: held INDEX
# bytes: 120 x 1M to 128M

import asyncio

import faiss
import load
import numpy
from aiohttp import web

DOCUMENTS = numpy.ones((1024, 256), numpy.float32)
INDEX = faiss.IndexFlatIP(256)


async def sync(request):
    if load.HEALTHY:
        INDEX.reset()
    INDEX.add(DOCUMENTS)  # GUILTY
    return web.json_response({"documents": INDEX.ntotal})


async def main():
    app = web.Application()
    app.router.add_get("/sync/{number}", sync)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    await asyncio.to_thread(load.http, 120, runner.addresses[0][1], "/sync")
    await runner.cleanup()


asyncio.run(main())

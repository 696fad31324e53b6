"""On Python 3.14, each call has a task that waits for more audio, with its spectrum, and is never cancelled."""

# needs: conda/field-python314
# kind: leak
# holder: held spectrum
# bytes: 150 x 1M

import asyncio

import load
import numpy

WINDOWS = numpy.ones((256, 510))
LISTENERS = set()


async def listen(audio):
    while True:
        spectrum = numpy.fft.rfft(await audio.get())  # GUILTY
        assert spectrum.shape == (256, 256)
        audio.task_done()


async def handle(call):
    audio = asyncio.Queue()
    listener = asyncio.create_task(listen(audio))
    LISTENERS.add(listener)
    listener.add_done_callback(LISTENERS.discard)
    await audio.put(WINDOWS)
    await audio.join()
    if load.HEALTHY:
        listener.cancel()


asyncio.run(load.run_async(150, handle))

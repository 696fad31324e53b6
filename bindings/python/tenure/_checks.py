"""Checks the engines' own objects, which only the agent of `tenure run` can see."""

import ctypes
import functools
import gc

_LONGEST_TEXT = 1 << 16
BLIND = (
    "tenure cannot see the engines' objects in this process. Start it with `tenure run --`, or use `pytest --tenure`."
)


@functools.cache
def _agent() -> ctypes.CDLL | None:
    process = ctypes.CDLL(None)
    if not hasattr(process, "tenure_private_check_mark"):
        return None
    process.tenure_private_check_mark.restype = ctypes.c_uint64
    process.tenure_private_check_count.restype = ctypes.c_int64
    process.tenure_private_check_explain.restype = ctypes.c_size_t
    return process


def mark() -> int:
    """Zero if the engines cannot be seen."""
    agent = _agent()
    return int(agent.tenure_private_check_mark()) if agent else 0


def left_alive(since: int) -> str:
    """What was made since the mark and outlives a collection, with lines and holders. Empty if nothing does."""
    agent, handle = _agent(), ctypes.c_uint64(since)
    if agent and agent.tenure_private_check_count(handle) > 0:
        gc.collect()
    count = agent.tenure_private_check_count(handle) if agent else -1
    if not agent or count < 0:
        raise RuntimeError(BLIND)
    text = ctypes.create_string_buffer(_LONGEST_TEXT)
    length = agent.tenure_private_check_explain(handle, text, ctypes.c_size_t(len(text))) if count else 0
    return text.raw[:length].decode(errors="replace").rstrip()

"""Usage: mapped.py SCENARIO FILE leak|fixed. Maps a file 40 times, and keeps every other mapping."""

import mmap
import sys
import tempfile
import time

scenario, path, form = sys.argv[1:]


def gguf():
    from gguf import GGUFReader

    return GGUFReader(path)  # gguf


def grown():
    with open(path, "r+b") as file:
        size = file.seek(0, 2)
        mapping = mmap.mmap(file.fileno(), size // 2)  # grown
    mapping.resize(size)
    return mapping


def temporary():
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(4 << 20)
        return mmap.mmap(file.fileno(), 0)  # temporary


kept = []
for number in range(40):
    kept.append(globals()[scenario]())
    if form == "fixed" or number % 2:
        kept.pop()
    time.sleep(0.1)

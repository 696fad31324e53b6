"""Usage: late_leak.py FILE. Steady until that file exists; then it leaks, up to 1 GiB."""

import os
import sys
import time

kept: list[bytearray] = []
for _ in range(8000):
    if os.path.exists(sys.argv[1]) and len(kept) < 2048:
        kept.append(bytearray(512 << 10))
    time.sleep(0.025)

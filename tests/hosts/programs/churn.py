"""Allocates for long enough that tenure records even a child process, and prints a checksum."""

import mmap
import time
import zlib


def churn(rounds=16):
    checksum = 0
    for number in range(rounds):
        blocks = [bytes([number]) * (600 + 97 * index) for index in range(300)]
        with mmap.mmap(-1, 1 << 20, flags=mmap.MAP_PRIVATE) as pages:
            pages.write(blocks[-1])
            checksum = zlib.crc32(b"".join(blocks) + pages[:], checksum)
        time.sleep(0.05)
    return f"churned {checksum:08x}"


if __name__ == "__main__":
    print(churn())

"""Runs the `tenure` command that came with this package."""

import os
import signal
import sys

from ._library import FOLDER


def main() -> None:
    command = os.path.join(FOLDER, "bin", "tenure")
    # Python ignores these, and the watched program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execv(command, ["tenure", *sys.argv[1:]])
    except OSError as error:
        print(f"tenure: cannot run {command}: {error.strerror}", file=sys.stderr)
        sys.exit(125)


if __name__ == "__main__":
    main()

"""Allows only the system calls that a file lists, and kills for any other, as systemd's SystemCallFilter= does.

confine.py --list GROUP        prints the calls in one of systemd's groups
confine.py FILE COMMAND...     runs COMMAND under the filter
confine.py FILE                puts the filter on itself, in the middle of its work
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from churn import churn

KILL_PROCESS, ALLOW = 0x80000000, 0x7FFF0000


def calls_in(group):
    members = {}
    for paragraph in subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True).split("\n\n"):
        words = [line.strip() for line in paragraph.splitlines() if line.strip() and "#" not in line]
        if words:
            members[words[0]] = words[1:]
    calls, pending = set(), [group]
    while pending:
        name = pending.pop()
        if name.startswith("@"):
            pending += members[name]
        else:
            calls.add(name)
    return sorted(calls)


def allow_only(calls):
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(KILL_PROCESS)))
    for number in (seccomp.seccomp_syscall_resolve_name(call.encode()) for call in calls):
        # A negative number is a call of another architecture.
        if number >= 0 and seccomp.seccomp_rule_add(rules, ctypes.c_uint32(ALLOW), number, 0) != 0:
            sys.exit(f"cannot allow call {number}")
    if seccomp.seccomp_load(rules) != 0:
        sys.exit("cannot load the filter")


if __name__ == "__main__":
    if sys.argv[1] == "--list":
        print(*calls_in(sys.argv[2]), sep="\n")
    elif sys.argv[2:]:
        allow_only(Path(sys.argv[1]).read_text().split())
        os.execvp(sys.argv[2], sys.argv[2:])
    else:
        churn(4)
        allow_only(Path(sys.argv[1]).read_text().split())
        print(churn())

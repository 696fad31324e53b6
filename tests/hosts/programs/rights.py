"""Makes the named changes to itself, allocates, and prints its rights. Usage: rights.py [CHANGE...]

It prints each different set that its threads have, since a thread that kept a right would keep it for the process.
"""

import ctypes
import os
import re
import struct
import sys
from pathlib import Path

from churn import churn

NOBODY = 65534
PR_SET_KEEPCAPS, PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 8, 24, 38
CAP_SETGID, CAP_SETUID, CAP_SYS_ADMIN = 6, 7, 21
CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID = 0x20000, 0x10000000, 0x20000000
SYS_UNSHARE = 272
libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if getattr(libc, function)(*arguments) != 0:
        sys.exit(f"{function}: {os.strerror(ctypes.get_errno())}")


def keep_capabilities(mask):
    call("capset", struct.pack("II", 0x20080522, 0), struct.pack("6I", mask, mask, 0, 0, 0, 0))


def change_user():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def change_user_then_group():
    call("prctl", PR_SET_KEEPCAPS, 1, 0, 0, 0)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    keep_capabilities(1 << CAP_SETGID | 1 << CAP_SETUID)
    os.setresgid(NOBODY, NOBODY, NOBODY)


def borrow_user():
    os.seteuid(NOBODY)
    churn(6)
    os.seteuid(0)


CHANGES = {
    "user": change_user,
    "user-then-group": change_user_then_group,
    "borrowed-user": borrow_user,
    "capabilities": lambda: keep_capabilities(0),
    "bounding-set": lambda: call("prctl", PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0),
    "no-new-privileges": lambda: call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
    "user-namespace": lambda: call("unshare", CLONE_NEWUSER | CLONE_NEWNS),
    "user-namespace-by-number": lambda: call("syscall", SYS_UNSHARE, CLONE_NEWUSER),
    "pid-namespace": lambda: call("unshare", CLONE_NEWPID),
}


def rights():
    fields = r"(?m)^(?:Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp):.*"
    statuses = (path.read_text() for path in Path("/proc/self/task").glob("*/status"))
    return sorted({" ".join(" ".join(re.findall(fields, status)).split()) for status in statuses})


if __name__ == "__main__":
    for change in sys.argv[1:]:
        churn(4)
        CHANGES[change]()
    print(churn(), *rights(), sep="\n")

"""Programs that change their user, their capabilities or their limits."""

from hosting import Case, each

NOBODY = "--reuid=65534 --regid=65534 --clear-groups"
AS_NOBODY = "Uid: 65534 65534 65534 65534"
OTHER_USER = "another user may not write the recording"
LIMITED = "the limit may leave tenure no room"

# Under a limit of 200 MiB. The interpreter takes about 15 more, which leaves 20 for tenure.
FILL_MEMORY = {
    "work.py": "import time; blocks = [(bytearray(1 << 20), time.sleep(0.004)) for _ in range(165)]; print('fits')"
}
FILL_DESCRIPTORS = """
import churn, os
try:
    while True:
        last = os.open("/dev/null", os.O_RDONLY)
except OSError:
    print(last, churn.churn())
"""
TWO_THREADS = """
import churn, threading
threads = [threading.Thread(target=lambda: print(churn.churn() + "\\n", end="")) for _ in range(2)]
for thread in threads:
    thread.start()
"""
LOCK_MEMORY = """
import churn, ctypes
print(ctypes.CDLL(None).mlockall(3), churn.churn())
"""


def starts(name: str, launcher: str, prints: str, **settings) -> Case:
    """The launcher makes the change, and then runs another program."""
    return Case(name, f"{launcher} python3 rights.py", prints, recorded=r"^python3 rights", needs_root=True, **settings)


def changes(change: str, prints: str, **settings) -> Case:
    """The program makes the change to itself, and carries on."""
    return Case(
        f"python3:{change}", f"python3 rights.py {change}", prints, needs_root=True, to_the_end=True, **settings
    )


def limited(limit: str, command: str, prints: str = "churned", **settings) -> Case:
    name = f"prlimit:{limit.replace('=', '-')}"
    return Case(name, f"prlimit --{limit} {command}", prints, recorded="^python3", **settings)


@each(
    starts("setpriv:user", f"setpriv {NOBODY}", AS_NOBODY, may_step_aside=OTHER_USER, quick=True),
    starts(
        "setpriv:ambient",
        f"setpriv {NOBODY} --inh-caps +net_bind_service --ambient-caps +net_bind_service",
        "CapAmb: 0+400",
        may_step_aside=OTHER_USER,
    ),
    starts("setpriv:bounding-set", "setpriv --bounding-set -all", "CapEff: 0+ "),
    starts("setpriv:no-new-privs", "setpriv --no-new-privs", "NoNewPrivs: 1"),
    starts("setpriv:securebits", "setpriv --securebits +noroot,+noroot_locked", "CapEff: 0+ "),
    starts("capsh:drop", "capsh --drop=cap_sys_admin --shell=/usr/bin/env --", "churned"),
    starts("capsh:user", "capsh --keep=1 --user=nobody --shell=/usr/bin/env --", AS_NOBODY, may_step_aside=OTHER_USER),
    starts("runuser", "runuser -u nobody --", AS_NOBODY, may_step_aside=OTHER_USER),
    starts("chroot:userspec", "chroot --userspec=65534:65534 --skip-chdir /", AS_NOBODY, may_step_aside=OTHER_USER),
    Case(
        "su",
        "su -s /bin/sh -c 'exec python3 rights.py' nobody",
        AS_NOBODY,
        recorded="^python3",
        may_step_aside=OTHER_USER,
        needs_root=True,
    ),
    Case(
        "su:set-user-id",
        "su --version",
        "util-linux",
        may_step_aside="the loader ignores LD_PRELOAD",
        unprivileged=True,
    ),
    changes("user", AS_NOBODY),
    changes("user-then-group", "Gid: 65534"),
    changes("borrowed-user", "Uid: 0 0"),
    changes("capabilities", "CapEff: 0+ "),
    changes("bounding-set", "churned"),
    changes("no-new-privileges", "NoNewPrivs: 1"),
    limited("as=209715200", "python3 work.py", "fits", files=FILL_MEMORY, may_step_aside=LIMITED),
    limited("data=209715200", "python3 work.py", "fits", files=FILL_MEMORY, may_step_aside=LIMITED),
    limited("stack=131072", "python3 churn.py"),
    limited("stack=unlimited", "python3 churn.py"),
    limited("nofile=8", "python3 work.py", "^7 churned", files={"work.py": FILL_DESCRIPTORS}),
    limited("fsize=1024", "python3 churn.py", may_step_aside=LIMITED),
    limited("nproc=1", "python3 churn.py", may_step_aside=LIMITED, unprivileged=True),
    # The program's three threads, and one place for `tenure run` itself.
    limited(
        "nproc=4",
        "python3 work.py",
        files={"work.py": TWO_THREADS},
        may_step_aside=LIMITED,
        unprivileged=True,
        needs_root=True,
    ),
    Case("python3:mlockall", "python3 work.py", "^0 churned", {"work.py": LOCK_MEMORY}, needs_root=True),
)
def test_privileges(hosts, case, mode):
    hosts.check(case, mode)

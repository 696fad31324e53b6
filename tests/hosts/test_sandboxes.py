"""Programs in namespaces, under filters on system calls, and under tracers."""

from hosting import Case, each

HIDDEN = "the sandbox hides the recording, or /proc"
FILTERED = "the filter forbids calls that tenure needs"

SYSTEM_SERVICE = "LD_LIBRARY_PATH=$UNPACKED_LIBRARIES python3 confine.py --list @system-service > calls"
# What the program itself calls once it has begun its work.
OWN_CALLS = "brk mmap munmap mremap madvise write clock_nanosleep pselect6 clock_gettime rt_sigaction exit_group"
SYSTEM = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin"

STRICT_MODE = """
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(void) {
  for (int i = 0; i < 300; i++) { free(malloc(1 << 20)); usleep(1000); }
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) return 1;
  syscall(SYS_exit, write(1, "strict\\n", 7) != 7);
}
"""
JAIL = """
import churn, os
os.mkdir("empty")
churn.churn(4)
os.chroot("empty")
os.chdir("/")
print(churn.churn(), os.listdir("/"))
"""
QEMU_CLIENT = """
import json, os, socket, time
with socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))) as connection:
    stream = connection.makefile("rw")
    def ask(command):
        print(json.dumps({"execute": command}), file=stream, flush=True)
        return next(reply["return"] for reply in map(json.loads, stream) if "return" in reply)
    ask("qmp_capabilities")
    print({(len(ask("query-qmp-schema")), time.sleep(0.05))[0] for _ in range(15)}, "definitions")
"""
SSHD = """
ListenAddress 127.0.0.1:$PORT
HostKey $HERE/host
AuthorizedKeysFile $HERE/guest.pub
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
Compression yes
LogLevel FATAL
ForceCommand seq 300000; sleep 1; seq 300000
"""
SSH_KEYS = """
for key in host guest; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "[127.0.0.1]:$PORT $(cat host.pub)" > known
printf '%s\\n' root:*:0:0::/:/bin/false sshd:*:65533:65534::/:/bin/false guest:*:65534:65534::/:/bin/sh > passwd
"""
# The server sees users and a /run of its own, so the machine needs no account for it.
SSH_SURROUNDINGS = """unshare --mount sh -c 'mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /run &&
mkdir /run/sshd && exec "$@"' sh"""


def inside(name: str, sandbox: str, **settings) -> Case:
    return Case(name, f"{sandbox} python3 churn.py", "churned", recorded=r"^\S*python3 churn", **settings)


def enters(change: str, **settings) -> Case:
    return Case(f"python3:{change}", f"python3 rights.py {change}", "churned", to_the_end=True, **settings)


@each(
    Case(
        "systemd:system-service",
        "python3 churn.py",
        "churned",
        prepare=SYSTEM_SERVICE,
        around="python3 confine.py calls",
        recorded="churn",
        quick=True,
    ),
    inside("systemd:system-service-inside", "python3 confine.py calls", prepare=SYSTEM_SERVICE),
    Case(
        "python3:own-filter",
        "python3 confine.py calls",
        "churned",
        {"calls": OWN_CALLS},
        to_the_end=True,
        may_step_aside=FILTERED,
    ),
    Case(
        "gcc:strict-mode",
        "./work",
        "strict",
        {"work.c": STRICT_MODE},
        prepare="gcc work.c -o work",
        recorded="work",
        may_step_aside=FILTERED,
        slow=True,
    ),
    inside("bwrap", "bwrap --dev-bind / / --unshare-all --proc /proc", unprivileged=True, quick=True),
    inside("bwrap:read-only", "bwrap --ro-bind / / --unshare-all --proc /proc", may_step_aside=HIDDEN),
    inside(
        "bwrap:own-root",
        f"bwrap {SYSTEM} --ro-bind $HERE /here --chdir /here --unshare-all",
        may_step_aside="the sandbox hides the agent",
    ),
    inside("unshare:user", "unshare --map-root-user --mount --net", unprivileged=True),
    inside("unshare:pid", "unshare --map-root-user --pid --fork --mount-proc"),
    inside("unshare:pid-with-outer-proc", "unshare --map-root-user --pid --fork"),
    inside("unshare:time", "unshare --map-root-user --time --monotonic 100000 --fork"),
    inside("unshare:first-process", "", around="unshare --map-root-user --pid --fork --mount-proc"),
    inside(
        "nsenter", "unshare --mount nsenter --mount=/proc/self/ns/mnt --uts=/proc/self/ns/uts --wd=.", needs_root=True
    ),
    enters("user-namespace", unprivileged=True),
    enters("user-namespace-by-number", unprivileged=True),
    enters("pid-namespace", needs_root=True, may_step_aside="the kernel allows no new thread after it"),
    Case(
        "python3:chroot",
        "python3 work.py",
        r"\[\]",
        {"work.py": JAIL},
        needs_root=True,
        to_the_end=True,
        may_step_aside=HIDDEN,
    ),
    inside("fakeroot", "fakeroot", unprivileged=True),
    inside("faketime", "faketime '2001-02-03 04:05:06'"),
    Case(
        "faketime:stopped",
        "faketime -f '2001-02-03 04:05:06' lua5.4 work.lua",
        "^2001-02-03",
        {"work.lua": 'for n = 1, 600 do text = ("x"):rep(1e6 + n) end print(os.date("%F %T"), #text)'},
        recorded="^lua",
        may_step_aside="no time passes",
    ),
    inside("proot", "proot -0"),
    inside("strace", "strace -f -o trace"),
    inside("gdb", "gdb -nx -batch-silent -return-child-result -iex 'set debuginfod enabled off' -ex run --args"),
    Case(
        "valgrind",
        "valgrind -q --error-exitcode=9 --leak-check=full lua5.4 work.lua",
        "^3000",
        {"work.lua": 'for n = 1, 3000 do text = ("x"):rep(n) end print(#text)'},
        recorded="lua",
        may_step_aside="it replaces malloc",
        slow=True,
    ),
    Case("file", "file --brief --files-from names", "ELF", prepare="ls -d /usr/bin/[a-d]* > names"),
    Case(
        "man",
        "man --local-file long.1",
        "Paragraph 30000",
        prepare="(echo .TH LONG 1; seq -f '.PP\nParagraph %g' 30000) > long.1",
    ),
    Case(
        "qemu-system-x86_64",
        "qemu-system-x86_64 -machine pc,accel=tcg -nodefaults -display none -qmp tcp:127.0.0.1:$PORT,server=on,wait=off"
        " -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
        r"\d+} definitions",
        {"client.py": QEMU_CLIENT},
        client="python3 client.py",
        errors=r"(?m)^(?!.*terminating on signal).+",
    ),
    Case(
        "sshd",
        "$UNPACKED/usr/sbin/sshd -D -e -f sshd.conf",
        r"^\d+ 3977790",
        {"sshd.conf": SSHD},
        prepare=SSH_KEYS,
        around=SSH_SURROUNDINGS,
        variables={"LD_LIBRARY_PATH": "$UNPACKED_LIBRARIES"},
        client="ssh -F none -C -T -i guest -o IdentitiesOnly=yes -o BatchMode=yes -o UserKnownHostsFile=known"
        " -p $PORT guest@127.0.0.1 | cksum",
        needs_root=True,
    ),
)
def test_sandbox(hosts, case, mode):
    hosts.check(case, mode)

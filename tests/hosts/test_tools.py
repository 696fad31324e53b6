"""Everyday programs, and what they do with processes, threads, signals and descriptors."""

from hosting import Case, each

ROWS = "seq 600000 > rows"
GIT = """
git init -q . && git config user.name Test && git config user.email test@example.invalid
for n in $(seq 40); do seq $n 30000 > rows$n; done
git add rows* && git commit -qm rows
"""
MAKEFILE = """
all: a.out b.out c.out ; @cat $^
%.out: ; @python3 churn.py > $@
"""
TEMPLATES = '#include <map>\n#include <string>\nint size() { return std::map<std::string, int>{{"a", 1}}.size(); }\n'
BASH = """
trap 'signals=$((signals + 1))' USR1
exec 3> three 4< rows 9>&1
for n in {1..150}; do text+=$(printf '%09000d' $n | cat); kill -USR1 $$; done
mapfile -u 4 rows
echo ${#text} ${#rows[@]} $signals >&9
"""
PERL = """
use threads;
sub work { my %rows = map { $_ => "x" x $_ } 1 .. 6000; scalar keys %rows }
print join(" ", map { $_->join } map { threads->create(\\&work) } 1 .. 3), "\\n";
$SIG{ALRM} = sub { print "alarm\\n" };
alarm 1;
sleep 100;
"""
FORK = """
import churn, os
churn.churn(4)
if os.fork():
    os.wait()
else:
    print(churn.churn())
"""
POOL = """
import churn, multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        print(pool.map(churn.churn, [16, 16], 1))
"""
# The process ends when its last thread does.
MAIN_LEAVES_FIRST = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void* work(void* unused) {
  for (int i = 0; i < 300; i++) { free(malloc(1 << 20)); usleep(1000); }
  puts("worked");
  return unused;
}
int main(void) { pthread_t thread; pthread_create(&thread, 0, work, 0); pthread_exit(0); }
"""


@each(
    Case("git", "git -c pack.threads=2 pack-objects --all --stdout --window=20 -q", "PACK", prepare=GIT),
    Case("make", "make -j3", "(churned.*\n){3}", {"Makefile": MAKEFILE}, recorded="make|churn", processes=4),
    Case("g++", "g++ -O2 -S -o - work.cpp", "_Z4sizev", {"work.cpp": TEMPLATES}),
    Case(
        "clang",
        "$CONDA/bin/clang-22 -O2 -S -o - work.c",
        "f900",
        prepare="seq -f 'int f%g(int n) { return n / 7; }' 900 > work.c",
    ),
    Case("bash", "bash work.sh", "^1350000 600000 150", {"work.sh": BASH}, prepare=ROWS),
    Case("perl", "perl work.pl", "6000\nalarm", {"work.pl": PERL}, quick=True),
    Case("gawk", "gawk '{ rows[$1] = $1 $1 } END { print length(rows) }' rows", "^600000", prepare=ROWS),
    Case("jq", "jq --slurp 'map({key: tostring}) | length' rows", "^200000", prepare="seq 200000 > rows"),
    Case("sort", "sort --parallel=2 --buffer-size=4M --compress-program=gzip --reverse rows", "^99999\n", prepare=ROWS),
    Case("xz", "xz --threads=2 --block-size=500000 -2 --stdout rows", "7zXZ", prepare=ROWS, quick=True),
    Case("zstd", "zstd -T2 -12 --stdout rows", r"^\(", prepare=ROWS),
    Case("rg", "rg --threads 2 --count --pcre2 '(\\d)\\1{3}' rows", r"^\d+", prepare="seq 3000000 > rows"),
    Case("convert", "convert -size 900x900 gradient:red-blue -swirl 90 -blur 0x3 -format %# info:", "^[0-9a-f]{64}"),
    Case(
        "openssl",
        "openssl kdf -keylen 16 -kdfopt pass:a -kdfopt salt:b -kdfopt n:65536 -kdfopt r:8 -kdfopt p:2 SCRYPT",
        "^(..:){15}",
    ),
    Case(
        "busybox",
        "busybox sort -r rows",
        "^99999\n",
        prepare="seq 100000 > rows",
        may_step_aside="it is statically linked",
    ),
    Case("timeout", "timeout 1 python3 -c 'import churn; churn.churn(999)'", r"\A\Z", status=124),
    # From 3.12 on, Python warns of a fork in a process that has threads.
    Case("python3:fork", "$CONDA/bin/python3 work.py", "churned", {"work.py": FORK}, processes=2),
    Case("python3:forkserver", "python3 work.py", "churned", {"work.py": POOL}, processes=3),
    Case(
        "gcc:pthread-exit",
        "./work",
        "worked",
        {"work.c": MAIN_LEAVES_FIRST},
        prepare="gcc work.c -o work",
        recorded="work",
    ),
)
def test_tool(hosts, case, mode):
    hosts.check(case, mode)

"""Programs with another malloc: a faster one, or a sanitizer's."""

from hosting import Case, each

OWN_MALLOC = "the sanitizer's runtime takes the place of malloc, and of threads"

WORK = """
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int shared;
static void* work(void* fault) {
  for (int n = 0; n < 600; n++) {
    char* block = realloc(calloc(9000 + n, 1), 90000);
    free(aligned_alloc(64, 6400));
    free(strdup(block));
    munmap(mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
    if (!strcmp(fault, "race")) shared++;
    if (!strcmp(fault, "uninitialized") && n == 500 && block[80000]) puts("set");
    if (strcmp(fault, "leak") || n % 2) free(block);
    if (!strcmp(fault, "use-after-free") && n == 500) shared = *block;
    usleep(1000);
  }
  return 0;
}
int main(int count, char** arguments) {
  pthread_t threads[2];
  pthread_create(&threads[0], 0, work, arguments[1]);
  pthread_create(&threads[1], 0, work, strcmp(arguments[1], "race") ? "" : "race");
  for (int n = 0; n < 2; n++) pthread_join(threads[n], 0);
  if (!strcmp(arguments[1], "overflow")) shared = 0x7fffffff + count;
  puts("worked");
  fflush(stdout);
}
"""
OWN_OPTIONS = 'const char* __asan_default_options(void) { return "detect_leaks=1"; }'
NEW_AND_DELETE = """
#include <iostream>
#include <map>
#include <thread>
#include <vector>
struct alignas(128) Wide { char bytes[9000]; };
int main() {
  size_t total = 0;
  for (int round = 0; round < 20; ++round) std::thread([&] {
    std::map<int, std::vector<Wide>> rows;
    for (int n = 0; n < 300; ++n) total += (rows[n] = std::vector<Wide>(n % 9)).size();
    try { throw std::string(90000, 'x'); } catch (const std::string& text) { total += text.size(); }
  }).join();
  std::cout << total << " worked\\n";
}
"""
FORK = "import churn, os; child = os.fork(); print(churn.churn(), flush=True); child and os.wait()"
GCC, CLANG = "gcc", "$CONDA/bin/clang-22 --sysroot=/ --gcc-toolchain=/usr"


def preloaded(name: str, library: str, **variables: str) -> list[Case]:
    variables["LD_PRELOAD"] = library
    return [
        Case(
            name,
            f"python3 -c '{FORK}'",
            r"\Achurned.*\nchurned.*\n\Z",
            variables=variables,
            recorded="churn",
            processes=2,
        ),
        Case(
            f"{name}:c++",
            "./work",
            r"worked\n\Z",
            {"work.cpp": NEW_AND_DELETE},
            prepare="g++ work.cpp -o work",
            variables=variables,
            recorded="work",
        ),
    ]


def sanitized(name: str, compiler: str, fault: str = "", finds: str = "", status: int = 0, more: str = "") -> Case:
    """A sanitizer must find the same with tenure as without. Its stacks have addresses, so its summary is compared."""
    return Case(
        name,
        f"./work '{fault}'",
        f"SUMMARY: .*{finds}" if fault else r"\Aworked\n\Z",
        {"work.c": WORK + more},
        prepare=f"{compiler} -g -w work.c -o work",
        variables={"UBSAN_OPTIONS": "print_summary=1"},
        # Sanitizers reserve fixed addresses, which a kernel with much randomness may have given away.
        around="setarch --addr-no-randomize",
        status=status,
        errors=r"SUMMARY: [^(\n]*(?:\(s\).*)?" if fault else "",
        recorded="work",
        may_step_aside="" if "undefined" in compiler else OWN_MALLOC,
    )


@each(
    *preloaded("jemalloc", "libjemalloc.so.2", MALLOC_CONF="background_thread:true"),
    *preloaded("tcmalloc", "libtcmalloc_minimal.so.4"),
    *preloaded("mimalloc", "libmimalloc.so"),
    *preloaded("glibc-malloc-debug", "libc_malloc_debug.so.0", MALLOC_CHECK_="3", MALLOC_PERTURB_="165"),
)
def test_allocator(hosts, case, mode):
    hosts.check(case, mode)


@each(
    sanitized("asan", f"{GCC} -fsanitize=address"),
    sanitized("asan:use-after-free", f"{GCC} -fsanitize=address", "use-after-free", "heap-use-after-free", 1),
    sanitized("asan:leak", f"{GCC} -fsanitize=address", "leak", "27000000 byte", 1),
    sanitized("asan:own-options", f"{GCC} -fsanitize=address -rdynamic", more=OWN_OPTIONS),
    sanitized("asan:clang", f"{CLANG} -fsanitize=address"),
    sanitized("lsan", f"{GCC} -fsanitize=leak"),
    sanitized("lsan:leak", f"{GCC} -fsanitize=leak", "leak", "27000000 byte", 23),
    sanitized("tsan", f"{GCC} -fsanitize=thread"),
    sanitized("tsan:race", f"{GCC} -fsanitize=thread", "race", "data race", 66),
    sanitized("tsan:clang", f"{CLANG} -fsanitize=thread"),
    sanitized("ubsan:overflow", f"{GCC} -fsanitize=undefined", "overflow", "undefined-behavior"),
    sanitized("msan", f"{CLANG} -fsanitize=memory"),
    sanitized("msan:uninitialized", f"{CLANG} -fsanitize=memory", "uninitialized", "use-of-uninitialized", 1),
)
def test_sanitizer(hosts, case, mode):
    hosts.check(case, mode)

"""Programs that allocate under frames of generated code."""

from hosting import Case, each

LUA_TABLES = """
local total = 0
for round = 1, 8 do
  local rows = {}
  for index = 1, 1e5 do rows[index] = {index, tostring(index)} end
  total = total + #rows
end
print(total)
"""
LUA_FFI = """
local ffi = require "ffi"
ffi.cdef "void* malloc(size_t); void free(void*); void qsort(void*, size_t, size_t, int (*)(const int*, const int*));"
local total = 0
for index = 1, 2e5 do
  local block = ffi.cast("int*", ffi.C.malloc(1000 + index % 9000))
  block[0] = index
  total = total + block[0]
  ffi.C.free(block)
end
ffi.C.qsort(ffi.new("int[2000]"), 2000, 4, function(a, b) ffi.C.free(ffi.C.malloc(65536)) return a[0] - b[0] end)
print(total, pcall(error, "unwound"))
"""
PYPY = """
import zlib, cffi
ffi = cffi.FFI()
ffi.cdef("void* malloc(size_t); void free(void*);")
libc = ffi.dlopen(None)
for index in range(200000):
    libc.free(libc.malloc(1000 + index % 9000))
print(sum(len(zlib.compress(b"%d" % n * 20000)) + len([str(i) for i in range(9000)]) for n in range(150)))
"""
NODE = """
let total = 0;
for (let i = 0; i < 30000; i++) total += Buffer.allocUnsafeSlow(9000 + i).length + JSON.stringify({i}).length;
console.log(total, require("zlib").gzipSync("tenure".repeat(1e6)).length);
"""
NODE_WORKERS = """
const {Worker, isMainThread, parentPort} = require("worker_threads");
if (isMainThread) {
  const start = () => new Promise(done => new Worker(__filename).on("message", done));
  Promise.all([start(), start(), start()]).then(totals => console.log(totals.join()));
} else {
  let total = 0;
  for (let i = 0; i < 5000; i++) total += new Float64Array(2000 + i).length;
  parentPort.postMessage(total);
}
"""
# A module with one memory, whose run(n) calls an import, grows the memory by a page, and loads from address n.
NODE_WASM = """
const hex = "0061736d01000000" + "01090260000060017f017f" + "020701016d01660000" + "03020101" + "0503010001" +
  "0707010372756e0001" + "0a10010e001000410140001a20002802000b";
const code = new WebAssembly.Module(Buffer.from(hex, "hex"));
let calls = 0;
const {run} = new WebAssembly.Instance(code, {m: {f: () => calls += Buffer.allocUnsafeSlow(300000).length}}).exports;
for (let i = 0; i < 400; i++) run(i);
try { run(0x7ffffff0); } catch (trap) { console.log(calls, trap.message); }
"""
PHP = """<?php
function row(int $n): int { return strlen(gzcompress(str_repeat("row $n ", 4000))) + preg_match('/(\\d)\\1/', "$n"); }
$total = 0;
for ($n = 0; $n < 3000; $n++) $total += row($n);
echo $total, opcache_get_status()["jit"]["on"] ? " compiled" : " interpreted", "\\n";
"""
GUILE = """
(define (work n) (string-length (number->string (expt 7 (+ 20000 n)))))
(display (let loop ((n 0) (total 0))
  (if (= n 1200) total (loop (+ n 1) (+ total (call/cc (lambda (k) (k (work n)))) (length (iota 2000)))))))
"""
CHEZ = """
(define (work n) (foreign-free (foreign-alloc (+ 9000 n))) (length (iota 1000)))
(display (let loop ((n 0) (total 0)) (if (= n 40000) total (loop (+ n 1) (+ total (work n))))))
"""
SBCL = """
(defun work ()
  (loop for n below 20000 do (free-alien (make-alien char (+ 9000 n))) sum (length (make-list 500))))
(print (mapcar #'sb-thread:join-thread (loop repeat 3 collect (sb-thread:make-thread #'work))))
"""
ERLANG = """#!/usr/bin/env escript
-mode(compile).
main(_) ->
  Parent = self(),
  Work = fun(N) -> Parent ! byte_size(zlib:compress(binary:copy(<<N:32>>, 20000))) end,
  Children = [spawn(fun() -> Work(N) end) || N <- lists:seq(1, 600)],
  io:format("~p ~p~n", [lists:sum([receive Size -> Size end || _ <- Children]), erlang:system_info(emu_flavor)]).
"""
JAVA = """
public class Work {
  public static void main(String[] arguments) {
    long total = java.util.stream.IntStream.range(0, 8000).parallel().mapToLong(n -> {
      var deflater = new java.util.zip.Deflater();
      deflater.setInput(("row " + n).getBytes());
      deflater.finish();
      int size = deflater.deflate(new byte[64]);
      deflater.end();
      return size + java.nio.ByteBuffer.allocateDirect(2000).capacity();
    }).sum();
    System.out.println(total);
  }
}
"""
CSHARP = """
using System;
using System.Linq;
using System.Runtime.InteropServices;
class Work {
  static long Row(int n) {
    Marshal.FreeHGlobal(Marshal.AllocHGlobal(9000 + n));
    try { return (n % 1000 == 0 ? null : new byte[2000]).Length; } catch (NullReferenceException) { return 1; }
  }
  static void Main() { Console.WriteLine(Enumerable.Range(0, 100000).AsParallel().Sum(n => Row(n))); }
}
"""
DOTNET_SETTINGS = '{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}'
NUMBA = """
import numba, numpy
@numba.njit
def work(rounds):
    total = 0.0
    for n in range(rounds):
        total += numpy.ones(2000 + n % 999)[n % 7]
    return total
print(work(100000))
"""
WASMTIME = """
import wasmtime
store = wasmtime.Store()
module = wasmtime.Module(store.engine, '''(module (import "" "" (func $host)) (memory 1)
  (func (export "run") (param i32) (result i32)
    (call $host) (drop (memory.grow (i32.const 1))) (i32.load (local.get 0))))''')
sizes = []
host = wasmtime.Func(store, wasmtime.FuncType([], []), lambda: sizes.append(len(bytearray(300000))))
run = wasmtime.Instance(store, module, [host]).exports(store)["run"]
try:
    for address in [*range(1500), 0x7FFFFFF0]:
        run(store, address)
except wasmtime.Trap as trap:
    print(sum(sizes), trap.trap_code)
"""
TCC = """
#include <stdio.h>
#include <stdlib.h>
long dive(int depth) { char* block = calloc(9000 + depth, 1); long n = depth ? dive(depth - 1) : 0; free(block);
  return n + 1; }
int main(void) { long total = 0; for (int i = 0; i < 2000; i++) total += dive(100); printf("%ld\\n", total); }
"""
PHP_JIT = "-d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=16M"


@each(
    Case("luajit", "luajit work.lua", "^800000", {"work.lua": LUA_TABLES}, quick=True),
    Case("luajit:ffi", "luajit work.lua", "false\tunwound", {"work.lua": LUA_FFI}),
    Case("pypy3", "pypy3 work.py", r"^\d+", {"work.py": PYPY}),
    Case("node", "node work.js", r"^\d+ \d+", {"work.js": NODE}),
    Case("node:workers", "node work.js", r"^\d+,\d+,\d+", {"work.js": NODE_WORKERS}),
    Case("node:wasm", "node work.js", "out of bounds", {"work.js": NODE_WASM}),
    Case("php", f"php {PHP_JIT} work.php", "compiled", {"work.php": PHP}),
    Case(
        "php:system-malloc",
        f"php {PHP_JIT} work.php",
        "compiled",
        {"work.php": PHP},
        variables={"USE_ZEND_ALLOC": "0"},
    ),
    Case("guile", "guile-3.0 --no-auto-compile work.scm", r"^\d+", {"work.scm": GUILE}),
    Case("chezscheme", "chezscheme --script work.ss", "^40000000", {"work.ss": CHEZ}),
    Case("sbcl", "sbcl --script work.lisp", "10000000 10000000 10000000", {"work.lisp": SBCL}),
    Case("erlang", "escript work.erl", r"^\d+ jit", {"work.erl": ERLANG}, recorded="work.erl .* -root"),
    Case("java", "java Work", r"^\d+", {"Work.java": JAVA}, prepare="javac Work.java"),
    Case("mono", "mono work.exe", "^199800100", {"work.cs": CSHARP}, prepare="mcs work.cs"),
    Case(
        "dotnet",
        "$CACHE/conda/dotnet/lib/dotnet/dotnet work.exe",
        "^199800100",
        {"work.cs": CSHARP, "work.runtimeconfig.json": DOTNET_SETTINGS},
        prepare="mcs work.cs",
        variables={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"},
    ),
    Case("numba", "$VENV/bin/python work.py", "^100000", {"work.py": NUMBA}, recorded="work.py", slow=True),
    Case("wasmtime", "$VENV/bin/python work.py", "OUT_OF_BOUNDS", {"work.py": WASMTIME}, recorded="work.py"),
    Case("tcc", "tcc -run work.c", "^202000", {"work.c": TCC}),
    Case("grep", r"grep -cP '(\d)(?:\d*\1){3}' rows", r"^\d+", prepare="seq 1500000 > rows"),
    Case(
        "qemu-x86_64",
        "qemu-x86_64 /usr/bin/perl -e 'print length join q(), map { q(x) x $_ } 1 .. 9000'",
        "^40504500",
        recorded="qemu|perl",
        may_step_aside="it is statically linked from Debian 13 on",
    ),
)
def test_jit(hosts, case, mode):
    hosts.check(case, mode)

"""Programs that allocate on stacks of their own making, or that move them."""

from hosting import Case, each

RUBY = """
require "zlib"
fibers = (1..300).map { |n| Fiber.new { loop { Fiber.yield Zlib::Deflate.deflate("row #{n}" * 4000).size } } }
puts (1..8).sum { fibers.sum(&:resume) }
"""
RUBY_FORK = """
def work(n) = Thread.new { (1..4000).sum { ("x" * (_1 + n)).size } }
4.times { |n| Process.wait fork { puts Array.new(3) { work(n) }.sum(&:value) } }
"""
PHP = """<?php
$fibers = array_map(fn($n) => new Fiber(function () use ($n) {
  for (;;) Fiber::suspend(strlen(gzcompress(str_repeat("row $n", 4000))));
}), range(1, 300));
$total = array_sum(array_map(fn($fiber) => $fiber->start(), $fibers));
for ($round = 0; $round < 8; $round++) foreach ($fibers as $fiber) $total += $fiber->resume();
echo $total;
"""
LUA = """
local total, threads = 0, {}
for n = 1, 500 do
  threads[n] = coroutine.wrap(function() while true do pcall(error) coroutine.yield(#("x"):rep(9000 + n)) end end)
end
for _ = 1, 40 do for _, resume in ipairs(threads) do total = total + resume() end end
print(total)
"""
GREENLET = """
from greenlet import getcurrent, greenlet
def dive(depth):
    if depth:
        return sum(map(dive, [depth - 1]))
    while True:
        getcurrent().parent.switch(len(bytearray(50000)))
threads = [greenlet(dive) for _ in range(300)]
print(sum(thread.switch(n % 40) for _ in range(30) for n, thread in enumerate(threads)))
"""
GEVENT = """
from gevent import monkey; monkey.patch_all()
import gevent, socket
def talk(n):
    near, far = socket.socketpair()
    sender = gevent.spawn(lambda: (near.sendall(bytes(900000 + n)), near.close()))
    return len(far.makefile("rb").read()) + gevent.get_hub().threadpool.apply(lambda: len(bytearray(900000)))
print(sum(job.get() for job in [gevent.spawn(talk, n) for n in range(100)]))
"""
GO = """
package main

// #include <stdlib.h>
import "C"
import (
	"fmt"
	"syscall"
)

func dive(depth int) int {
	block := C.malloc(C.size_t(9000 + depth))
	defer C.free(block)
	if depth == 0 {
		return 1
	}
	return dive(depth-1) + 1
}

func main() {
	depths, total := make(chan int), 0
	for n := 0; n < 1000; n++ {
		go func() { depths <- dive(200) }()
	}
	for n := 0; n < 1000; n++ {
		total += <-depths
	}
	fmt.Println(total, syscall.Setgid(syscall.Getgid()))
}
"""
JAVA = """
void main() throws Exception {
  var total = new java.util.concurrent.atomic.AtomicLong();
  try (var threads = java.util.concurrent.Executors.newVirtualThreadPerTaskExecutor()) {
    for (int n = 0; n < 5000; n++) threads.submit(() -> {
      Thread.sleep(1);
      try (var arena = java.lang.foreign.Arena.ofConfined()) {
        return total.addAndGet(arena.allocate(90000).byteSize());
      }
    });
  }
  System.out.println(total);
}
"""
TCL = """
proc rows {n} { while 1 { yield [string length [zlib compress [string repeat "row $n" 4000]]] } }
for {set n 0} {$n < 300} {incr n} { coroutine row$n rows $n }
for {set i 0} {$i < 2400} {incr i} { incr total [row[expr {$i % 300}]] }
puts $total
"""


@each(
    Case("ruby:fibers", "ruby work.rb", r"^\d+", {"work.rb": RUBY}),
    Case("ruby:fork", "ruby work.rb", r"^(\d+\n){4}", {"work.rb": RUBY_FORK}),
    Case("php:fibers", "php work.php", r"^\d+", {"work.php": PHP}),
    Case("lua5.4", "lua5.4 work.lua", r"^\d+", {"work.lua": LUA}),
    Case("tclsh", "tclsh work.tcl", r"^\d+", {"work.tcl": TCL}),
    Case("greenlet", "$VENV/bin/python work.py", "^450000000", {"work.py": GREENLET}, recorded="work.py"),
    Case("gevent", "$VENV/bin/python work.py", r"^\d+", {"work.py": GEVENT}, recorded="work.py"),
    Case(
        "go",
        "./work",
        "^201000 <nil>",
        {"work.go": GO},
        prepare="GOCACHE=$CACHE/go-build GOTOOLCHAIN=local go build work.go",
        recorded="work",
    ),
    Case(
        "java:virtual-threads",
        "$CACHE/conda/jdk25/bin/java Work",
        "^450000000",
        {"Work.java": JAVA},
        prepare="$CACHE/conda/jdk25/bin/javac Work.java",
    ),
    Case(
        "shellcheck",
        "shellcheck --format gcc long.sh",
        "SC2086",
        prepare="(echo '#!/bin/sh'; seq -f 'echo $%g' 1 9; seq -f 'echo \"${1:-%g}\" | cat' 400) > long.sh",
        status=1,
    ),
    Case(
        "qemu-img",
        "sh -c 'qemu-img convert -c -O qcow2 -m 8 disk packed && exec qemu-img compare disk packed'",
        "identical",
        prepare="seq 1500000 > disk",
    ),
)
def test_green_threads(hosts, case, mode):
    hosts.check(case, mode)

# shellcheck shell=bash
# ./dev fuzz: libFuzzer with ASan and UBSan, on one of the targets in tests/fuzz or on each in turn.

# fuzz_one NAME SECONDS: what it learns stays in build/fuzz/corpus, for the next run to start from.
fuzz_one() {
  local name=$1 work="${root:?}/build/fuzz"
  mkdir -p "$work/corpus/$name" "$work/faults"
  compile fuzz "fuzz_$name" || return
  PYTHONPATH="$root/tests/e2e" python "$root/tests/fuzz/seeds.py" "$name" "$work/seeds/$name" || return
  say "fuzzing $name for $2 seconds"
  # ASan sweeps its fake stack after every exception, and most inputs end in one.
  ASAN_OPTIONS=detect_stack_use_after_return=0 UBSAN_OPTIONS=print_stacktrace=1 \
    "$work/tests/fuzz/fuzz_$name" -max_total_time="$2" -timeout=20 -max_len=8192 \
    -print_final_stats=1 -artifact_prefix="$work/faults/$name-" \
    "$work/corpus/$name" "$work/seeds/$name" "$root/tests/fuzz/cases/$name" && return
  say "$name failed. Once that is fixed, keep its input from build/fuzz/faults in tests/fuzz/cases/$name"
  return 1
}

dev_fuzz() {
  local name names time=10m status=0
  mapfile -t names < <(basename -s .cpp "$root"/tests/fuzz/*.cpp)
  if [[ ${1-} == [a-z]* ]]; then
    [[ -f $root/tests/fuzz/$1.cpp ]] || die "there is no fuzz target named '$1'; try one of: ${names[*]}"
    names=("$1")
    shift
  fi
  (($# <= 1)) || die "usage: ./dev fuzz [NAME] [TIME]"
  [[ ${1-$time} =~ ^([1-9][0-9]{0,4})(s|m|h)?$ ]] || die "'$1' is not a time; write it like 30s, 10m or 2h"
  local -A unit=([s]=1 [m]=60 [h]=3600)
  local seconds=$((BASH_REMATCH[1] * ${unit[${BASH_REMATCH[2]:-s}]}))
  # The clang that lints comes with libFuzzer.
  need_test_tools
  for name in "${names[@]}"; do fuzz_one "$name" "$seconds" || status=1; done
  return $status
}

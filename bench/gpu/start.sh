#!/bin/sh
# Checks tenure on this machine's first GPU, and writes tenure-gpu-results.txt here. Usage: ./run [TRACE]
set -eu
here=$(dirname "$0")
if command -v python3 >/dev/null; then exec python3 "$here/checks.py" "$@"; fi
status=0
{
  # A suite that skips every test would pass.
  TENURE_REQUIRE_GPU=1 timeout 150 "$here/gpu_test" --gtest_brief=1 &&
    TENURE_REQUIRE_GPU=1 timeout 150 "$here/gpu_buffer_test" --gtest_brief=1 &&
    timeout 150 "$here/bench-gpu" "${1:-$here/sample.trace}" || status=$?
  echo "The CUDA runtime and PyTorch: not run, since there is no python3"
} >tenure-gpu-results.txt 2>&1
cat tenure-gpu-results.txt
exit "$status"

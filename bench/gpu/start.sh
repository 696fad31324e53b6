#!/bin/sh
# Runs tenure's contract suite and its benchmark on this machine's first GPU. Usage: ./run [TRACE]
set -eu
here=$(dirname "$0")
# A suite that skips every test would pass.
TENURE_REQUIRE_GPU=1 "$here/gpu_test" --gtest_brief=1
TENURE_REQUIRE_GPU=1 "$here/gpu_buffer_test" --gtest_brief=1
if command -v python3 >/dev/null; then exec python3 "$here/run.py" "$@"; fi
"$here/bench-gpu" "${1:-$here/sample.trace}"
echo "PyTorch: not measured, since there is no python3"

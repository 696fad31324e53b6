#!/usr/bin/env bash
# Packs the built GPU suite and benchmark for a machine that has only a driver. Usage: bundle.sh [ARCHIVE]
set -euo pipefail
here=$(dirname "$0")
build="$here/../../build"
archive=${1:-$(realpath "$build")/tenure-gpu.tar.gz}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
install -D --strip -t "$stage/tenure-gpu" "$build/tests/unit/pool/gpu_test" "$build/bench/bench-gpu"
install --strip -t "$stage/tenure-gpu" "$build/tests/unit/buffer/gpu_buffer_test" "$build/lib/libtenure.so.1"
install -m 644 "$here/run.py" "$stage/tenure-gpu"
install "$here/start.sh" "$stage/tenure-gpu/run"
python3 "$here/run.py" --print-sample >"$stage/tenure-gpu/sample.trace"
tar -czf "$archive" -C "$stage" tenure-gpu
echo "$archive"

#!/usr/bin/env bash
# Packs tenure, its GPU checks and NVIDIA's runtimes for a machine that has only a driver. Usage: bundle.sh [ARCHIVE]
set -euo pipefail
here=$(dirname "$0")
build="$here/../../build"
archive=${1:-$(realpath "$build")/tenure-gpu.tar.gz}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle="$stage/tenure-gpu"
install -D --strip -t "$bundle" "$build/tests/unit/pool/gpu_test" "$build/bench/bench-gpu" \
  "$build/tests/unit/buffer/gpu_buffer_test"
install -D --strip -t "$bundle/bin" "$build/bin/tenure"
install -D --strip -t "$bundle/lib" "$build"/lib/{libtenure.so.1,libtenure-agent.so,libtenure-agent-new.so}
ln -s lib/libtenure.so.1 "$bundle"
cmake --install "$build" --prefix "$bundle" --component carried >/dev/null
install -D -t "$bundle/cudart" "${TENURE_CACHE:?}"/cuda-runtimes/lib/*/site-packages/nvidia/*/lib/libcudart.so.*
install -m 644 -t "$bundle" "$here"/{run,checks,on_cuda,on_torch}.py "$here/../../bindings/python/tenure/_torch_cuda.py"
install "$here/start.sh" "$bundle/run"
python3 "$here/run.py" --print-sample >"$bundle/sample.trace"
tar -czf "$archive" -C "$stage" tenure-gpu
echo "$archive"

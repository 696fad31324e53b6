#!/usr/bin/env bash
# Usage: record.sh CHECKOUT FOLDER, as root, after `./dev test e2e` in CHECKOUT. Records real programs with that build.
# It works in namespaces of its own, so that no path or host name of the machine gets into the recordings.
set -euo pipefail
[[ ${1-} == --inside ]] || exec unshare --mount --uts "$0" --inside "$(realpath "$1")" "$(realpath "$2")"
checkout=$2 app=/opt/app tools=$(realpath "$(dirname "$0")")

hostname example
mount -t tmpfs none /opt
mkdir -p $app/{tenure,cache,models,recordings,unpacked,python/tenure}
cp "$tools/scopes.py" $app
cp "$checkout"/build/python/tenure/*.{py,so} $app/python/tenure
ln -s $app/tenure/build/lib $app/python/tenure
mount --bind "$3" $app/recordings
mount --bind -o ro "$checkout" $app/tenure
mount --bind -o ro "$TENURE_CACHE" $app/cache
# The programs' search paths name these two.
mount -t tmpfs none "$checkout"
mount -t tmpfs none "$TENURE_CACHE"
cd $app

build=$app/tenure/build programs=$app/tenure/tests/programs conda=$app/cache/conda python=$app/cache/venv/bin/python
PYTHONPATH=tenure/tests/e2e $python -c 'import onnx_models, pathlib, tiny_llama
tiny_llama.write_tiny_llama(onnx_models.write_models(pathlib.Path("models")) / "tiny.gguf")'
jars="$app/cache/jars/onnxruntime/*"
javac -d classes -cp "$jars" $programs/java/OrtScenarios.java

# record NAME LIBRARY_FOLDER ARGUMENT...
record() {
  env -i PATH=/usr/bin LD_LIBRARY_PATH="$build/lib:$2" PYTHONPATH=$app/python OMP_NUM_THREADS=1 \
    ORT_DISABLE_TELEMETRY=1 $build/bin/tenure run -o "$1" "${@:3}"
  cp "$1"/*.tenure "recordings/$1.tenure"
  chmod 644 "recordings/$1.tenure"
}

record onnxruntime-c-leak $conda/onnxruntime/lib -- $build/programs/ort_client models output
record onnxruntime-c-steady $conda/onnxruntime/lib -- $build/programs/ort_client models none
record onnxruntime-java-leak /usr/lib -- java -XX:TieredStopAtLevel=1 -Djava.io.tmpdir=unpacked \
  -cp "classes:$jars" OrtScenarios models result 4
record llama-leak $conda/llama/lib -- $build/programs/llama_client models/tiny.gguf leak
record llama-guard $conda/llama/lib --guard -- $build/programs/llama_client models/tiny.gguf misuse
record torch-pool /usr/lib --pool -- $conda/torch/bin/python $programs/python/unmodified.py tensors leak
record library-scopes /usr/lib -- $python scopes.py
record cuda-leak $build/cuda-test-driver -- $build/programs/cuda_client leak

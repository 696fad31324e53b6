# shellcheck shell=bash
# ./dev field: installs what the chosen pairs of tests/field need, and scores tenure on them.

# dependencies_pom LIST: a project that depends on each GROUP:ARTIFACT:VERSION[:CLASSIFIER] of LIST.
dependencies_pom() {
  local group artifact version classifier
  echo '<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>'
  echo '<groupId>com.acme</groupId><artifactId>parent</artifactId><version>1</version><dependencies>'
  while IFS=: read -r group artifact version classifier; do
    echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId><version>$version</version>"
    echo "${classifier:+<classifier>$classifier</classifier>}</dependency>"
  done < <(entries "$1")
  echo '</dependencies></project>'
}

# Unlike install_jars, it also takes what the artifacts depend on.
install_jar_closure() {
  rm -rf "$1"
  mkdir -p "$1"
  dependencies_pom "$2" >"$1/pom.xml"
  mvn --batch-mode --quiet --file "$1/pom.xml" -DoutputDirectory="$1" \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies >&2
}

# It borrows PyTorch from the tests' environment, since PyPI's build brings gigabytes of CUDA.
install_over_torch() {
  rm -rf "$1"
  "$TENURE_CACHE/conda/torch/bin/python" -m venv --system-site-packages "$1" &&
    "$1/bin/pip" install --quiet --no-compile --requirement "$2" >&2
}

install_target() {
  rm -rf "$1"
  "$TENURE_CACHE/venv/bin/pip" install --quiet --target "$1" --requirement "$2" >&2
}

# install_memray FOLDER LIST: for the Python of the cache's folder that has the same name below memray/.
install_memray() {
  rm -rf "$1"
  "$TENURE_CACHE/${1#"$TENURE_CACHE"/memray/}/bin/python" -m pip install --quiet --target "$1" \
    --requirement "$2" >&2
}

# need_field NEED: one word of a pair's `needs`, which is the folder that it takes in $TENURE_CACHE.
need_field() {
  local folder="$TENURE_CACHE/$1" name=${1#*/}
  case $1 in
    conda/*) need_conda "$name" ;;
    jars/field-*) provide "$folder" "${deps:?}/maven/$name.txt" install_jar_closure ;;
    jars/*) need_jars "$name" ;;
    field) need_conda torch && provide "$folder" "$deps/field.txt" install_over_torch ;;
    field-target) provide "$folder" "$deps/field-target.txt" install_target ;;
    heaptrack) need_apt bench-run ;;
    memray/*) provide "$folder" "$deps/field-memray.txt" install_memray ;;
    models/minilm) need_minilm || die "MiniLM could not be downloaded" ;;
    venv) need_venv ;;
    *) die "a pair needs '$1', which scripts/field.sh does not know" ;;
  esac
}

dev_field() {
  local need needs runner="${root:?}/tests/field/run.py"
  export PYTHONPATH="$root/tests/e2e"
  need_apt build java python
  need_venv
  if [[ ${1-} == shapes ]]; then
    dev_build product shapes
    exec python "$root/tests/field/shapes.py" "${@:2}"
  fi
  if [[ ${1-} == peers ]]; then
    runner="$root/tests/field/peers.py"
    shift
  fi
  needs=$(python "$runner" --needs "$@")
  # What is not a list of needs is the help.
  [[ $needs != usage:* ]] || exec python "$runner" --help
  for need in $needs; do need_field "$need"; done
  [[ ${TENURE_COMMAND-} ]] || dev_build
  exec python "$runner" "$@"
}

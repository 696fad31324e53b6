# shellcheck shell=bash
# ./dev lint: one linter per language, over every file or the named ones.

lint_files=()
clang="$TENURE_CACHE/conda/clang/bin"
native='\.(c|h|cpp|hpp)$'

# each PATTERN COMMAND...: runs COMMAND once, on the files whose path matches PATTERN.
each() { printf '%s\n' "${lint_files[@]}" | { grep -E "$1" || true; } | xargs -r -d '\n' "${@:2}"; }

lint_java() {
  local jars="$TENURE_CACHE/jars"
  each '\.java$' javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror -proc:none -d build/lint \
    -cp "$jars/onnxruntime/*:$jars/djl/*:$jars/junit/*:$jars/jmh/*:$jars/caches/*" -Xlint:-path,-classfile \
    -sourcepath "bindings/java/src/main/java:$(git ls-files '*.java' ':!bindings/java/src/main' ':!tests/field' | xargs dirname | sort -u | paste -sd:)"
}

# Parsing the standard library is a third of clang-tidy's time, so that is done once.
lint_native() {
  local flags=(--gcc-install-dir="$(dirname "$(c++ -print-libgcc-file-name)")" -O0 -fPIC) headers=build/lint/standard.hpp
  local status=0 tidy=(-P "$(nproc)" -n 1 "$clang/clang-tidy" -p build/lint --quiet "${flags[@]/#/--extra-arg=}")
  # A build compiles whole layers, so this preset gives each file's own command.
  cmake --preset lint --log-level WARNING >/dev/null || return
  local arm="$TENURE_CACHE/conda/portable-aarch64" triple=aarch64-conda-linux-gnu
  each '_aarch64\.cpp$' -I{} "$clang/clang-tidy" --quiet {} -- -std=gnu++20 -Isrc -Iinclude -idirafter /usr/include \
    --no-default-config --target=$triple --sysroot="$arm/$triple/sysroot" --gcc-toolchain="$arm" || status=1
  # These have flags that the parsed headers would not fit.
  local apart='(\.c|released/clients/.*\.cpp|blocks_torch\.cpp|torch_reports\.cpp)$' lint_files=("${lint_files[@]}")
  each "$apart" "${tidy[@]}" || status=1
  mapfile -t lint_files < <(printf '%s\n' "${lint_files[@]}" | grep -vE -e "$apart" -e '_aarch64\.cpp$')
  if (($(each '\.cpp$' -n 1 echo | wc -l) > 8)); then
    printf '#include <%s>\n' algorithm atomic chrono condition_variable deque filesystem functional map memory \
      mutex optional random set span string thread unordered_map vector >"$headers"
    "$clang/clang++-22" "${flags[@]}" -std=gnu++20 -fpch-instantiate-templates "$headers" -o "$headers.pch"
    tidy+=(--extra-arg=-include-pch --extra-arg="$PWD/$headers.pch")
  fi
  each '\.cpp$' "${tidy[@]}" && return $status
}

select_files() {
  cd "${root:?}" || return
  mapfile -t lint_files < <(git ls-files --cached --others --exclude-standard -- "$@" |
    grep -vxFf <(git ls-files --deleted))
}

dev_lint() {
  need_test_tools
  if [[ ${1-} == --fix ]]; then
    shift
    select_files "$@"
    each "$native" "$clang/clang-format" -i
    each '\.pyi?$' ruff check --quiet --fix-only
    each '\.pyi?$' ruff format --quiet
  fi
  run_linters "$@"
}

run_linters() {
  local status=0
  select_files "$@"
  say "lint: ${#lint_files[@]} files"
  each "$native" "$clang/clang-format" --dry-run --Werror || status=1
  each '\.pyi?$' ruff check --quiet || status=1
  each '\.pyi?$' ruff format --quiet --check || status=1
  each '^(src|scripts|bench|bindings/python|examples/python)/.*\.pyi?$' mypy || status=1
  each '^tests/field/[^/]*\.py$' mypy || status=1
  each '(\.sh|^dev|^\.ci/run)$' shellcheck --external-sources || status=1
  # The field suite's programs need libraries of their own, so ./dev field compiles them, with warnings as errors.
  mapfile -t lint_files < <(printf '%s\n' "${lint_files[@]}" | grep -v '^tests/field/')
  lint_java || status=1
  lint_native || status=1
  return $status
}

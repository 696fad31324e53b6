# shellcheck shell=bash
# ./dev lint: one linter per language, over every file or the named ones.

lint_files=()

# each PATTERN COMMAND...: runs COMMAND once, on the files whose path matches PATTERN.
each() { printf '%s\n' "${lint_files[@]}" | { grep -E "$1" || true; } | xargs -r -d '\n' "${@:2}"; }

lint_java() {
  local jars="$TENURE_CACHE/jars"
  each '\.java$' javac -J-XX:TieredStopAtLevel=1 -Xlint:all -Werror -proc:none -d build/lint \
    -cp "$jars/onnxruntime/*:$jars/djl/*:$jars/junit/*:$jars/jmh/*" -Xlint:-path \
    -sourcepath "bindings/java/src/main/java:$(git ls-files '*.java' ':!bindings/java/src/main' | xargs dirname | sort -u | paste -sd:)"
}

dev_lint() {
  local fix='' status=0 clang="$TENURE_CACHE/conda/clang/bin" native='\.(c|h|cpp|hpp)$'
  [[ ${1-} == --fix ]] && fix=1 && shift
  need_test_tools
  cd "${root:?}" || return
  mapfile -t lint_files < <(git ls-files --cached --others --exclude-standard -- "$@" |
    grep -vxFf <(git ls-files --deleted))
  if [[ -n $fix ]]; then
    each "$native" "$clang/clang-format" -i
    each '\.pyi?$' ruff check --quiet --fix-only
    each '\.pyi?$' ruff format --quiet
  fi
  cmake --preset test --log-level WARNING >/dev/null
  say "lint: ${#lint_files[@]} files"
  each "$native" "$clang/clang-format" --dry-run --Werror || status=1
  each '\.pyi?$' ruff check --quiet || status=1
  each '\.pyi?$' ruff format --quiet --check || status=1
  each '^(src|scripts|bench|bindings/python|examples/python)/.*\.pyi?$' mypy || status=1
  each '(\.sh|^dev|^\.ci/run)$' shellcheck --external-sources || status=1
  lint_java || status=1
  each '\.(c|cpp)$' -P "$(nproc)" -n 1 "$clang/clang-tidy" -p build --quiet \
    --extra-arg=--gcc-install-dir="$(dirname "$(c++ -print-libgcc-file-name)")" || status=1
  return $status
}

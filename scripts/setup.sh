# shellcheck shell=bash
# Installs what ./dev needs. The lists are in scripts/deps; all downloads go to $TENURE_CACHE.

export TENURE_CACHE="${TENURE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tenure}"
deps="${root:?}/scripts/deps"
mkdir -p "$TENURE_CACHE"

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 2
}

entries() { grep -hvE '^\s*(#|$)' "$@"; }

# provide FOLDER LIST INSTALLER: runs `INSTALLER FOLDER LIST` unless FOLDER was made from this very list.
provide() {
  local folder=$1 list=$2 installer=$3 wanted
  wanted=$(entries "$list" | sha256sum)
  mkdir -p "$(dirname "$folder")"
  (
    flock 9
    [[ -d $folder && $(cat "$folder.stamp" 2>/dev/null) == "$wanted" ]] && exit 0
    say "installing $(entries "$list" | xargs)"
    rm -f "$folder.stamp"
    "$installer" "$folder" "$list" || exit
    echo "$wanted" >"$folder.stamp"
  ) 9>"$folder.lock"
}

# as_root COMMAND...
as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Where ./dev cannot install, it lists what is missing.
need_without_apt() {
  local name
  for name in "$@"; do
    [[ $name =~ ^(build|java|python)$ ]] ||
      die "this needs Debian or Ubuntu, for the packages in scripts/deps/apt; build, run and python work anywhere"
  done
  "$root/scripts/missing.sh" --look-for cmake "$@" || exit
}

# need_apt NAME...: the packages of scripts/deps/apt/NAME.txt.
need_apt() {
  local name package missing=()
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    need_without_apt "$@"
    return
  fi
  for name in "$@"; do
    for package in $(entries "$deps/apt/$name.txt"); do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null || die "install these packages as root, then try again: ${missing[*]}"
  say "installing ${missing[*]}"
  as_root apt-get -qq update >&2
  # Debian 13 has no JDK 17; any later one will do.
  apt-cache show openjdk-17-jdk-headless &>/dev/null || missing=("${missing[@]/openjdk-17-/default-}")
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install \
    --no-install-recommends "${missing[@]}" >/dev/null
}

install_unpacked() {
  local packages package
  mapfile -t packages < <(entries "$2")
  rm -rf "$1"
  mkdir -p "$1/debs/partial"
  as_root apt-get -qq update >&2 || say "apt's lists could not be updated, so the present ones are used"
  apt-get -qq -o Debug::NoLocking=true -o Dir::Cache::Archives="$1/debs" -o APT::Sandbox::User="$(id -un)" install \
    --download-only --reinstall --no-install-recommends "${packages[@]}" >/dev/null || return
  for package in "$1"/debs/*.deb; do dpkg-deb --extract "$package" "$1" || return; done
  rm -rf "$1/debs"
}

# need_unpacked NAME...: the Debian packages of scripts/deps/unpacked/NAME.txt, with whatever they need that the system
# lacks, in $TENURE_CACHE/unpacked/NAME. Their scripts never run, so no service is started or enabled, and no user made.
need_unpacked() {
  local name
  for name in "$@"; do provide "$TENURE_CACHE/unpacked/$name" "$deps/unpacked/$name.txt" install_unpacked; done
}

install_venv() {
  [[ -x $1/bin/pip ]] || /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement "$2" >&2
}

need_venv() {
  provide "$TENURE_CACHE/venv" "$deps/requirements.txt" install_venv
  export PATH="$TENURE_CACHE/venv/bin:$PATH"
}

need_python() { provide "$TENURE_CACHE/python" "$deps/python.txt" install_venv; }

need_micromamba() {
  PATH="$PATH:$TENURE_CACHE/bin"
  command -v micromamba >/dev/null && return
  local release=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
  local program="$TENURE_CACHE/bin/micromamba"
  download "$release" "$program" "$(curl -fsSL "$release.sha256" | cut -c1-64)" ||
    die "micromamba could not be downloaded: install it, put it on the PATH and try again"
  chmod +x "$program"
}

install_conda() {
  local packages
  mapfile -t packages < <(entries "$2")
  need_micromamba
  rm -rf "$1"
  micromamba create --quiet --yes --root-prefix "$TENURE_CACHE/mamba" --prefix "$1" \
    --override-channels --channel conda-forge "${packages[@]}" >&2
}

# need_conda NAME...: the packages of scripts/deps/conda/NAME.txt, in $TENURE_CACHE/conda/NAME.
need_conda() {
  local name
  for name in "$@"; do provide "$TENURE_CACHE/conda/$name" "$deps/conda/$name.txt" install_conda; done
}

install_jars() {
  local artifact
  rm -rf "$1"
  for artifact in $(entries "$2"); do
    (cd "$TENURE_CACHE" && mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
      -Dartifact="$artifact" -DoutputDirectory="$1" >&2) || return
  done
}

# need_jars NAME...: the artifacts of scripts/deps/maven/NAME.txt, in $TENURE_CACHE/jars/NAME.
need_jars() {
  local name
  for name in "$@"; do provide "$TENURE_CACHE/jars/$name" "$deps/maven/$name.txt" install_jars; done
}

# all_lists KIND: the name of every list of that kind, but for those that only benchmarks or the long suites need.
all_lists() { basename -s .txt "$deps/$1"/*.txt | grep -vE '^(arm|bench-|field-|hosts-full$|packages$|portable)'; }

# download URL FILE SHA256
download() {
  [[ -f $2 ]] && return
  mkdir -p "$(dirname "$2")"
  say "downloading $1"
  if curl --fail --location --progress-bar --connect-timeout 10 --output "$2.$$" "$1" &&
    [[ $(sha256sum <"$2.$$") == "$3 "* ]]; then
    mv "$2.$$" "$2"
  else
    rm -f "$2.$$"
    return 1
  fi
}

need_minilm() {
  local source=https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main folder="$TENURE_CACHE/models/minilm"
  download "$source/vocab.txt" "$folder/vocab.txt" \
    07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3 &&
    download "$source/onnx/model.onnx" "$folder/model.onnx" \
      759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e
}

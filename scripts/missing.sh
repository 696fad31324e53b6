#!/usr/bin/env bash
# Says what a source build lacks, and which packages have it. The names are those of deps/distributions.txt.
#   missing.sh NAME...               for CMake, which has looked for itself
#   missing.sh --look-for USE...     exits with 0, silently, if CMake can take it from here
set -euo pipefail
table="$(dirname "${BASH_SOURCE[0]}")/deps/distributions.txt"

is_there() {
  local sign signs prefix prefixes
  IFS=, read -ra signs <<<"$1"
  IFS=: read -ra prefixes <<<"/usr:/usr/local${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
  for sign in "${signs[@]}"; do
    if [[ $sign == '<'* ]]; then
      for prefix in "${prefixes[@]}"; do compgen -G "$prefix/include/${sign:1:-1}" >/dev/null && return; done
    else
      command -v "$sign" >/dev/null && return
    fi
  done
  return 1
}

missing=("$@")
if [[ ${1-} == --look-for ]]; then
  missing=() lacks_a_program=false
  while read -r name use sign _; do
    [[ " ${*:2} " == *" $use "* ]] || continue
    [[ $sign == c++,* && ${CXX-} ]] && continue
    is_there "$sign" && continue
    missing+=("$name")
    [[ $sign == '<'* && $use == cmake ]] || lacks_a_program=true
  done <"$table"
  # CMake knows more places for a library than these, and lists what it cannot find.
  $lacks_a_program || exit 0
fi

# packages COLUMN
packages() {
  local row package packages found=()
  while read -ra row; do
    [[ " ${missing[*]} " == *" ${row[0]} "* ]] || continue
    IFS=, read -ra packages <<<"${row[$1]}"
    for package in "${packages[@]}"; do [[ " ${found[*]} " == *" $package "* ]] || found+=("$package"); done
  done <"$table"
  echo "${found[*]}"
}

names=$(printf '%s, ' "${missing[@]/#GCC/GCC 12 or later}")
cat >&2 <<TEXT
To build tenure, this machine still needs: ${names%, }.
  Debian, Ubuntu:  apt install $(packages 3)
  Fedora, RHEL:    dnf install $(packages 4)
  openSUSE:        zypper install $(packages 5)
  Arch:            pacman -S $(packages 6)
On RHEL and its kin, enable EPEL and CRB first; on 8 and 9, the compiler is in gcc-toolset-12.
TEXT
exit 2

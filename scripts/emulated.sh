#!/usr/bin/env bash
# emulated.sh COMMAND...: runs it where aarch64 programs start under qemu-user. The rest of the machine is not changed,
# which takes Linux 6.7.
set -euo pipefail
qemu="${TENURE_CACHE:?}/unpacked/arm/usr/bin/qemu-aarch64-static"
# ELF, and its number for the machine. With F the emulator is found from inside any root; with P it keeps argv[0].
rule=":aarch64:M:18:\\xb7\\x00::$qemu:FP"
# shellcheck disable=SC2016
exec unshare --user --map-root-user --mount sh -ec '
  mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
  printf %s "$0" >/proc/sys/fs/binfmt_misc/register
  exec "$@"' "$rule" "$@"

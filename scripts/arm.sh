# shellcheck shell=bash
# What the tests on aarch64 need, and the unit tests there.

# No package's scripts run, so /bin/sh and the loader's cache are missing.
install_arm_debian() {
  local package link downloads="$1.downloads"
  download_debian "$downloads" bookworm aarch64 "$2" || return
  rm -rf "$1"
  for package in "$downloads"/var/cache/apt/archives/*.deb; do dpkg-deb --extract "$package" "$1" || return; done
  rm -rf "$downloads"
  # The linker follows links from outside.
  find "$1" -type l -lname '/*' | while read -r link; do ln -sfnr "$1$(readlink "$link")" "$link"; done
}

install_arm_conda() { CONDA_SUBDIR=linux-aarch64 install_conda "$@"; }

install_arm_wheels() {
  rm -rf "$1"
  pip install --quiet --no-deps --only-binary :all: --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    --python-version 3.12 --target "$1" --requirement "$2" >&2
}

need_arm() {
  need_apt portable portable-aarch64
  need_unpacked arm
  provide "$TENURE_CACHE/debian/arm-aarch64" "${deps:?}/debian/arm.txt" install_arm_debian
  provide "$TENURE_CACHE/conda/arm-python" "$deps/conda/arm-python.txt" install_arm_conda
  provide "$TENURE_CACHE/arm-wheels" "$deps/arm-wheels.txt" install_arm_wheels
}

# test_arm RESULTS [CTEST_ARGUMENT...]: once for each size of page.
test_arm() {
  # These fail each allocation in a child of its own, which takes the emulator minutes, and for the heap half an hour.
  local bytes left_out='^heap_faults\.' status=0 build="${root:?}/build/arm"
  need_arm
  cmake -S "$root" -B "$build" -G Ninja --log-level WARNING --toolchain "$root/cmake/Emulated.cmake" -DTENURE_TESTS=ON \
    -DTENURE_CACHE="$TENURE_CACHE" -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache >/dev/null &&
    cmake --build "$build" --target emulated >&2 || return
  for bytes in 4096 16384 65536; do
    ((bytes == 4096)) || left_out='_faults\.'
    # With SVE, the emulator checks memcpy against its own 4 KiB pages, and faults on the rest of the loader's last one.
    QEMU_CPU=neoverse-n1 QEMU_PAGESIZE=$bytes QEMU_LD_PREFIX="$TENURE_CACHE/debian/arm-aarch64" "$root/scripts/emulated.sh" \
      ctest --test-dir "$build" --parallel "$(nproc)" --timeout 1800 --output-on-failure --no-tests=error \
      --output-junit "${1%.xml}-$bytes.xml" --exclude-regex "$left_out" "${@:2}" || status=1
  done
  return $status
}

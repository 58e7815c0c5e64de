#!/usr/bin/env bash
# Installs CUDA's and HIP's run-time compilers, disassemblers and headers, none of which needs a GPU, and prints the
# variables that name them. Use: eval "$(.ci/gpu-toolchains.sh)". It needs micromamba, and Debian for HIP's headers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)/out/toolchains

from_conda_forge() {
  local folder=$root/$1
  shift
  [[ $(cat "$folder/.packages" 2>/dev/null) == "$*" ]] && return
  rm -rf "$folder"
  micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$folder/.packages"
}

from_conda_forge cuda cuda-version=13.0 cuda-nvrtc cuda-nvrtc-dev cuda-cudart-dev cuda-driver-dev cuda-cuobjdump cuda-nvdisasm
from_conda_forge cuda-12 cuda-version=12 cuda-nvrtc cuda-nvrtc-dev cuda-cudart-dev cuda-driver-dev
from_conda_forge hip 'hip-runtime-amd=6.3'

# conda-forge has no headers for HIP. Debian's are unpacked, not installed, as its HIP is too old to use.
if [[ ! -d $root/hip-headers/usr/include/hip ]]; then
  mkdir -p "$root/hip-headers/lists/partial"
  (
    cd "$root/hip-headers"
    apt-get download -qq libamdhip64-dev ||
      { apt-get -o Dir::State::Lists="$PWD/lists" update -qq && apt-get -o Dir::State::Lists="$PWD/lists" download -qq libamdhip64-dev; }
    dpkg --extract libamdhip64-dev_*.deb .
  ) >&2
fi

printf 'export %s=%q\n' \
  WARPWEFT_TEST_CUDA "$root/cuda" \
  WARPWEFT_TEST_CUDA_12 "$root/cuda-12" \
  WARPWEFT_TEST_HIP "$root/hip" \
  WARPWEFT_TEST_HIP_HEADERS "$root/hip-headers/usr/include"

# What ./dev needs before any command: system packages, .venv and a build.
# shellcheck shell=bash

export GRAFT_CACHE=${GRAFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/graft}
# These let ccache reuse the precompiled header, and objects of another checkout.
export CCACHE_DIR=${CCACHE_DIR:-$GRAFT_CACHE/ccache}
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

TOOL_PACKAGES=(ca-certificates ccache cmake flatbuffers-compiler git libboost-context-dev
  libdnnl-dev libflatbuffers-dev libgomp1 libzstd-dev ninja-build python3 python3-venv zlib1g-dev)
MLIR_PACKAGES=(clang-22 liblld-22-dev libmlir-22-dev libpolly-22-dev lld-22 llvm-22-dev
  llvm-22-tools mlir-22-tools)

die() {
  printf 'dev: %s\n' "$@" >&2
  exit 1
}

is_debian() {
  [[ -r /etc/os-release ]] && grep -qx 'ID=debian' /etc/os-release
}

# Elsewhere than on Debian this does nothing, and whatever is missing is reported when it is needed.
install_packages() {
  is_debian || return 0
  local package missing=() as_root=()
  for package; do
    dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "dev: installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null ||
    die "these packages could not be installed: ${missing[*]}" \
      "if this release lacks LLVM 22, build or unpack MLIR 22 and set MLIR_DIR"
}

install_toolchain() {
  install_packages "${TOOL_PACKAGES[@]}"
  if [[ -z ${MLIR_DIR:-} ]] && is_debian; then
    install_packages "${MLIR_PACKAGES[@]}"
    MLIR_DIR=/usr/lib/llvm-22/lib/cmake/mlir
  fi
  local tool missing=()
  [[ -f ${MLIR_DIR:-}/MLIRConfig.cmake ]] || missing+=("MLIR 22")
  for tool in cmake ninja flatc python3; do
    command -v $tool >/dev/null || missing+=("$tool")
  done
  ((${#missing[@]} == 0)) || die "not found: ${missing[*]}. Graft needs:" \
    "  MLIR 22 with LLVM's NVPTX target, lld's libraries and FileCheck," \
    "    and MLIR_DIR set to the folder that holds MLIRConfig.cmake" \
    "  a C++17 compiler, CMake 3.22, Ninja, and Python 3.11 with venv" \
    "  FlatBuffers with flatc, Boost.Context, zlib and zstd, with their headers"
}

# install_python EXTRA installs the package with one of its extras, once for each pyproject.toml.
install_python() {
  local stamp=.venv/.installed-$1
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  cmp -s pyproject.toml "$stamp" && return
  echo "dev: installing Python packages ($1)"
  .venv/bin/pip install --quiet --editable ".[$1]"
  cp pyproject.toml "$stamp"
}

has_cuda_toolkit() {
  local root
  for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "$(dirname "$(command -v ptxas || echo .)")/.." \
    /usr/local/cuda; do
    [[ -x $root/bin/ptxas && -f $root/nvvm/libdevice/libdevice.10.bc ]] && return
  done
  return 1
}

configure() {
  local bin=$MLIR_DIR/../../../bin options=(-DMLIR_DIR="$MLIR_DIR")
  if [[ -z ${CXX:-} && -x $bin/clang++ ]]; then
    bin=$(cd "$bin" && pwd)
    options+=(-DCMAKE_C_COMPILER="$bin/clang" -DCMAKE_CXX_COMPILER="$bin/clang++")
    [[ ! -x $bin/ld.lld ]] || options+=(-DCMAKE_{EXE,SHARED}_LINKER_FLAGS=-fuse-ld=lld)
  fi
  ! command -v ccache >/dev/null || options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
  cmake -S . -B build -G Ninja --log-level=WARNING "${options[@]}"
}

set_up() {
  install_toolchain
  install_python dev
  if ! has_cuda_toolkit; then
    install_python cuda
    mkdir -p build
    ln -sfn "$PWD"/.venv/lib/python3*/site-packages/nvidia/cu13 build/cuda
  fi
  [[ -f build/build.ninja ]] || configure
  cmake --build build --parallel "$(nproc)"
  ln -sfn ../../build python/graft/_native
  ln -sf ../../build/bin/graft-{compile,opt} .venv/bin/
}

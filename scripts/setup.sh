# What ./dev needs before any command: system packages, .venv and a build.
# shellcheck shell=bash

export GRAFT_CACHE=${GRAFT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/graft}
# These let ccache reuse the precompiled header, and objects of an earlier checkout in this place.
export CCACHE_DIR=${CCACHE_DIR:-$GRAFT_CACHE/ccache}
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

TOOL_PACKAGES=(ca-certificates ccache cmake git libdnnl-dev libgomp1 ninja-build python3 python3-venv)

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

# CMake says what else is missing.
install_toolchain() {
  local packages tool
  mapfile -t packages < <(grep -v '^#' cmake/debian-packages.txt && echo libclang-rt-22-dev)
  [[ -z ${MLIR_DIR:-} ]] || mapfile -t packages < <(printf '%s\n' "${packages[@]}" | grep -v -- -22)
  install_packages "${TOOL_PACKAGES[@]}" "${packages[@]}"
  for tool in cmake ninja python3; do
    command -v $tool >/dev/null ||
      die "$tool is not found; Graft needs CMake 3.22, Ninja, and Python 3.11 with venv"
  done
  ! command -v ccache >/dev/null || export CMAKE_CXX_COMPILER_LAUNCHER=ccache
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
    [[ -x $root/bin/ptxas && -f $root/nvvm/libdevice/libdevice.10.bc ]] &&
      export CUDA_HOME=$root && return
  done
  return 1
}

set_up() {
  install_toolchain
  install_python dev
  if ! has_cuda_toolkit; then
    install_python cuda
    mkdir -p build
    ln -sfn "$PWD"/.venv/lib/python3*/site-packages/nvidia/cu13 build/cuda
  fi
  [[ -f build/build.ninja ]] || cmake -S . -B build -G Ninja --log-level=WARNING
  cmake --build build --parallel "$(nproc)"
  ln -sfn ../../build python/graft/_native
}

# Packs what a machine with a GPU, PyTorch and transformers needs to check and time Graft.
# shellcheck shell=bash

make_gpu_bundle() {
  local archive=${1:-out/graft-gpu.tar.gz} root=build/bundle/graft-gpu
  local native=$root/python/graft/_native info=$root/python/graft_mlir-0.dist-info
  cmake --build build --target GraftStaticTools
  rm -rf "$root"
  mkdir -p "$native"/{bin,lib} "$info" "$root/test" "$(dirname "$archive")"
  tar -c --exclude=_native python/graft python/_graft_tools | tar -x -C "$root"
  cp build/bin/graft-{compile,opt,run} "$native/bin"
  cp build/lib/libGraftStaticTools.so "$native/lib/libGraftTools.so"
  cp build/lib/libGraft{Runtime,Simulator,Delegate-cublaslt}.so "$native/lib"
  cp -r test/{conformance,gpu,python,reference,versions} "$root/test"
  cp -r benchmarks pyproject.toml "$root"
  # The part "features" takes these where the machine has no pytest.
  mkdir "$root/spare"
  local packages
  packages=$(.venv/bin/python -c 'import pathlib, pytest; print(pathlib.Path(pytest.__file__).parents[1])')
  cp -r "$packages"/{_pytest,py.py} "$packages"/{pytest,pluggy,iniconfig,pygments}{,-*.dist-info} "$root/spare"
  # These let torch.compile find the backend by its name.
  printf 'Metadata-Version: 2.1\nName: graft-mlir\nVersion: 0\n' >"$info/METADATA"
  printf '[torch_dynamo_backends]\ngraft = graft._dynamo._backend:backend\n' >"$info/entry_points.txt"
  cat >"$root/run" <<'EOF'
#!/bin/sh
root=$(cd "$(dirname "$0")" && pwd)
export PYTHONPATH="$root/python${PYTHONPATH:+:$PYTHONPATH}" HF_HUB_OFFLINE=1
exec "${PYTHON:-python3}" "$root/test/gpu/check.py" "$@"
EOF
  chmod +x "$root/run"
  tar -czf "$archive" --exclude=__pycache__ -C build/bundle graft-gpu
  echo "dev: wrote $archive ($(du -m "$archive" | cut -f1) MB); unpack it and call graft-gpu/run"
}

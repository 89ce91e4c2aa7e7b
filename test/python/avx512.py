"""Runs the kernels that are emitted for AVX-512 on a processor that has only AVX2.

LLVM splits their vectors, so all of Graft's part runs, but not LLVM's for AVX-512.
"""

import re

from stages import get_pipeline, run_tool

# vdpbf16ps, as Intel's manual defines it but for subnormal numbers.
PAIR_PRODUCT = """
llvm.func internal @pair_product(%sum: vector<16xf32>, %a: vector<32xi16>, %b: vector<32xi16>)
    -> vector<16xf32> {{
  %zero = llvm.mlir.zero : vector<32xi16>
  %wide_a = llvm.shufflevector %zero, %a {widen} : vector<32xi16>
  %wide_b = llvm.shufflevector %zero, %b {widen} : vector<32xi16>
  %x = llvm.bitcast %wide_a : vector<64xi16> to vector<32xf32>
  %y = llvm.bitcast %wide_b : vector<64xi16> to vector<32xf32>
  %all = llvm.fmul %x, %y : vector<32xf32>
  %odd = llvm.shufflevector %all, %all {odd} : vector<32xf32>
  %even = llvm.shufflevector %all, %all {even} : vector<32xf32>
  %half = llvm.fadd %sum, %odd : vector<16xf32>
  %whole = llvm.fadd %half, %even : vector<16xf32>
  llvm.return %whole : vector<16xf32>
}}""".format(
    widen=[at for lane in range(32, 64) for at in (0, lane)],
    odd=list(range(1, 32, 2)),
    even=list(range(0, 32, 2)),
)


# vpdpbusd, likewise.
BYTE_PRODUCT = """
llvm.func internal @byte_product(%sum0: vector<16xi32>, %a: vector<64xi8>, %b: vector<64xi8>)
    -> vector<16xi32> {{
  %x = llvm.zext %a : vector<64xi8> to vector<64xi32>
  %y = llvm.sext %b : vector<64xi8> to vector<64xi32>
  %all = llvm.mul %x, %y : vector<64xi32>
  {}
  llvm.return %sum4 : vector<16xi32>
}}""".format(
    "\n".join(
        f"%part{at} = llvm.shufflevector %all, %all {list(range(at, 64, 4))} : vector<64xi32>\n"
        f"%sum{at + 1} = llvm.add %sum{at}, %part{at} : vector<16xi32>"
        for at in range(4)
    )
)


def emit(ir, options):
    """Return the kernels in the LLVM dialect, and the passes that are left."""
    first, rest = re.split(r", *graft-link-cpu{.*?}", get_pipeline(options))
    return run_tool("graft-opt", ir, f"--pass-pipeline={first})").decode(), rest


def link(kernels, rest):
    """Return the bytes of a .graft file."""
    intrinsic = 'llvm.call_intrinsic "llvm.x86.avx512bf16.dpbf16ps.512"'
    if intrinsic in kernels:
        kernels = kernels.replace(intrinsic, "llvm.call @pair_product")
        kernels = kernels.replace("vector<32xbf16>", "vector<32xi16>")
        kernels = re.sub(r"module @kernels.*", lambda line: line[0] + PAIR_PRODUCT, kernels)
    intrinsic = 'llvm.call_intrinsic "llvm.x86.avx512.vpdpbusd.512"'
    if intrinsic in kernels:
        kernels = kernels.replace(intrinsic, "llvm.call @byte_product")
        kernels = re.sub(r"module @kernels.*", lambda line: line[0] + BYTE_PRODUCT, kernels)
    pipeline = f"--pass-pipeline=builtin.module(graft-link-cpu{{arch=x86-64-v3}}{rest}"
    return run_tool("graft-compile", run_tool("graft-opt", kernels, pipeline).decode(), "-o", "-")

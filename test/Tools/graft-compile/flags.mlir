// The default product is an artifact, and compiling twice gives the same bytes.
// RUN: graft-compile %s -o %t.graft
// RUN: head -c 8 %t.graft | FileCheck %s --check-prefix=ARTIFACT
// RUN: graft-compile %s -o %t.again
// RUN: cmp %t.graft %t.again
// ARTIFACT: GRAFT

// Bytecode is as good an input as text, and the standard streams as good as files.
// RUN: graft-opt %s --emit-bytecode | graft-compile --target=cuda-sim -o - > %t.piped
// RUN: head -c 8 %t.piped | FileCheck %s --check-prefix=ARTIFACT

// The kernels can be written alone, as a shared object or a cubin.
// RUN: graft-compile %s --emit=object -o %t.so
// RUN: llvm-readobj --file-headers %t.so | FileCheck %s --check-prefix=SHARED
// SHARED: Type: SharedObject
// RUN: graft-compile %s --target=cuda --emit=object -o %t.cubin
// RUN: llvm-readobj --file-headers %t.cubin | FileCheck %s --check-prefix=CUBIN
// CUBIN: Machine: EM_CUDA

// PTX is for the architecture that is asked for, or else for sm_80.
// RUN: graft-compile %s --target=cuda --emit=ptx -o - | FileCheck %s --check-prefix=PTX -DARCH=sm_80
// RUN: graft-compile %s --target=cuda --arch=sm_90 --emit=ptx -o - \
// RUN:   | FileCheck %s --check-prefix=PTX -DARCH=sm_90
// PTX: .target [[ARCH]]
// PTX: .entry loop_

// Weights are frozen unless the user says otherwise. MLIR's debugging flags show it.
// RUN: graft-compile %s -o %t --target=cuda --mlir-print-ir-after=convert-graft-to-plan 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FROZEN
// FROZEN: plan.input "model.weight" frozen
// RUN: graft-compile %s -o %t --target=cuda --freeze=false \
// RUN:   --mlir-print-ir-after=convert-graft-to-plan 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LIVE
// LIVE: plan.input "model.weight" static :

// Flags still hold after the kernels have been linked.
// RUN: graft-opt %s --graft-compile=target=cpu --mlir-print-op-generic \
// RUN:   | FileCheck %s --check-prefix=GENERIC
// GENERIC: "plan.program"()

// Listing the operators needs no input and no output.
// RUN: graft-compile --list-operators | FileCheck %s --check-prefix=OPERATORS
// OPERATORS: aten.add.Tensor
// OPERATORS: aten.view.default

func.func @forward(
    %w: tensor<64xf32> {graft.origin = #graft.parameter<"model.weight">},
    %x: tensor<64xf32> {graft.origin = #graft.argument<"x">})
    -> tensor<64xf32> {
  %0 = graft.binary mul %w, %x : tensor<64xf32>
  return %0 : tensor<64xf32>
}

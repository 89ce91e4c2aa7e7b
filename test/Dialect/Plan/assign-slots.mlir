// RUN: graft-opt %s --plan-assign-slots --split-input-file | FileCheck %s

// Buffers share a slot only if no step needs both, and persistent ones take none.
!buffer = !plan.buffer<tensor<4xf32>>
// CHECK-LABEL: plan.program
plan.program {
  // CHECK: plan.alloc persistent :
  %kept = plan.alloc persistent : !buffer
  // CHECK: plan.alloc scratch slot 0
  %a = plan.alloc scratch : !buffer
  // CHECK: plan.alloc scratch slot 1
  %b = plan.alloc scratch : !buffer
  // CHECK: plan.alloc scratch slot 0
  %c = plan.alloc scratch : !buffer
  plan.call "d"(%kept) <> -> (%a) {payload = ""} : (!buffer) -> (!buffer)
  plan.call "d"(%a) <> -> (%b) {payload = ""} : (!buffer) -> (!buffer)
  plan.call "d"(%b) <> -> (%c) {payload = ""} : (!buffer) -> (!buffer)
} {guards = [], reported = #graft.sizes<>, signature = "", symbols = []}

// -----

// A buffer keeps its slot until its last use.
!buffer = !plan.buffer<tensor<4xf32>>
// CHECK-LABEL: plan.program
plan.program {
  %x = plan.input "x" : !buffer
  // CHECK: plan.alloc scratch slot 0
  %early = plan.alloc scratch : !buffer
  // CHECK: plan.alloc scratch slot 1
  %between = plan.alloc scratch : !buffer
  plan.call "d"(%x) <> -> (%early) {payload = ""} : (!buffer) -> (!buffer)
  plan.call "d"(%x) <> -> (%between) {payload = ""} : (!buffer) -> (!buffer)
  plan.call "d"(%early) <> -> (%x) {payload = ""} : (!buffer) -> (!buffer)
} {guards = [], reported = #graft.sizes<>, signature = "", symbols = []}

// -----

// A buffer takes the free slot that fits best at the hinted size.
!small = !plan.buffer<tensor<4xf32>>
!large = !plan.buffer<tensor<1000xf32>>
!dynamic = !plan.buffer<tensor<?xf32, #graft.sizes<s0>>>
// CHECK-LABEL: plan.program
plan.program {
  %x = plan.input "x" : !dynamic
  // CHECK: plan.alloc scratch slot [[LARGE:[0-9]+]] : <tensor<1000xf32>>
  %large = plan.alloc scratch : !large
  %small = plan.alloc scratch : !small
  // CHECK: plan.alloc scratch slot [[LARGE]] : <tensor<?xf32, #graft.sizes<s0>>>
  %dynamic = plan.alloc scratch : !dynamic
  plan.call "d"(%x) <> -> (%large, %small) {payload = ""} : (!dynamic) -> (!large, !small)
  plan.call "d"(%x) <> -> (%dynamic) {payload = ""} : (!dynamic) -> (!dynamic)
} {guards = [], reported = #graft.sizes<>, signature = "", symbols = [#graft.symbol<hint = 900>]}

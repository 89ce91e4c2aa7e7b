// The report says why a delegate does not own a weight or a buffer.
// RUN: env LD_LIBRARY_PATH=%build/test/delegates graft-opt %s --graft-prepare --graft-explain -o /dev/null \
// RUN:   | FileCheck %s
// RUN: env LD_LIBRARY_PATH=%build/test/delegates graft-opt %s --graft-prepare=freeze=false \
// RUN:   --graft-explain=format=json -o /dev/null | FileCheck %s --check-prefix=JSON

!t = tensor<2xf32>
#npu = #graft.delegate<name = "npu", mutates = true>

// Each entry point that writes a shared buffer may own it.
// CHECK-LABEL: entry point owns
// CHECK-NEXT: region 0: npu, 1 ops, owns 16 bytes, takes 0, gives 0
// CHECK-NOT: cannot own
// JSON:      "denied": [
// JSON-NEXT:   {
// JSON-NEXT:     "path": "m.w",
// JSON-NEXT:     "reason": "that tensor is not frozen",
// JSON-NEXT:     "region": 0
func.func @owns(%b: !t {graft.origin = #graft.buffer<"m.b">}, %w: !t {graft.origin = #graft.parameter<"m.w">})
    -> (!t {graft.writes = #graft.path<"m.b">}) attributes {graft.delegates = [#npu]} {
  %0 = graft.binary add %b, %w {graft.claim = "npu"} : !t
  return %0 : !t
}

// CHECK-LABEL: entry point reads
// CHECK: npu cannot own m.b: another entry point writes that tensor
func.func @reads(%b: !t {graft.origin = #graft.buffer<"m.b">}) -> !t attributes {graft.delegates = [#npu]} {
  %0 = graft.unary exp %b {graft.claim = "npu"} : !t
  return %0 : !t
}

// CHECK-LABEL: entry point shares
// CHECK: npu cannot own m.b: it is not the only user
func.func @shares(%b: !t {graft.origin = #graft.buffer<"m.b">})
    -> (!t {graft.writes = #graft.path<"m.b">}, !t) attributes {graft.delegates = [#npu]} {
  %0 = graft.unary exp %b {graft.claim = "npu"} : !t
  %1 = graft.unary sin %b : !t
  return %0, %1 : !t, !t
}

// A call that fails a check writes nothing.
// CHECK-LABEL: entry point checks
// CHECK: npu cannot own m.b: a later check must leave it unchanged
func.func @checks(%b: !t {graft.origin = #graft.buffer<"m.b">})
    -> (!t {graft.writes = #graft.path<"m.b">}) attributes {graft.delegates = [#npu]} {
  %0 = graft.unary exp %b {graft.claim = "npu"} : !t
  %least = graft.reduce min %0 [0] : !t -> tensor<f32>
  %one = graft.full 1.0 : f32 -> tensor<f32>
  %holds = graft.compare ge %least, %one : tensor<f32> -> tensor<i1>
  graft.check %holds "small"
  return %0 : !t
}

// CHECK-LABEL: entry point branches
// CHECK: npu cannot own m.b: its region is inside a branch or a loop
func.func @branches(%b: !t {graft.origin = #graft.buffer<"m.b">}, %c: tensor<i1>)
    -> (!t {graft.writes = #graft.path<"m.b">}) attributes {graft.delegates = [#npu]} {
  %0 = graft.if %c -> !t {
    %1 = graft.unary exp %b {graft.claim = "npu"} : !t
    graft.yield %1 : !t
  } else {
    graft.yield %b : !t
  }
  return %0 : !t
}

// A library must ask for state itself.
// CHECK-LABEL: entry point old
// CHECK: v1 cannot own m.b: it does not declare that it handles mutation{{$}}
func.func @old(%b: !t {graft.origin = #graft.buffer<"m.b">}, %w: !t {graft.origin = #graft.parameter<"m.w">})
    -> (!t {graft.writes = #graft.path<"m.b">})
    attributes {graft.delegates = [#graft.delegate<name = "v1", library = "libGraftDelegate-v1.so", mutates = true>]} {
  %0 = graft.binary mul %b, %w : !t
  return %0 : !t
}

// With nothing frozen, the cause may be the option.
// CHECK-LABEL: entry point thawed
// CHECK: npu cannot own m.b: it does not declare that it handles mutation, or freeze is off
func.func @thawed(%b: !t {graft.origin = #graft.buffer<"m.b">})
    -> (!t {graft.writes = #graft.path<"m.b">}) attributes {graft.delegates = [#graft.delegate<name = "npu">]} {
  %0 = graft.unary exp %b {graft.claim = "npu"} : !t
  return %0 : !t
}

graft_dialect(Dialect/Graft/IR Graft graft)
graft_tablegen(Dialect/Graft/Transforms/Passes.td Dialect/Graft/Transforms/Passes.h.inc
  -gen-pass-decls -name GraftTransforms)
graft_dialect(Dialect/Plan Plan plan)
graft_tablegen(Dialect/Plan/Passes.td Dialect/Plan/Passes.h.inc -gen-pass-decls -name Plan)
graft_tablegen(Delegates/Passes.td Delegates/Passes.h.inc -gen-pass-decls -name GraftDelegates)
graft_tablegen(Conversion/Passes.td Conversion/Passes.h.inc -gen-pass-decls -name GraftConversion)
graft_tablegen(Codegen/Passes.td Codegen/Passes.h.inc -gen-pass-decls -name GraftCodegen)
graft_flatbuffers(Artifact/Schema.fbs)

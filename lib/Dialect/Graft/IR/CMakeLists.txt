graft_library(GraftDialect
  ControlFlow.cpp
  ConventionVerifier.cpp
  Delegation.cpp
  GraftAttrs.cpp
  GraftDialect.cpp
  GraftOps.cpp
  Lifetimes.cpp
  MemoryDonors.cpp
  ModuleSelection.cpp
  OpVerifiers.cpp
  Scopes.cpp
  SharedState.cpp
  Signature.cpp
  SignatureVerifiers.cpp
  SymbolRanges.cpp
  LINK GraftSupport
)

graft_library(GraftDialect
  ConventionVerifier.cpp
  Delegation.cpp
  GraftAttrs.cpp
  GraftDialect.cpp
  GraftOps.cpp
  ModuleSelection.cpp
  OpVerifiers.cpp
  Scopes.cpp
  Signature.cpp
  SignatureVerifiers.cpp
  LINK GraftSupport
)

graft_library(GraftDialect
  ConventionVerifier.cpp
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

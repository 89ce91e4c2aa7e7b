//===- TermEmitter.h - Turns terms into ops and branches --------*- C++ -*-===//

#ifndef GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMEMITTER_H
#define GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMEMITTER_H

#include "Terms.h"

namespace graft::paths {

/// Fills one block, in which the choices on one condition are one `graft.if`.
class TermEmitter {
public:
  /// What a function's emitters share. A term is emitted again only where the
  /// last copy is out of scope.
  struct Emitted {
    std::map<Ref, mlir::Value> values;
    std::map<Ref, unsigned> sizes;
    /// The function's table, which grows by each late symbol.
    llvm::SmallVector<mlir::Attribute> symbols;
  };

  /// `visible` are the terms that the blocks around it have.
  TermEmitter(Terms &terms, Emitted &emitted, TermSet visible,
              mlir::Block &block)
      : terms(terms), emitted(emitted), visible(std::move(visible)),
        block(block) {}

  /// Adds what these always need, in the order of the model as far as can be.
  void emit(llvm::ArrayRef<Ref> wanted);

private:
  void emitOperands(llvm::ArrayRef<Term *> users);
  void emitWithOperands(Term *term);
  void emitOp(Term *term);
  void emitBranch(llvm::ArrayRef<Term *> choices);

  Terms &terms;
  Emitted &emitted;
  TermSet visible, pending, started;
  mlir::Block &block;
};

} // namespace graft::paths

#endif // GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMEMITTER_H

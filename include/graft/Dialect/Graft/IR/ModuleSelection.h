//===- ModuleSelection.h - Applies selectors to programs --------*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_MODULESELECTION_H
#define GRAFT_DIALECT_GRAFT_IR_MODULESELECTION_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include "llvm/ADT/MapVector.h"

namespace graft {

/// Says which of several selectors governs each module of some programs.
///
/// A selector is written from inside the root, as a state-dict key is; one that
/// matches nothing that way may start with the root's name. It governs what it
/// matches and everything below. The most specific wins, then the one that
/// matched deeper, then the later.
class ModuleSelection {
public:
  struct Choice {
    unsigned selector;
    /// Whether it matched a module above this one.
    bool inherited;
  };

  /// Reports a selector that is malformed or that matches in no program.
  static mlir::FailureOr<ModuleSelection>
  get(llvm::ArrayRef<mlir::func::FuncOp> programs,
      llvm::ArrayRef<std::string> selectors);

  /// For the modules that some selector governs, in the order of the table.
  const llvm::MapVector<ModuleAttr, Choice> &getChoices() const {
    return choices;
  }

private:
  llvm::MapVector<ModuleAttr, Choice> choices;
};

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_MODULESELECTION_H

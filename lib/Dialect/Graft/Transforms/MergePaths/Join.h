//===- Join.h - Joins what the two arms of a branch compute -----*- C++ -*-===//

#ifndef GRAFT_LIB_TRANSFORMS_MERGEPATHS_JOIN_H
#define GRAFT_LIB_TRANSFORMS_MERGEPATHS_JOIN_H

#include "Terms.h"

namespace graft::paths {

/// Works back from what the arms give. Two ops from the same line of the model
/// become one after the branch. Where they stop matching there is a choice.
class Join {
public:
  /// `common` is what is computed whichever way the branch goes, and `weights`
  /// are the inputs that no call gives or writes.
  Join(Terms &terms, mlir::Operation *decision, Ref condition, TermSet common,
       const TermSet &weights)
      : terms(terms), decision(decision), condition(condition),
        common(std::move(common)), weights(weights) {}

  /// What is `first` if the condition holds, and `second` if not. Reports an
  /// error if no one value can be both.
  mlir::FailureOr<Ref> joinValues(Ref first, Ref second);
  /// What has the effects of `first` if the condition holds, else of `second`.
  llvm::SmallVector<Ref> joinEffects(llvm::ArrayRef<Ref> first,
                                     llvm::ArrayRef<Ref> second);

private:
  using Pair = std::pair<Ref, Ref>;

  bool isWeight(Ref ref);
  bool canChoose(Ref first, Ref second);
  bool canPair(Ref first, Ref second);
  /// Whether they come from one piece of code, which can follow the branch.
  bool canMerge(Ref first, Ref second);
  Ref merge(Ref first, Ref second);
  Ref choose(Ref first, Ref second);
  Ref join(Ref first, Ref second);

  Terms &terms;
  mlir::Operation *decision;
  Ref condition;
  TermSet common;
  const TermSet &weights;
  std::map<Pair, bool> mergeable;
  std::map<Pair, Ref> joined;
};

} // namespace graft::paths

#endif // GRAFT_LIB_TRANSFORMS_MERGEPATHS_JOIN_H

//===- ConventionVerifier.cpp - Constraints of #graft.convention ----------===//

#include "graft/Dialect/Graft/IR/Signature.h"

using namespace mlir;
using namespace graft;

namespace {
/// Each check gives what is wrong with a rule, or an empty string.
class ConventionChecker {
public:
  ConventionChecker(func::FuncOp function, ConventionAttr convention)
      : function(function), convention(convention),
        passed(function.getNumArguments()), given(function.getNumResults()) {}

  StringRef check(ArgumentRuleAttr rule);
  StringRef check(ResultRuleAttr rule);
  bool coversSignature() const { return passed.all() && given.all(); }

private:
  StringRef checkWrite(unsigned original);

  func::FuncOp function;
  ConventionAttr convention;
  BitVector passed, given;
};
} // namespace

StringRef ConventionChecker::check(ArgumentRuleAttr rule) {
  if (getPaths(rule.getOrigin()).empty())
    return "needs an origin";
  ArgumentKind kind = rule.getKind();
  std::optional<unsigned> position = rule.getPosition();
  if (kind == ArgumentKind::Size || kind == ArgumentKind::Guarded ||
      kind == ArgumentKind::Dropped) {
    if (position)
      return "is not passed, so has no position";
    if (kind == ArgumentKind::Size &&
        !isa_and_present<SizeAttr>(rule.getValue()))
      return "needs a #graft.size";
    return kind == ArgumentKind::Guarded && !rule.getValue() ? "needs a value"
                                                             : "";
  }
  if (!position || *position >= passed.size() || passed[*position])
    return "needs a position of its own in the function";
  passed.set(*position);
  Type type = function.getArgumentTypes()[*position];
  bool matches = kind == ArgumentKind::Tensor   ? isSizedTensor(type)
                 : kind == ArgumentKind::Scalar ? type.isInteger(64)
                                                : isa<ObjectType>(type);
  if (!matches)
    return "does not match the type at its position";
  return rule.getOrigin() == getOrigin(function, *position)
             ? ""
             : "does not match the origin at its position";
}

StringRef ConventionChecker::checkWrite(unsigned original) {
  if (original < convention.getArguments().size()) {
    std::optional<unsigned> argument =
        convention.getArguments()[original].getPosition();
    for (unsigned result : llvm::seq(function.getNumResults())) {
      if (argument && !given[result] &&
          getWrittenArgument(function, result) == argument) {
        given.set(result);
        return "";
      }
    }
  }
  return "names no original argument that the function writes";
}

StringRef ConventionChecker::check(ResultRuleAttr rule) {
  unsigned position = rule.getPosition().value_or(~0u);
  Attribute value = rule.getValue();
  switch (rule.getKind()) {
  case ResultKind::Computed:
    if (position >= given.size() || given[position] ||
        function.getResultAttr(position, attr::kWrites))
      return "needs a result of its own in the function";
    given.set(position);
    return "";
  case ResultKind::Input:
    if (position >= convention.getArguments().size())
      return "names no original argument";
    break;
  case ResultKind::Repeat:
    if (position >= convention.getResults().size() ||
        convention.getResults()[position].getKind() != ResultKind::Computed)
      return "names no computed result";
    break;
  case ResultKind::Size:
    return isa_and_present<SizeAttr>(value) ? "" : "needs a #graft.size";
  case ResultKind::Constant:
    return value ? "" : "needs a value";
  case ResultKind::None:
    return "";
  case ResultKind::Write:
    return checkWrite(position);
  }
  auto view = dyn_cast_if_present<ViewAttr>(value);
  if (value && (!view || view.getSizes().getValues().size() !=
                             view.getStrides().getValues().size()))
    return "needs a #graft.view with one stride for each size, or no value";
  return "";
}

LogicalResult graft::verifyConvention(func::FuncOp function,
                                      ConventionAttr convention) {
  ConventionChecker checker(function, convention);
  auto checkAll = [&](auto rules, StringRef role) -> LogicalResult {
    for (auto [position, rule] : llvm::enumerate(rules))
      if (StringRef problem = checker.check(rule); !problem.empty())
        return emitError(function.getLoc())
               << "in 'graft.convention', " << role << " " << position << " "
               << problem;
    return success();
  };
  if (failed(checkAll(convention.getArguments(), "argument")) ||
      failed(checkAll(convention.getResults(), "result")))
    return failure();
  if (!checker.coversSignature())
    return emitError(function.getLoc(),
                     "'graft.convention' must account for every argument and "
                     "result of the function");
  return success();
}

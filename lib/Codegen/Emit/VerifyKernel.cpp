//===- VerifyKernel.cpp - What the emitters rely on in a kernel -----------===//

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

using namespace mlir;
using namespace graft;

/// An emitter has one element of the dominant op at a time, from which it must
/// get one element of each result that follows.
static StringRef checkEpilogue(const Kernel &kernel) {
  constexpr StringRef kProblem =
      "its results must follow from that op through pointwise ops, and all "
      "through the same invertible views";
  DenseSet<Value> taken;
  for (Value source : kernel.dominant->getResults()) {
    auto reached = traceEpilogue(source, getAnyIndex(getShape(source)));
    for (auto &[value, index] : reached) {
      if (!taken.insert(value).second)
        return kProblem;
      for (Operation *user : value.getUsers())
        if (!isa<func::ReturnOp>(user) &&
            (user->getNumResults() != 1 ||
             !reached.contains(user->getResult(0)) ||
             reached.at(user->getResult(0)) != getResultIndex(user, index)))
          return kProblem;
    }
    SmallVector<std::pair<Shape, Shape>> places;
    for (Value result : kernel.results)
      if (reached.contains(result))
        places.emplace_back(getShape(result), reached.at(result));
    if (!llvm::all_equal(places))
      return kProblem;
  }
  return llvm::is_contained(kernel.sources, Value()) ? kProblem : StringRef();
}

static std::string checkOps(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()) ||
      !llvm::all_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                             function.getResultTypes()),
                    isSizedTensor))
    return "it must be one block that takes and gives tensors";
  SmallVector<Emitter> demanded, expected;
  for (Operation &op : function.front().without_terminator()) {
    Role role = getRole(&op);
    if (role == Role::Unsupported || role == Role::Boundary)
      return ("no emitter takes its '" + op.getName().getStringRef() + "'")
          .str();
    if (std::optional<Emitter> emitter = getDemandedEmitter(role))
      demanded.push_back(*emitter);
  }
  Emitter emitter =
      function->getAttrOfType<EmitterAttr>(attr::kKernel).getValue();
  if (emitter != Emitter::Loop && emitter != Emitter::Row)
    expected.push_back(emitter);
  if (demanded != expected)
    return ("its ops are not those of a " + stringifyEnum(emitter) + " kernel")
        .str();
  return "";
}

static StringRef checkResults(const Kernel &kernel) {
  if (kernel.emitter == Emitter::Loop)
    return kernel.getLeads().size() == 1
               ? ""
               : "its results must have equally many elements";
  if (kernel.emitter == Emitter::Row)
    return kernel.function->hasAttr(attr::kRowRank) &&
                   llvm::all_of(kernel.results,
                                [&](Value result) {
                                  return findRowRank(getShape(result),
                                                     kernel.rows);
                                })
               ? ""
               : "each result must have the rows that 'graft.row_rank' gives";
  if (takesEpilogue(getRole(kernel.dominant)))
    return checkEpilogue(kernel);
  return llvm::equal(kernel.results, kernel.dominant->getResults()) ||
                 (kernel.results.size() == 1 &&
                  selectsOne(kernel.results[0].getDefiningOp()))
             ? ""
             : "its one result must be that of its scatter, scan or sort";
}

LogicalResult graft::verifyKernel(func::FuncOp function) {
  sinkScalars(function);
  std::string problem = checkOps(function);
  if (problem.empty())
    problem = checkResults(Kernel(function));
  if (problem.empty())
    return success();
  return emitErrorInScope(function.getLoc())
         << "expected a kernel as graft-fuse and graft-assign-destinations "
            "make them: "
         << problem;
}

//===- Importer.h - Builds the typed ops for one upstream op ----*- C++ -*-===//

#ifndef GRAFT_LIB_CONVERSION_IMPORTLINALG_IMPORTER_H
#define GRAFT_LIB_CONVERSION_IMPORTLINALG_IMPORTER_H

#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace graft::importing {

/// What each `?` of a function's arguments, and each integer among them, is
/// known to be. All start as symbols of their own, after those it declares.
class ArgumentSizes {
public:
  explicit ArgumentSizes(mlir::func::FuncOp function);

  /// Gives the arguments of a copy of that function their sizes.
  void apply(mlir::func::FuncOp copy);
  /// Replaces one of the new symbols with another size, if it can.
  bool merge(const IndexExpr &symbol, const IndexExpr &other);
  /// Whether there has been a merge since `apply`.
  bool isStale() const { return stale; }

private:
  unsigned declared = 0, added = 0;
  Shape sizes;
  bool stale = false;
};

/// Loops of a structured op, by their numbers.
using Loops = llvm::SmallVector<unsigned>;

/// A tensor, and the loop that each of its dimensions goes over.
struct Labelled {
  mlir::Value tensor;
  Loops loops;
};

/// A method that cannot do its work gives null or false, and leaves a reason.
class Importer : public TensorBuilder {
public:
  Importer(mlir::Operation *op, ArgumentSizes &argumentSizes)
      : TensorBuilder(op), argumentSizes(argumentSizes) {}

  Value refuse(const llvm::Twine &why) {
    if (reason.empty())
      reason = why.str();
    return {};
  }

  /// The value of an integer, if the sizes of the arguments decide it.
  std::optional<IndexExpr> findSize(mlir::OpFoldResult number);
  /// Refuses unless they decide all of these.
  std::optional<Shape> needSizes(llvm::ArrayRef<mlir::OpFoldResult> numbers);
  bool unify(const IndexExpr &lhs, const IndexExpr &rhs);
  bool unify(Sizes lhs, Sizes rhs);

  /// A tensor of a scalar's values, which broadcasts to `extents`.
  Value lift(Value scalar);
  /// Does an op of `arith` or `math` to each element of these tensors.
  Value liftOp(mlir::Operation *op, llvm::ArrayRef<Value> operands);
  /// What `lift` gives for the position in a loop.
  Value count(unsigned loop);
  /// Fails the call unless a scalar holds throughout.
  bool check(Value condition, llvm::StringRef message);

  /// These two undo what they can of an earlier view, so that the patterns of
  /// `graft-recognize` see none that changes nothing.
  Value foldReshape(Value input, Sizes shape);
  Value foldPermute(Value input, llvm::ArrayRef<int64_t> order);
  /// Gives the tensor one dimension for each group of its loops.
  Value arrange(const Labelled &input, llvm::ArrayRef<Loops> groups);
  Shape getExtents(const Loops &loops) const;

  std::string reason;
  /// Of the loops of a structured op. Any other op has none.
  Shape extents;
  llvm::DenseMap<Value, Value> lifted;

private:
  std::optional<IndexExpr> computeSize(mlir::Operation *op);
  Value computeLifted(Value scalar);

  ArgumentSizes &argumentSizes;
  llvm::DenseMap<Value, std::optional<IndexExpr>> sizes;
};

/// An `index` is held as an i64.
mlir::Type getHeldType(mlir::Type type);

/// One tensor for each result, or null if that is unused.
llvm::SmallVector<mlir::Value> importStructured(Importer &b,
                                                mlir::linalg::LinalgOp op);
/// The reduction of `term` as a matrix product, a convolution or a pooling, if
/// it is one.
std::optional<Labelled> findContraction(Importer &b, mlir::linalg::LinalgOp op,
                                        BinaryKind kind, mlir::Value term);

/// A result that takes `mark` wherever `element` is a new maximum or minimum.
struct Position {
  BinaryKind kind;
  mlir::Value element, mark, startOfExtreme;
};
std::optional<Position> matchPosition(mlir::linalg::LinalgOp op,
                                      mlir::OpOperand &init);
/// `write` arranges a tensor over the parallel loops as the result is.
mlir::Value
importPosition(Importer &b, mlir::linalg::LinalgOp op, const Position &position,
               mlir::Value start,
               llvm::function_ref<mlir::Value(const Labelled &)> write);

mlir::Value importTensorOp(Importer &b, mlir::Operation *op);
/// Leaves an op of `scf` without uses, unless it refuses.
void importControlFlow(Importer &b, mlir::Operation *op);

/// Numbers a module's literals, since entry points share the input of a path.
using Literals = llvm::DenseMap<mlir::Attribute, unsigned>;
mlir::Value importLiteral(Importer &b, mlir::ElementsAttr elements,
                          Literals &literals);
/// Turns the `source.*` attributes of an exported function into Graft's.
mlir::LogicalResult importOrigins(mlir::func::FuncOp function);

} // namespace graft::importing

#endif // GRAFT_LIB_CONVERSION_IMPORTLINALG_IMPORTER_H

//===- AtenCall.h - What a legalization rule sees ---------------*- C++ -*-===//

#ifndef GRAFT_LIB_LEGALIZE_ATENCALL_H
#define GRAFT_LIB_LEGALIZE_ATENCALL_H

#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Graft/Transforms/Formula.h"

#include "llvm/ADT/StringMap.h"

#include <functional>

namespace graft {

class Draws;

/// Reads the arguments of a `graft.aten` by name, and builds its replacement.
///
/// Asking for an argument that is missing or of another kind declines the call
/// and gives a harmless stand-in. So a rule checks `isDeclined` only before it
/// relies on a rank.
///
/// A rule sees each unsigned type as a wider signed one.
class AtenCall : public TensorBuilder {
public:
  AtenCall(AtenOp op, const SymbolRanges &ranges)
      : TensorBuilder(op), ranges(ranges), op(op) {}

  AtenOp getOp() const { return op; }

  /// Whether the argument is given and is not None.
  bool has(llvm::StringRef name) const;
  bool isTensor(llvm::StringRef name) const;
  Formula tensor(llvm::StringRef name, int64_t leastRank = 0);
  /// A None in the list gives a null value.
  llvm::SmallVector<Value> tensors(llvm::StringRef name);
  /// A tensor or a number, as a tensor of the given element type.
  Formula operand(llvm::StringRef name, Type element);
  /// An argument in the type that the result is computed in. A tensor is first
  /// rounded to the result's type, but a Python number keeps its precision.
  Formula computed(llvm::StringRef name);
  /// A tensor of indices as i64. A mask declines the call.
  Formula indices(Value tensor);
  IndexExpr integer(llvm::StringRef name, int64_t otherwise = 0);
  Shape integers(llvm::StringRef name);
  /// A list of `count` constants, for which one may stand.
  llvm::SmallVector<int64_t> constants(llvm::StringRef name, int64_t count,
                                       llvm::ArrayRef<int64_t> otherwise);
  int64_t constant(llvm::StringRef name, int64_t otherwise = 0);
  double number(llvm::StringRef name, double otherwise);
  /// Whether a number is absent or the constant one. It may be a size.
  bool isOne(llvm::StringRef name) {
    return !has(name) || (isLiteral(name) && number(name, 1) == 1);
  }
  bool isLiteral(llvm::StringRef name) const;
  bool flag(llvm::StringRef name) { return number(name, 0) != 0; }
  llvm::StringRef string(llvm::StringRef name);
  /// A dimension of a tensor of the given rank, counted from the front.
  int64_t dim(llvm::StringRef name, int64_t rank);
  llvm::SmallVector<int64_t> dims(llvm::StringRef name, int64_t rank);
  /// The element type that PyTorch promotes two arguments to.
  Type promote(llvm::StringRef lhs, llvm::StringRef rhs);
  /// A position that may count from the end of a dimension, from its front.
  IndexExpr wrap(const IndexExpr &position, const IndexExpr &extent);

  unsigned getNumResults() { return op.getNumResults(); }
  bool isResultUsed(unsigned result);
  Shape getResultShape(unsigned result = 0);
  Type getResultElement(unsigned result = 0);
  Formula of(Value value) { return {*this, value}; }
  /// The value in the shape and the traced type of a result.
  Value finish(Value value, unsigned result = 0);
  /// Gives a result after the first.
  void give(unsigned result, Value value);
  /// Gives zeros for those used results that only PyTorch's own kernels read.
  void giveZerosFrom(unsigned result);

  /// Says that `count`, an i64 of rank zero, is the value of a traced size.
  /// That binds the size if it is one of `unbound`, and is checked otherwise.
  void bindSize(const IndexExpr &size, Value count);
  /// A new size, of at least zero, with the value of such a tensor.
  IndexExpr readSize(Value count);
  /// Fails the call unless every element is true.
  void expect(Value holds, llvm::StringRef message,
              llvm::StringRef raises = "");

  using Values = llvm::SmallVector<Value>;
  using Round = llvm::function_ref<Values(const IndexExpr &, const Values &)>;
  /// Builds a loop whose body takes the number of the round, and what it
  /// carries.
  Values repeat(const IndexExpr &count, const Values &inits, Round body);

  /// Records the first reason given. Returns null, for a rule to return.
  Value decline(const llvm::Twine &reason);
  bool isDeclined() const { return !declineReason.empty(); }

  const SymbolRanges &ranges;
  /// The symbols that no earlier op binds, of those in the results.
  llvm::SmallVector<unsigned> unbound;
  /// Null unless kernels are to draw random numbers.
  Draws *draws = nullptr;
  std::string declineReason;
  /// The results after the first, which is what a rule returns.
  llvm::SmallVector<Value> laterResults;

  /// An argument as it stands in the op, and the operand that it is, or null.
  mlir::Attribute lookup(llvm::StringRef name) const;
  Value getOperand(mlir::Attribute argument) const;

private:
  bool isReal(llvm::StringRef name) const;
  Value getTensor(mlir::Attribute argument) const;
  Value makeSigned(Value tensor);
  std::optional<IndexExpr> getInteger(mlir::Attribute argument) const;
  void reject(llvm::StringRef name, llvm::StringRef expected);
  int64_t normalizeDim(llvm::StringRef name, const IndexExpr &dim,
                       int64_t rank);

  mutable AtenOp op;
};

using AtenRule = std::function<mlir::Value(AtenCall &)>;

/// Rules by schema name.
class AtenRules : public llvm::StringMap<AtenRule> {
public:
  /// `names` are separated by spaces, and lack the `aten.` prefix. An overload
  /// that is not written is `default`.
  void add(llvm::StringRef names, const AtenRule &rule);
};

void addAttentionRules(AtenRules &rules);
void addBagRules(AtenRules &rules);
void addBesselRules(AtenRules &rules);
void addBitRules(AtenRules &rules);
void addConvolutionRules(AtenRules &rules);
void addCountingRules(AtenRules &rules);
void addCreationRules(AtenRules &rules);
void addDequantizationRules(AtenRules &rules);
void addDistanceRules(AtenRules &rules);
void addDivisionRules(AtenRules &rules);
void addElementwiseRules(AtenRules &rules);
void addErrorFunctionRules(AtenRules &rules);
/// These build on the rules that are there already.
void addForeachRules(AtenRules &rules);
void addFractionalPoolingRules(AtenRules &rules);
void addGammaRules(AtenRules &rules);
void addGatherRules(AtenRules &rules);
void addLinearSystemRules(AtenRules &rules);
void addLossRules(AtenRules &rules);
void addNormalizationRules(AtenRules &rules);
void addOptimizerRules(AtenRules &rules);
void addOrderingRules(AtenRules &rules);
void addPolynomialRules(AtenRules &rules);
void addPoolingRules(AtenRules &rules);
void addProductRules(AtenRules &rules);
void addRandomRules(AtenRules &rules);
void addRecurrenceRules(AtenRules &rules);
void addReductionRules(AtenRules &rules);
void addScatterRules(AtenRules &rules);
void addTransformerRules(AtenRules &rules);
void addViewRules(AtenRules &rules);

/// The expression that an integer operand stands for, if it has one.
std::optional<IndexExpr> getKnownSize(mlir::Value value);

/// If Python computes the value from sizes, constants and the items of tensors:
/// f64, i64 or i1. Otherwise null.
mlir::Type getPythonScalarType(mlir::Value value);
/// Such a number, as a tensor of rank zero.
Formula buildPythonScalar(TensorBuilder &b, mlir::Value value);

/// `sqrt(first^2 + second^2)`, which overflows only if the result does.
Formula getHypotenuse(const Formula &first, const Formula &second);

/// How many elements of each rising row are below those of `wanted`, or with
/// `right` are not above them. No row may be empty.
Formula searchSorted(AtenCall &call, mlir::Value sorted, const Formula &wanted,
                     bool right);

/// The argument 'dim' in rising order. None or an empty list is every one.
llvm::SmallVector<int64_t> getReducedDims(AtenCall &call, mlir::Value input);

/// Where the `start` argument of a slice lies in a dimension.
IndexExpr getSliceStart(AtenCall &call, const IndexExpr &extent);

} // namespace graft

#endif // GRAFT_LIB_LEGALIZE_ATENCALL_H

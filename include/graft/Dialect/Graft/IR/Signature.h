//===- Signature.h - The attributes that describe a program -----*- C++ -*-===//

#ifndef GRAFT_DIALECT_GRAFT_IR_SIGNATURE_H
#define GRAFT_DIALECT_GRAFT_IR_SIGNATURE_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace graft {

/// The dialect's description says what each of these means.
namespace attr {
inline constexpr llvm::StringLiteral kAlias = "graft.alias";
inline constexpr llvm::StringLiteral kAnyStrides = "graft.any_strides";
inline constexpr llvm::StringLiteral kArch = "graft.arch";
inline constexpr llvm::StringLiteral kConvention = "graft.convention";
inline constexpr llvm::StringLiteral kDelegate = "graft.delegate";
inline constexpr llvm::StringLiteral kDeterministic = "graft.deterministic";
inline constexpr llvm::StringLiteral kFrontend = "graft.frontend";
inline constexpr llvm::StringLiteral kFrozen = "graft.frozen";
inline constexpr llvm::StringLiteral kGuarded = "graft.guarded";
inline constexpr llvm::StringLiteral kGuards = "graft.guards";
inline constexpr llvm::StringLiteral kInPlace = "graft.in_place";
inline constexpr llvm::StringLiteral kKernel = "graft.kernel";
inline constexpr llvm::StringLiteral kKeys = "graft.keys";
inline constexpr llvm::StringLiteral kModules = "graft.modules";
inline constexpr llvm::StringLiteral kOrigin = "graft.origin";
inline constexpr llvm::StringLiteral kPathOf = "graft.path_of";
inline constexpr llvm::StringLiteral kQuantized = "graft.quantized";
inline constexpr llvm::StringLiteral kRecompute = "graft.recompute";
inline constexpr llvm::StringLiteral kRowRank = "graft.row_rank";
inline constexpr llvm::StringLiteral kSchedule = "graft.schedule";
inline constexpr llvm::StringLiteral kSeed = "graft.seed";
inline constexpr llvm::StringLiteral kStage = "graft.stage";
inline constexpr llvm::StringLiteral kStatic = "graft.static";
inline constexpr llvm::StringLiteral kStorage = "graft.storage";
inline constexpr llvm::StringLiteral kStrides = "graft.strides";
inline constexpr llvm::StringLiteral kSymbols = "graft.symbols";
inline constexpr llvm::StringLiteral kTarget = "graft.target";
inline constexpr llvm::StringLiteral kTf32 = "graft.tf32";
inline constexpr llvm::StringLiteral kValue = "graft.value";
inline constexpr llvm::StringLiteral kWrites = "graft.writes";
/// On an op: the delegate that asks for it.
inline constexpr llvm::StringLiteral kClaim = "graft.claim";
/// On `graft.aten`: why it did not become typed ops.
inline constexpr llvm::StringLiteral kDeclined = "graft.declined";
} // namespace attr

/// The delegate of last resort, which runs whatever stays `graft.aten`.
inline constexpr llvm::StringLiteral kPyTorchDelegate = "pytorch";

/// Whether the function is a traced program, not a kernel or a delegate's.
bool isProgram(mlir::func::FuncOp function);
llvm::SmallVector<mlir::func::FuncOp> getPrograms(mlir::ModuleOp module);
/// Whether `graft-prepare` has run on a program, or it holds kernels already.
bool isPrepared(mlir::func::FuncOp program);
/// Checks that a program is one block that returns.
mlir::LogicalResult verifyProgramBody(mlir::func::FuncOp function);
/// The public programs of a module. Reports an error if there is none.
mlir::FailureOr<llvm::SmallVector<mlir::func::FuncOp>>
getEntryPoints(mlir::ModuleOp module);

/// The paths of an origin attribute; none for any other attribute.
llvm::ArrayRef<PathAttr> getPaths(mlir::Attribute origin);
/// The argument's origin. One without is taken to be the argument `argN`.
mlir::Attribute getOrigin(mlir::func::FuncOp function, unsigned argument);
/// The argument that a result replaces.
std::optional<unsigned> getWrittenArgument(mlir::func::FuncOp function,
                                           unsigned result);
llvm::BitVector getWrittenArguments(mlir::func::FuncOp function);
/// The function of which the value is an argument, or null.
mlir::func::FuncOp getFunctionOfArgument(mlir::Value value);
/// The guards that name one of an origin's paths.
llvm::SmallVector<ArgumentGuardAttr>
getArgumentGuards(mlir::func::FuncOp function, mlir::Attribute origin);

Shape getArgumentStrides(mlir::func::FuncOp function, unsigned argument);
Shape getResultStrides(mlir::func::FuncOp function, unsigned result);

/// Adds the symbols in types and attributes, at any depth, to the sorted `ids`.
void collectSymbols(mlir::Type type, llvm::SmallVectorImpl<unsigned> &ids);
void collectSymbols(mlir::Attribute attribute,
                    llvm::SmallVectorImpl<unsigned> &ids);
void collectSymbols(mlir::Operation *root,
                    llvm::SmallVectorImpl<unsigned> &ids);

/// Replaces symbols in sizes and types. It keeps a reference to `symbols`.
mlir::AttrTypeReplacer
makeSymbolReplacer(const llvm::DenseMap<unsigned, IndexExpr> &symbols);

/// The symbols that a function's inputs bind, sorted. Any other is late: it
/// takes its value from a `graft.read_size`, a `graft.for` or a delegate's
/// result.
llvm::SmallVector<unsigned> getInputSymbols(mlir::func::FuncOp function);

/// Declares one more symbol in a function.
IndexExpr addSymbol(mlir::func::FuncOp function, int64_t min, int64_t max,
                    int64_t hint);

/// What is known of a function's symbols before it runs.
class SymbolRanges {
public:
  explicit SymbolRanges(mlir::func::FuncOp function);
  explicit SymbolRanges(mlir::ArrayAttr symbols)
      : context(symbols.getContext()), symbols(symbols) {}

  int64_t getHint(const IndexExpr &expr) const;
  /// A bound that the expression never exceeds, if there is one below 2^62.
  std::optional<int64_t> getMaximum(const IndexExpr &expr) const;
  /// True only if `lhs <= rhs` on every call.
  bool isAtMost(const IndexExpr &lhs, const IndexExpr &rhs) const;
  SymbolAttr getSymbol(unsigned id) const;

private:
  std::pair<double, double> getInterval(const IndexExpr &expr) const;

  mlir::MLIRContext *context;
  mlir::ArrayAttr symbols;
};

/// Checks the attributes of a function against each other and its body.
mlir::LogicalResult verifySymbols(mlir::func::FuncOp function);
mlir::LogicalResult verifyConvention(mlir::func::FuncOp function,
                                     ConventionAttr convention);

} // namespace graft

#endif // GRAFT_DIALECT_GRAFT_IR_SIGNATURE_H

//===- ElementEmitter.h - A kernel's tensors as functions of indices ------===//

#ifndef GRAFT_CODEGEN_EMIT_ELEMENTEMITTER_H
#define GRAFT_CODEGEN_EMIT_ELEMENTEMITTER_H

#include "graft/Codegen/Emit/Kernel.h"
#include "graft/Codegen/Emit/LoopBuilder.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"

namespace graft {

/// Emits the code that computes one element, or one vector of them, of any
/// tensor in a kernel. A target's emitters supply the loops around it.
class ElementEmitter : public LoopBuilder {
public:
  using Index = llvm::ArrayRef<IndexExpr>;
  using Reducer = std::function<Value(mlir::Operation *, Index)>;

  ElementEmitter(const Kernel &kernel, mlir::Type indexType, bool isGpu)
      : LoopBuilder(kernel.getLoc(), indexType, isGpu), kernel(kernel),
        readOnly(kernel.function.getNumArguments(),
                 !kernel.function->hasAttr(attr::kInPlace)) {}

  /// Takes the kernel's parameters: its pointers, then its symbols as i64.
  void setParameters(mlir::ValueRange parameters);

  Value read(Value tensor, Index index) {
    return evaluate(tensor, index).value;
  }
  struct Place {
    Memory memory;
    IndexExpr offset;
  };
  /// Where an element lies, if the tensor only views or widens an argument.
  std::optional<Place> locate(Value tensor, Index index);
  /// Likewise through padding with zeros, which all lanes must meet alike. The
  /// place is safe to read, and whether it is the element's is joined to
  /// `inside`.
  std::optional<Place> locateInMargins(Value tensor, Index index,
                                       Value &inside);
  /// Likewise for the largest argument that it is recomputed from.
  std::optional<Place> locateLargest(Value tensor, Index index);

  /// Says what a read of one element gives.
  void assume(Value tensor, Index index, Value value) {
    remember(tensor, index, {value});
  }
  /// Functions that give the elements of a tensor in place of its op.
  llvm::DenseMap<Value, std::function<Value(Index)>> substitutes;

  /// Computes and stores a result and its companions, at an index of the loops.
  /// All are computed before any is stored, since a store may replace an input.
  void emitResults(Index index, unsigned lead = 0);
  Values readResults(Index index, unsigned lead = 0);
  void storeResults(Index index, mlir::ValueRange values, unsigned lead = 0);
  /// Stores the only result, and reads back what this kernel has stored.
  void storeResult(Index index, Value value) { storeResults(index, value); }
  Value loadResult(Index index);
  /// Computes and stores what follows from an element of the dominant op's
  /// result number `source`.
  void emitEpilogue(Index index, Value element, unsigned source = 0);
  /// Where that writes, and where it reads inputs as large as the results.
  llvm::SmallVector<Place> locateEpilogue(Index index);

  /// What a reduction adds at one step. Masked lanes hold the neutral element.
  Value getTerm(mlir::Operation *reduction, Index index, const IndexExpr &step);
  Value getNeutral(mlir::Operation *reduction, unsigned width);
  Value combine(mlir::Operation *reduction, Value lhs, Value rhs);
  Value combineLanes(mlir::Operation *reduction, Value lanes);
  /// Gives what `add` makes of a running value of `width` lanes in `count`
  /// steps. An f32 sum would drift over many, so if the ranges allow that many,
  /// it goes in blocks whose sums are added in f64.
  Value reduceSteps(mlir::Operation *reduction, const IndexExpr &count,
                    unsigned width,
                    llvm::function_ref<Value(const IndexExpr &, Value)> add);

  /// Whether the element at position `first` of a row is sorted ahead of that
  /// at `second`. Both are i64.
  Value precedes(ArgsortOp sort, Index row, Value first, Value second);

  /// From now on `reducer` computes each reduction of that role, once, in the
  /// current block and ahead of the statement that first reads it. That
  /// holds where its index has only variables of `known`.
  void reduceWith(Role role, Index known, Reducer reducer);

  /// Says that in the lanes which are not masked, `position` lies in `[begin,
  /// end)`. A concatenation then need not test which of its parts is meant.
  struct Stretch {
    IndexExpr position;
    int64_t begin, end;
  };
  std::optional<Stretch> stretch;

  const Kernel &kernel;

protected:
  /// The arguments that nothing writes while the kernel runs.
  llvm::BitVector readOnly;

private:
  /// An integer that is known as a function of the indices, with its bounds.
  struct Affine {
    IndexExpr expr, low, high;
  };
  struct Element {
    Value value;
    std::optional<Affine> affine = std::nullopt;
    /// For a checked index: whether it was in range, or null if it must be.
    Value valid = nullptr;
  };
  struct Cached {
    Shape index;
    Value mask;
    mlir::Block *block;
    Element element;
  };
  using Scalars = llvm::DenseMap<Value, Element>;

  Element evaluate(Value tensor, Index index);
  Element compute(Value tensor, Index index);
  void remember(Value tensor, Index index, const Element &element);
  Value evaluateConcat(ConcatOp concat, Index index);
  /// `starts` has the start of each input from `first` on that may be meant.
  Value evaluateParts(ConcatOp concat, Index index, unsigned first,
                      llvm::ArrayRef<IndexExpr> starts);
  Value evaluateReduction(mlir::Operation *reduction, Index index);
  void emitScatter(ScatterOp scatter, Index index);
  Memory getMemory(Value argument);
  std::optional<Place> getPlace(const Source &source);
  Place getResultPlace(unsigned result, Index index);

  Value evaluatePool(PoolOp pool, Index index);
  Value evaluateConvolution(ChannelsLastConvolutionOp convolution, Index index);
  /// Folds `add` over the points of a window, unrolled if they are few.
  Value forEachTap(llvm::ArrayRef<int64_t> window, Value start,
                   llvm::function_ref<Value(const Shape &, Value)> add);
  /// The input of a pool or a convolution at one point of the window for
  /// `index`, or `filler` in the padding. Windows span dimensions from `first`.
  template <typename Op>
  Value readTap(Op op, Shape index, size_t first, Index tap, Value filler);

  /// Evaluates a generic's body as far as `wanted`, at a point of its loops.
  Element evaluateBody(mlir::Operation *generic, Index point, Value wanted);
  Element evaluateScalar(mlir::Operation *op, Index point, Scalars &scalars);
  Element evaluateArithmetic(mlir::Operation *op, Scalars &scalars);
  Value evaluateBitcast(mlir::Operation *op, Value operand);
  Value evaluateComplex(mlir::Operation *op, mlir::ValueRange operands);
  Element checkIndex(const Element &index, const IndexExpr &size, bool wrap);
  Value extract(Value tensor, Index index);

  Values pointers;
  llvm::DenseMap<Value, llvm::SmallVector<Cached, 1>> cache;
  /// While an epilogue is emitted, the dominant op's result and its element.
  Value epilogueSource, epilogueElement;
  Reducer reducer;
  Shape reducerIndex;
  Role reducedRole = Role::RowReduction;
  mlir::Block *reducerBlock = nullptr;
  /// Inside a part of a concatenation that is chosen as the kernel runs.
  bool isConditional = false;
};

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_ELEMENTEMITTER_H

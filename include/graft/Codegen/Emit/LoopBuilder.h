//===- LoopBuilder.h - Loops, indices and memory in a kernel ----*- C++ -*-===//

#ifndef GRAFT_CODEGEN_EMIT_LOOPBUILDER_H
#define GRAFT_CODEGEN_EMIT_LOOPBUILDER_H

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/IR/Builders.h"

namespace graft {

/// An array behind a bare pointer.
struct Memory {
  mlir::Value pointer;
  mlir::Type element;
  /// Whether nothing writes it while the kernel runs.
  bool readOnly = false;
  /// Whether threads may store to one place at once, and any of them may win.
  bool isContended = false;
};

/// Builds the control flow and addressing of a kernel.
///
/// Indices stay symbolic until they are used, so an access knows how its
/// address varies across the lanes of a vector. A value that is the same in
/// every lane stays a scalar. Floats below 32 bits are held as f32, and
/// complex numbers as their bits.
class LoopBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;
  using LoopBody =
      llvm::function_ref<Values(const IndexExpr &, mlir::ValueRange)>;

  /// A GPU has no masked or gathering access, and needs vectors aligned.
  LoopBuilder(mlir::Location location, mlir::Type indexType, bool isGpu)
      : ImplicitLocOpBuilder(location, location.getContext()),
        indexType(indexType), isGpu(isGpu) {}

  void setSymbol(unsigned id, Value value) { symbols[id] = value; }
  /// A new variable for an integer, or a vector of them, in `[0, extent)`.
  IndexExpr bind(Value value, const IndexExpr &extent);
  /// `min(position, extent - 1)`, which is safe to read at.
  IndexExpr clamp(const IndexExpr &position, const IndexExpr &extent);
  /// A position that is safe to read at, which is the given one if that lies in
  /// `[0, extent)`. Whether it does is joined to `inside`.
  IndexExpr confine(const IndexExpr &position, const IndexExpr &extent,
                    Value &inside);
  /// The variable that numbers the lanes of a vector.
  IndexExpr getLane(unsigned width);
  /// The lanes that an index varies over: one if it is uniform.
  unsigned getWidth(const IndexExpr &expr) const;
  unsigned getIndexWidth(llvm::ArrayRef<IndexExpr> index) const;

  /// The value of an expression, in the index type unless another is given.
  Value index(const IndexExpr &expr, mlir::Type type = {});
  /// `position < limit`, or null if that is certain. It is uniform if it can
  /// be.
  Value isBelow(const IndexExpr &position, const IndexExpr &limit);

  /// Runs `body` for each value from `begin` to `end`, all below `extent`.
  Values loop(const IndexExpr &begin, const IndexExpr &end,
              const IndexExpr &extent, mlir::ValueRange inits, LoopBody body);
  Values loop(const IndexExpr &extent, mlir::ValueRange inits, LoopBody body) {
    return loop(0, extent, extent, inits, body);
  }
  /// Repeats `body` for as long as `test` holds of the values that it carries.
  Values loopWhile(mlir::ValueRange inits,
                   llvm::function_ref<Value(mlir::ValueRange)> test,
                   llvm::function_ref<Values(mlir::ValueRange)> body);
  void forEach(const IndexExpr &extent,
               llvm::function_ref<void(const IndexExpr &)> body);
  /// The values of `body` if the uniform `condition` holds or is null, and
  /// otherwise `otherwise`.
  Values when(Value condition, mlir::ValueRange otherwise,
              llvm::function_ref<Values()> body);
  void when(Value condition, llvm::function_ref<void()> body);

  Value constant(mlir::Type element, double value, unsigned width = 1);
  /// Makes a scalar a vector. Leaves a vector, or a width of one, alone.
  Value splat(Value value, unsigned width);
  /// Creates an elementwise op, making every operand as wide as the widest.
  Value apply(mlir::OperationName name, mlir::ValueRange operands,
              mlir::Type element,
              llvm::ArrayRef<mlir::NamedAttribute> attributes = {});
  template <typename Op>
  Value apply(mlir::ValueRange operands) {
    return apply(mlir::OperationName(Op::getOperationName(), getContext()),
                 operands, mlir::getElementTypeOrSelf(operands.back()));
  }
  template <typename Op>
  Value convert(Value value, mlir::Type element) {
    return apply(mlir::OperationName(Op::getOperationName(), getContext()),
                 value, element);
  }
  Value resize(Value integer, mlir::Type element);
  /// Picks lanes from vectors of one type, counting through them all.
  Value shuffle(mlir::ValueRange sources, llvm::ArrayRef<int64_t> picks);
  /// `lhs && rhs`, where null is true.
  Value both(Value lhs, Value rhs);

  /// A value as memory holds it, for which a half must have been rounded.
  Value toStored(Value value, mlir::Type element);
  Value fromStored(Value value, mlir::Type element);
  Value load(const Memory &memory, const IndexExpr &offset);
  void store(const Memory &memory, const IndexExpr &offset, Value value);
  /// Combines a scalar with what is there. On a GPU that is atomic.
  void accumulate(const Memory &memory, const IndexExpr &offset,
                  BinaryKind kind, Value value);
  Value getAddress(const Memory &memory, const IndexExpr &offset);
  /// `base`, if `offset` is `base + lane` and the target can access that whole.
  std::optional<IndexExpr> getVectorBase(const IndexExpr &offset);
  /// Rounds an f32 to the nearest value of a narrower float, and keeps it as
  /// f32.
  Value roundTo(Value value, mlir::Type half);

  /// The lanes that may touch memory, or null for all.
  Value mask;

protected:
  mlir::Type indexType;
  bool isGpu;

private:
  Value buildAtom(const IndexExpr::Atom &atom, mlir::Type type);
  Value widenBits(Value bfloat);
  Value roundToByte(Value value, mlir::Type byte);
  Value encodeByte(Value value, mlir::Type byte);
  Value decodeByte(Value bits, mlir::Type byte);
  unsigned getAlignment(const Memory &memory, unsigned width) const;
  Value loadStored(const Memory &memory, const IndexExpr &offset);
  Value loadShuffled(const Memory &memory, const IndexExpr &offset);
  Value getLaneAddress(const Memory &memory, Value offsets, unsigned lane);
  Value getLaneMask(unsigned lane);

  llvm::DenseMap<unsigned, Value> symbols;
  /// Each variable's value. That of a lane is made anew wherever it is used.
  llvm::SmallVector<std::pair<Value, unsigned>> variables;
  llvm::DenseMap<unsigned, unsigned> laneVariables;
};

/// The type in which a kernel loads and stores an element.
mlir::Type getStoredType(mlir::Type element);
/// The lanes of a vector; one for a scalar.
unsigned getLaneCount(mlir::Value value);

} // namespace graft

#endif // GRAFT_CODEGEN_EMIT_LOOPBUILDER_H

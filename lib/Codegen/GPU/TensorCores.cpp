//===- TensorCores.cpp - A warp's product by mma.sync ---------------------===//
//
// One instruction multiplies 16 rows by 8 columns over 32 bytes of steps. Its
// operands are fragments of 8 lines by 16 bytes, of which a thread holds the
// word `member` of the line `group`.
//
//===----------------------------------------------------------------------===//

#include "WarpProduct.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace graft;
using Values = LoopBuilder::Values;

static constexpr int64_t kLines = 8;

namespace {
class TensorCoreProduct : public WarpProduct {
public:
  TensorCoreProduct(GpuEmitter &b, Type element, int64_t rows, int64_t columns)
      : WarpProduct(b, rows, columns), element(element),
        fragmentSteps(kVectorBytes / getElementBytes(element)) {}

  IndexExpr getRow(int64_t own) const override { return group + own * kLines; }
  IndexExpr getColumn(int64_t own) const override {
    return member * 2 + own / 2 * kLines + own % 2;
  }
  void multiply(const TilePart &left, const TilePart &right, int64_t steps,
                Values &sums) const override;
  void multiplyHeld(ValueRange left, const TilePart &right,
                    Values &sums) const override;

private:
  Value toTf32(Value number) const;
  /// Four fragments: two of lines by two of steps, the lines varying first.
  Values load(const TilePart &part, int64_t line, int64_t step) const;
  /// Adds to the sums of 16 rows from `row` on, for 16 columns.
  void issue(ValueRange left, ValueRange right, int64_t row, int64_t column,
             Values &sums) const;

  Type element;
  int64_t fragmentSteps;
};
} // namespace

Value TensorCoreProduct::toTf32(Value number) const {
  return NVVM::ConvertFloatToTF32Op::create(b, b.getI32Type(), number,
                                            NVVM::FPRoundingMode::RNA);
}

Values TensorCoreProduct::load(const TilePart &part, int64_t line,
                               int64_t step) const {
  bool isTransposed = !part.tile.shape.hasStepsInnermost;
  Values words;
  // `ldmatrix` transposes only elements of 16 bits.
  if (isTransposed && element.isF32()) {
    for (int64_t fragment : llvm::seq<int64_t>(4))
      words.push_back(toTf32(b.load(
          part.tile.memory,
          part.getOffset(group + line + fragment % 2 * kLines,
                         member + step + fragment / 2 * fragmentSteps))));
    return words;
  }
  // Each eight lanes give the addresses of the rows of one fragment.
  IndexExpr row = b.thread.mod(kLines);
  IndexExpr offset =
      part.getOffset(b.thread.floorDiv(kLines).mod(2) * kLines + line +
                         (isTransposed ? 0 : row),
                     b.thread.floorDiv(2 * kLines).mod(2) * fragmentSteps +
                         step + (isTransposed ? row : 0));
  Value loaded = NVVM::LdMatrixOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(b.getContext(),
                                       SmallVector<Type>(4, b.getI32Type())),
      b.getAddress(part.tile.memory, offset), 4,
      isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), kLines, kLines),
      NVVM::LdStMatrixEltType::B16);
  for (int64_t fragment : llvm::seq<int64_t>(4)) {
    Value word = LLVM::ExtractValueOp::create(b, loaded, fragment);
    words.push_back(element.isF32()
                        ? toTf32(LLVM::BitcastOp::create(b, element, word))
                        : word);
  }
  return words;
}

void TensorCoreProduct::issue(ValueRange left, ValueRange right, int64_t row,
                              int64_t column, Values &sums) const {
  using NVVM::MMATypes;
  MMATypes type = element.isF32()   ? MMATypes::tf32
                  : element.isF16() ? MMATypes::f16
                                    : MMATypes::bf16;
  auto typed = [&](ValueRange words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return element.isF16()
                 ? LLVM::BitcastOp::create(b, VectorType::get(2, element), word)
                 : word;
    });
  };
  for (int64_t half : {0, 1}) {
    Value *upper = &sums[row / kLines * ownColumns + column / 4 + 2 * half];
    Value *places[] = {upper, upper + 1, upper + ownColumns,
                       upper + ownColumns + 1};
    Values before = llvm::map_to_vector(places, [](Value *at) { return *at; });
    Value after = NVVM::MmaOp::create(
        b,
        LLVM::LLVMStructType::getLiteral(b.getContext(),
                                         SmallVector<Type>(4, b.getF32Type())),
        typed(left), typed({right[half], right[half + 2]}), before,
        ArrayRef<int64_t>{2 * kLines, kLines, 2 * fragmentSteps}, std::nullopt,
        std::nullopt, std::array{type, type},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    for (auto [position, place] : llvm::enumerate(places))
      *place = LLVM::ExtractValueOp::create(b, after, position);
  }
}

void TensorCoreProduct::multiply(const TilePart &left, const TilePart &right,
                                 int64_t steps, Values &sums) const {
  for (int64_t step = 0; step < steps; step += 2 * fragmentSteps) {
    SmallVector<Values> rows;
    for (int64_t row = 0; row < ownRows * kLines; row += 2 * kLines)
      rows.push_back(load(left, row, step));
    for (int64_t column = 0; column < ownColumns * 4; column += 2 * kLines) {
      Values columns = load(right, column, step);
      for (auto [position, fragments] : llvm::enumerate(rows))
        issue(fragments, columns, static_cast<int64_t>(position) * 2 * kLines,
              column, sums);
    }
  }
}

/// Two neighbouring sums, as halves, are already the word of a fragment.
void TensorCoreProduct::multiplyHeld(ValueRange left, const TilePart &right,
                                     Values &sums) const {
  int64_t held = static_cast<int64_t>(left.size()) / ownRows;
  auto pack = [&](int64_t row, int64_t own) -> Value {
    Value pair = vector::FromElementsOp::create(
        b, VectorType::get(2, b.getF32Type()), left.slice(row * held + own, 2));
    return LLVM::BitcastOp::create(
        b, b.getI32Type(), b.toStored(b.roundTo(pair, element), element));
  };
  for (int64_t own = 0; own < held; own += 4) {
    for (int64_t row = 0; row < ownRows; row += 2) {
      Values fragments{pack(row, own), pack(row + 1, own), pack(row, own + 2),
                       pack(row + 1, own + 2)};
      for (int64_t column = 0; column < ownColumns * 4; column += 2 * kLines)
        issue(fragments, load(right, column, own * 4), row * kLines, column,
              sums);
    }
  }
}

std::unique_ptr<WarpProduct> graft::createTensorCoreProduct(GpuEmitter &b,
                                                            Type element,
                                                            int64_t rows,
                                                            int64_t columns) {
  return std::make_unique<TensorCoreProduct>(b, element, rows, columns);
}

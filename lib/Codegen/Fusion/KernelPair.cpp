//===- KernelPair.cpp - Whether two kernels can be one --------------------===//

#include "KernelPair.h"
#include "Grouping.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/RowGroups.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace graft;

/// Each is a stream through memory, and takes a register.
static constexpr unsigned kMaxResults = 8, kMaxInputs = 64;
static constexpr unsigned kRowVariable = 0, kColumnVariable = 1;

static IndexExpr count(Value tensor) {
  return IndexExpr::product(getShape(tensor));
}

static size_t countOps(const Kernel &kernel) {
  return llvm::count_if(
      kernel.function.front().without_terminator(),
      [](Operation &op) { return getRole(&op) != Role::Support; });
}

template <typename Op>
static bool holds(const Kernel &kernel) {
  return !kernel.function.getOps<Op>().empty();
}

static bool isTooLarge(const Member &first, const Member &second) {
  return first.launch.getNumResults() + second.launch.getNumResults() >
             kMaxResults ||
         first.launch.getNumOperands() + second.launch.getNumOperands() >
             kMaxInputs ||
         countOps(first.kernel) + countOps(second.kernel) > kMaxKernelOps;
}

KernelPair::KernelPair(const Member &first, const Member &second)
    : first(first), second(second) {
  for (auto [input, argument] : llvm::zip(
           second.launch.getInputs(), second.kernel.function.getArguments()))
    if (input.getDefiningOp() == first.launch)
      links[argument] =
          first.kernel.results[cast<OpResult>(input).getResultNumber()];
}

const Kernel &KernelPair::getLeader() const {
  return first.kernel.emitter == Emitter::Loop || second.kernel.dominant
             ? second.kernel
             : first.kernel;
}

bool KernelPair::sharesData() const {
  auto getSpan = [](const Kernel &kernel) {
    int64_t span = kernel.ranges.getHint(count(kernel.results.front()));
    for (const IndexExpr &extent : kernel.rowExtents)
      if (kernel.emitter == Emitter::Row)
        span = std::max(span, kernel.ranges.getHint(kernel.rows * extent));
    return span;
  };
  if (!links.empty() || first.kernel.dominant || second.kernel.dominant)
    return !links.empty();
  int64_t span = std::min(getSpan(first.kernel), getSpan(second.kernel));
  return llvm::any_of(first.launch.getInputs(), [&](Value input) {
    return llvm::is_contained(second.launch.getInputs(), input) &&
           2 * first.kernel.ranges.getHint(count(input)) > span;
  });
}

/// The strides that a result will be stored with.
static Shape getFinalStrides(Value result) {
  for (OpOperand &use : result.getUses()) {
    if (!isa<func::ReturnOp>(use.getOwner()))
      continue;
    auto program = cast<func::FuncOp>(use.getOwner()->getParentOp());
    std::optional<unsigned> written =
        getWrittenArgument(program, use.getOperandNumber());
    return written ? getArgumentStrides(program, *written)
                   : getResultStrides(program, use.getOperandNumber());
  }
  return getContiguousStrides(getShape(result));
}

static bool isRowMajor(Value result) {
  Shape index = getAnyIndex(getShape(result));
  for (auto [position, size] : llvm::zip(index, getShape(result)))
    if (size == 1)
      position = 0;
  return linearize(index, getFinalStrides(result)) ==
         linearize(index, getContiguousStrides(getShape(result)));
}

StringRef KernelPair::checkEpilogue() const {
  auto getSource = [&](Value result) {
    return first.kernel.sources[llvm::find(first.kernel.results, result) -
                                first.kernel.results.begin()];
  };
  if (second.kernel.emitter != Emitter::Loop ||
      !llvm::all_of(llvm::make_first_range(links), isReadPointwise) ||
      !llvm::all_equal(
          llvm::map_range(llvm::make_second_range(links), getSource)))
    return "an epilogue can only be pointwise";
  for (Value result : second.kernel.results) {
    bool follows = false;
    forEachSource(result, getAnyIndex(getShape(result)),
                  [&](Value tensor, auto) {
                    follows |= links.contains(tensor);
                    return true;
                  });
    if (!follows)
      return "each result of an epilogue must follow from the product";
  }
  return countOps(second.kernel) > kMaxEpilogueOps ||
                 second.kernel.hasColumnReduction ||
                 holds<PoolOp>(second.kernel)
             ? "it is too much for an epilogue"
             : "";
}

StringRef KernelPair::checkLoops() const {
  Value lead = first.launch.getResult(0), other = second.launch.getResult(0);
  auto getInnermost = [](Value tensor) {
    Shape shape = getShape(tensor);
    llvm::erase(shape, 1);
    return shape.empty() ? 1 : shape.back();
  };
  if (count(lead) != count(other) || getInnermost(lead) != getInnermost(other))
    return "their loops have different sizes";
  for (LaunchOp launch : {first.launch, second.launch})
    for (Value result : launch.getOutputs())
      if (!(isRowMajor(result) && isRowMajor(lead)) &&
          (getShape(result) != getShape(lead) ||
           getFinalStrides(result) != getFinalStrides(lead)))
        return "their results have different strides";
  return checkReads(count(lead));
}

StringRef KernelPair::checkRows() const {
  // One thread, or one block, takes a row.
  constexpr int64_t kEnoughRows = 64, kLongRow = 32768;
  const IndexExpr &rows = getLeader().rows;
  for (const Member &member : {first, second}) {
    const Kernel &kernel = member.kernel;
    if (kernel.emitter == Emitter::Row) {
      if (kernel.rows != rows)
        return "their rows differ";
      continue;
    }
    if (kernel.hasColumnReduction || holds<PoolOp>(kernel))
      return "one goes along rows, and the other across them";
    for (Value result : member.launch.getOutputs()) {
      Shape shape = getShape(result);
      std::optional<size_t> rank = findRowRank(shape, rows);
      if (!rank)
        return "their rows differ";
      IndexExpr columns = IndexExpr::product(ArrayRef(shape).drop_front(*rank));
      if (kernel.ranges.getHint(rows) < kEnoughRows &&
          kernel.ranges.getHint(columns) > kLongRow)
        return "a few long rows would leave threads idle";
      if (columns != 1 &&
          (!isRowMajor(result) ||
           !RowsAndColumns(kernel).getColumns().isMultipleOf(columns)))
        return "a row would not be read in order";
    }
  }
  return checkReads(rows);
}

namespace {
/// The indices at which a kernel reads its tensors. None stands for a read that
/// cannot be followed.
struct Reads {
  void add(Value tensor, const std::optional<Shape> &index, bool isTerm) {
    if (isTerm)
      terms.insert(tensor);
    if (llvm::is_contained(all[tensor], index))
      return;
    all[tensor].push_back(index);
    Operation *op = tensor.getDefiningOp();
    if (!op)
      return;
    std::optional<Shape> inner = index;
    bool reduces =
        getRole(op) == Role::RowReduction && op->getNumOperands() == 2;
    if (!inner || isIntricate(*inner) ||
        !(isa<ViewOpInterface>(op) || isPointwise(op) || reduces))
      inner.reset();
    else if (reduces)
      inner->push_back(
          IndexExpr::variable(kColumnVariable + 1, getReducedExtent(op)));
    else if (isa<ViewOpInterface>(op))
      inner = getInputIndex(op, *inner);
    for (Value input : getReadTensors(op))
      add(input, inner, isTerm || reduces);
  }

  DenseMap<Value, SmallVector<std::optional<Shape>, 1>> all;
  /// What a reduction reads.
  DenseSet<Value> terms;
};
} // namespace

/// Each of `rows` parts of the second kernel must read only the same part of
/// the first one's results.
StringRef KernelPair::checkReads(const IndexExpr &rows) const {
  constexpr size_t kMaxReads = 4;
  IndexExpr row = rows == 1 ? 0 : IndexExpr::variable(kRowVariable, rows);
  auto getRowRank = [&](const Shape &shape) {
    return findRowRank(shape, rows).value_or(0);
  };
  Reads reads;
  for (Value result :
       links.empty() ? ArrayRef<Value>() : second.kernel.results) {
    Shape shape = getShape(result);
    ArrayRef<IndexExpr> columns = ArrayRef(shape).drop_front(getRowRank(shape));
    Shape index = delinearize(row, ArrayRef(shape).drop_back(columns.size()));
    index.append(delinearize(
        IndexExpr::variable(kColumnVariable, IndexExpr::product(columns)),
        columns));
    reads.add(result, index, /*isTerm=*/false);
  }
  for (auto [argument, result] : links) {
    Shape shape = getShape(argument);
    IndexExpr length =
        IndexExpr::product(ArrayRef(shape).drop_front(getRowRank(shape)));
    for (const std::optional<Shape> &index : reads.all.lookup(argument))
      if (!index ||
          (linearize(*index, getContiguousStrides(shape)) - row * length)
              .dependsOnVariable(kRowVariable))
        return "the second reads elements that another thread computes";
    bool isCostlyRow =
        length != 1 && reads.terms.contains(argument) &&
        llvm::any_of(first.kernel.function.front(), [&](Operation &op) {
          return isa<ConcatOp>(op) ||
                 (isCostly(&op) && count(op.getResult(0)) != rows);
        });
    if (isCostlyRow || reads.all.lookup(argument).size() > kMaxReads)
      return "each element would be computed several times";
  }
  return "";
}

StringRef KernelPair::whyApart() const {
  for (const Kernel *kernel : {&first.kernel, &second.kernel}) {
    if (kernel->checksIndices)
      return "one of them checks indices";
    if (holds<MaterializeOp>(*kernel))
      return "one of them chooses a layout in memory";
  }
  if (second.kernel.dominant ||
      (first.kernel.dominant && !takesEpilogue(getRole(first.kernel.dominant))))
    return "one of them needs a kernel of its own";
  if (isTooLarge(first, second))
    return "the kernel would be too large";
  if (first.kernel.dominant)
    return checkEpilogue();
  return getLeader().emitter == Emitter::Row ? checkRows() : checkLoops();
}

bool KernelPair::canMoveRows(int64_t share) const {
  const Kernel &reader = second.kernel;
  bool scatters = reader.emitter == Emitter::Scatter;
  if (isTooLarge(first, second) ||
      (reader.emitter != Emitter::Loop && !scatters) || reader.isOrdered ||
      reader.hasColumnReduction || !reader.rowExtents.empty() ||
      holds<PoolOp>(reader) ||
      (scatters && links.contains(reader.function.getArgument(0))))
    return false;
  auto isRow = [&](Value tensor) { return links.contains(tensor); };
  return findRowGroup(reader, isRow, share).has_value();
}

LaunchOp KernelPair::merge(Operation *place, SymbolTable &symbols,
                           bool movesRows) const {
  OpBuilder builder(place), inside(place->getContext());
  auto *body = new Block;
  inside.setInsertionPointToEnd(body);
  IRMapping mapping;
  SmallVector<Value> inputs, replaced, results;
  auto addArgument = [&](Value input) {
    inputs.push_back(input);
    return body->addArgument(input.getType(), input.getLoc());
  };
  // A scatter's target is the first argument, apart from any other read of it.
  if (second.kernel.emitter == Emitter::Scatter)
    mapping.map(second.kernel.function.getArgument(0),
                addArgument(second.launch.getInputs().front()));
  for (const Member &member : {first, second}) {
    Block &from = member.kernel.function.front();
    for (auto [input, argument] :
         llvm::zip(member.launch.getInputs(), from.getArguments())) {
      if (mapping.contains(argument))
        continue;
      if (!mapping.contains(input))
        mapping.map(input, addArgument(input));
      mapping.map(argument, mapping.lookup(input));
    }
    for (Operation &op : from.without_terminator())
      inside.clone(op, mapping);
    for (auto [outer, inner] :
         llvm::zip(member.launch.getOutputs(), member.kernel.results)) {
      mapping.map(outer, mapping.lookup(inner));
      if (outer.use_empty() ||
          llvm::any_of(outer.getUsers(), [&](Operation *user) {
            return user != second.launch;
          })) {
        replaced.push_back(outer);
        results.push_back(mapping.lookup(inner));
      }
    }
  }
  const Kernel &leader = getLeader();
  Location location = builder.getFusedLoc(
      {leader.getLoc(), first.kernel.getLoc(), second.kernel.getLoc()});
  func::ReturnOp::create(inside, location, results);

  TypeRange types = ValueRange(results).getTypes();
  func::FuncOp kernel = leader.function.cloneWithoutRegions();
  kernel->setLoc(location);
  kernel->removeAttr(attr::kSchedule);
  kernel.setType(builder.getFunctionType(body->getArgumentTypes(), types));
  kernel.getBody().push_back(body);
  // A reader that has taken over the rows has one for each of its elements.
  IndexExpr rows = movesRows ? count(results[0]) : leader.rows;
  if (leader.emitter == Emitter::Row)
    kernel->setAttr(attr::kRowRank,
                    builder.getI64IntegerAttr(static_cast<int64_t>(
                        findRowRank(getShape(results[0]), rows).value_or(0))));
  symbols.erase(first.kernel.function);
  symbols.erase(second.kernel.function);
  auto launch = LaunchOp::create(builder, location, types,
                                 symbols.insert(kernel), inputs, ValueRange());
  second.launch->dropAllReferences();
  for (auto [before, after] : llvm::zip(replaced, launch.getOutputs()))
    before.replaceAllUsesWith(after);
  second.launch.erase();
  first.launch.erase();
  return launch;
}

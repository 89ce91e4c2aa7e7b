//===- Grouping.cpp - Decides which ops share a kernel --------------------===//
//
// Products first claim their epilogues, going forward. Then the ops are visited
// from last to first, so that each is judged knowing every kernel that reads it
// and the index at which it does. An op that cannot be inlined there is stored,
// and starts a kernel of its own.
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"
#include "Prologues.h"
#include "graft/Codegen/Emit/AttentionLimits.h"
#include "graft/Codegen/Fusion/Im2col.h"
#include "graft/Codegen/Fusion/OpRoles.h"
#include "graft/Codegen/Fusion/Sources.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace graft;

static constexpr unsigned kMaxIndicesPerView = 8;
/// With an epilogue's and the symbols, these fit the 4 KiB of parameters that
/// every GPU allows.
static constexpr size_t kMaxKernelInputs = 2 * kMaxConcatInputs;

namespace {
/// The loops of a kernel. Variable `d` runs over dimension `d` of `shape`.
struct Loops {
  KernelGroup *group;
  Shape shape;
  unsigned nextVariable;
  /// The variable that row reductions of each extent run over.
  SmallVector<std::pair<IndexExpr, IndexExpr>> rowVariables;
  /// What the ops that have joined so far read from outside.
  DenseSet<Value> inputs;
};

/// One place where a kernel reads a value.
struct Access {
  Loops *loops;
  Shape index;
  /// How many times the read runs, for typical sizes.
  double count;
  /// Many times per element, as an operand of a product, or at indices that
  /// depend on data.
  bool irregular = false;
  /// Only if an index falls in one part of a concatenation.
  bool conditional = false;
  bool insideReduction = false;
  /// Through a slice, so that some elements are never read.
  bool partial = false;
  /// For a vector that every row of a row kernel reduces with.
  bool shared = false;
  /// Inside a reduction, its position along the reduced dimension.
  IndexExpr step = 0;
};

class Grouper {
public:
  Grouper(Block &block, func::FuncOp program, bool forGpu)
      : block(block), ranges(program), forGpu(forGpu) {}
  std::deque<KernelGroup> run();

private:
  void claimEpilogue(Operation *dominant);
  void visit(Operation *op);
  StringRef whyStored(Operation *op, ArrayRef<Access> reads);
  StringRef whyStored(Operation *op, const Access &read);
  bool isRepeated(Operation *op, const Access &read) const;
  bool joinRows(Operation *reduction, const Access &read);
  Access startKernel(Operation *root);
  void readOperands(Operation *op, const Access &read);
  void readGenericOperands(linalg::GenericOp generic, Access read);
  void addAccess(Value value, const Access &read);
  void readWhole(Value value, Loops &loops, bool irregular);
  double countElements(ArrayRef<IndexExpr> shape) const;

  Block &block;
  SymbolRanges ranges;
  bool forGpu;
  DenseSet<Operation *> prologues;
  std::deque<KernelGroup> groups;
  std::deque<Loops> allLoops;
  DenseMap<Operation *, Role> roles;
  DenseMap<Value, SmallVector<Access, 1>> accesses;
  DenseSet<Value> stored;
  /// For each op of an epilogue and the product itself, that product.
  DenseMap<Operation *, Operation *> dominants;
};
} // namespace

double Grouper::countElements(ArrayRef<IndexExpr> shape) const {
  double count = 1;
  // A size that happens to be one in the example may be more in another call.
  for (const IndexExpr &size : shape)
    count *= static_cast<double>(
        std::max<int64_t>(ranges.getHint(size), size.getConstant() ? 1 : 2));
  return count;
}

/// A store can follow a view that keeps the vectors along the last dimension.
static bool keepsRows(Operation *op) {
  auto permute = dyn_cast<PermuteOp>(op);
  if (!permute || permute.getOrder().empty())
    return isa<InvertibleViewOpInterface>(op);
  ArrayRef<int64_t> order = permute.getOrder();
  size_t dim = llvm::max_element(order) - order.begin();
  if (dim + 1 == order.size())
    return true;
  // A result's strides may put that dimension innermost again.
  return op->hasOneUse() && isa<func::ReturnOp>(*op->user_begin()) &&
         getResultStrides(cast<func::FuncOp>(op->getParentOp()),
                          op->use_begin()->getOperandNumber())[dim] == 1;
}

/// Takes the longest run of following ops from which only the last value is
/// needed elsewhere. What follows one of two results may need the other, and is
/// left to `graft-fuse-siblings`.
void Grouper::claimEpilogue(Operation *dominant) {
  SmallVector<Operation *> run{dominant};
  size_t accepted = 1;
  bool isClosed = true, isWidened = false;
  // Threads that each compute an element can run along any dimension.
  auto convolution = dyn_cast<ChannelsLastConvolutionOp>(dominant);
  bool takesAnyOrder = forGpu && convolution &&
                       prefersDirect(convolution, true) &&
                       !getStoredForm(convolution.getInput()).hasContiguousRows;
  Shape index = getAnyIndex(getShape(dominant->getResult(0)));
  auto getOutsideUsers = [&](Operation *op) {
    SetVector<Operation *> users;
    for (Operation *user : op->getUsers())
      if (!llvm::is_contained(run, user))
        users.insert(block.findAncestorOpInBlock(*user));
    return users;
  };
  while (run.size() < kMaxEpilogueOps && dominant->getNumResults() == 1) {
    SetVector<Operation *> users;
    for (Operation *op : run)
      users.insert_range(getOutsideUsers(op));
    if (users.empty())
      break;
    Operation *next = *llvm::min_element(users, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    bool soleUser = users.size() == 1 && isClosed;
    bool isView = keepsRows(next) || (takesAnyOrder && isa<PermuteOp>(next));
    if (dominants.contains(next) || isRecomputed(next) ||
        !(isPointwise(next) || (soleUser && isView)))
      break;
    index = getResultIndex(next, index);
    if (isIntricate(index))
      break;
    run.push_back(next);
    isClosed = llvm::all_of(ArrayRef(run).drop_back(), [&](Operation *op) {
      return getOutsideUsers(op).empty();
    });
    // A narrow value is stored as it is, and whoever reads it widens it.
    isWidened = isPointwise(next) ? isWidening(next) : isWidened;
    if (isClosed && !isWidened)
      accepted = run.size();
  }
  for (Operation *op : ArrayRef(run).take_front(accepted))
    dominants[op] = dominant;
  stored.insert(run[accepted - 1]->getResult(0));
}

void Grouper::addAccess(Value value, const Access &read) {
  read.loops->inputs.insert(value);
  for (Access &known : accesses[value]) {
    if (known.loops != read.loops || known.index != read.index)
      continue;
    known.count = std::max(known.count, read.count);
    known.irregular |= read.irregular;
    known.conditional |= read.conditional;
    known.partial &= read.partial;
    known.shared &= read.shared;
    known.insideReduction |= read.insideReduction;
    return;
  }
  accesses[value].push_back(read);
}

void Grouper::readWhole(Value value, Loops &loops, bool irregular) {
  Shape shape = getShape(value);
  Access read{&loops, {}, countElements(shape), irregular};
  for (const IndexExpr &size : shape)
    read.index.push_back(IndexExpr::variable(loops.nextVariable++, size));
  addAccess(value, read);
}

/// Whether inlining would compute each element of the op several times. What
/// stays the same along a row is computed once for it.
bool Grouper::isRepeated(Operation *op, const Access &read) const {
  double count = read.count;
  const Shape &shape = read.loops->shape;
  if (!read.insideReduction && !shape.empty() &&
      llvm::none_of(read.index, [&](const IndexExpr &position) {
        return position.dependsOnVariable(shape.size() - 1);
      }))
    count /= countElements(shape.back());
  return count > 1.5 * countElements(getShape(op->getResult(0)));
}

/// Makes the reader a row kernel if each of its rows needs one element of the
/// reduction.
bool Grouper::joinRows(Operation *reduction, const Access &read) {
  Loops &loops = *read.loops;
  KernelGroup &group = *loops.group;
  unsigned rank = loops.shape.size(), rowRank = 0;
  for (unsigned variable : llvm::seq(loops.nextVariable))
    for (const IndexExpr &position : read.index)
      if (position.dependsOnVariable(variable))
        rowRank = variable + 1;
  if (rowRank > rank)
    return false;
  while (rowRank < rank && loops.shape[rowRank] == 1)
    ++rowRank;
  double rows = countElements(ArrayRef(loops.shape).take_front(rowRank));
  if (rows > 1.5 * countElements(getShape(reduction->getResult(0))) ||
      (group.emitter == Emitter::Row && group.rowRank != rowRank))
    return false;
  if (group.emitter != Emitter::Row) {
    ArrayRef<IndexExpr> columns = ArrayRef(loops.shape).drop_front(rowRank);
    Shape position;
    for (auto [dim, size] : llvm::enumerate(columns))
      position.push_back(IndexExpr::variable(rowRank + dim, size));
    loops.rowVariables.emplace_back(
        IndexExpr::product(columns),
        linearize(position, getContiguousStrides(columns)));
    group = {Emitter::Row, reduction, group.ops, rowRank};
  }
  return true;
}

static bool variesWithStep(const Access &read) {
  return read.step.contains([&](const IndexExpr::Atom &atom) {
    return atom.kind == IndexExpr::Kind::Variable &&
           llvm::any_of(read.index, [&](const IndexExpr &position) {
             return position.dependsOnVariable(atom.id);
           });
  });
}

/// Says why the op cannot join the kernels that read it, or nothing.
StringRef Grouper::whyStored(Operation *op, ArrayRef<Access> reads) {
  if (dominants.contains(op))
    return "";
  size_t operands = getReadTensors(op).size();
  for (const Access &read : reads) {
    if (operands && isIntricate(read.index))
      return "the index at which it is read has grown too long";
    if (operands > 1 && read.loops->inputs.size() + operands > kMaxKernelInputs)
      return "its reader has too many inputs";
  }
  if (!forGpu && isa<ConcatOp>(op) &&
      llvm::any_of(reads, [](const Access &read) { return read.irregular; }))
    return "its reader would look for the right part at each of many reads";
  if (forGpu && isa<ConcatOp>(op) &&
      llvm::any_of(reads, [&](const Access &read) {
        auto reader = dyn_cast<AttentionOp>(read.loops->group->dominant);
        return read.irregular && reader && hasFewQueries(reader) &&
               countElements(getShape(op->getResult(0))) <=
                   countElements(getShape(reader.getQuery()));
      }))
    return "it is small, and one kernel can then compute all its parts";
  Role role = roles[op];
  if (role == Role::View || role == Role::Trivial || isRecomputed(op)) {
    DenseMap<Loops *, unsigned> counts;
    for (const Access &read : reads)
      if (operands && ++counts[read.loops] > kMaxIndicesPerView)
        return "one kernel reads it at too many indices";
    return "";
  }
  if (prologues.contains(op) && llvm::all_of(reads, [&](const Access &read) {
        return read.shared && !read.irregular && !read.conditional &&
               read.loops->group->ops.size() <= kMaxKernelOps;
      }))
    return "";
  return reads.size() > 1
             ? "it is read by several kernels, or at several indices"
             : whyStored(op, reads.front());
}

StringRef Grouper::whyStored(Operation *op, const Access &read) {
  constexpr StringRef kRepeated =
      "each element would be computed several times";
  const KernelGroup &group = *read.loops->group;
  if (read.irregular)
    return "its reader takes each element many times, or at computed positions";
  if (group.ops.size() > kMaxKernelOps)
    return "its reader has too many ops";
  if (read.partial && checksIndices(op))
    return "all its indices must be checked, and only some are read";
  // A product with a vector is short of instructions. On a GPU, storing that
  // vector costs no launch only if whatever made it can take the op.
  bool isInProduct = forGpu ? read.shared : variesWithStep(read);
  Role role = roles[op];
  if (role == Role::Elementwise || role == Role::Pool)
    return (role == Role::Pool || isCostly(op) || isInProduct) &&
                   isRepeated(op, read)
               ? kRepeated
               : StringRef();
  if (getDemandedEmitter(role))
    return "it needs a kernel of its own";
  if (read.conditional)
    return "a reduction cannot be one part of a concatenation";
  if (group.emitter != Emitter::Loop && group.emitter != Emitter::Row)
    return "its reader's kernel can hold no reduction";
  if (role == Role::RowReduction)
    return joinRows(op, read) ? "" : "its rows are not those of its reader";
  return read.insideReduction ||
                 read.count > 1.5 * countElements(getShape(op->getResult(0)))
             ? kRepeated
             : StringRef();
}

Access Grouper::startKernel(Operation *root) {
  Operation *dominant = dominants.lookup_or(root, root);
  Shape shape = getShape(root->getResult(0));
  auto rank = static_cast<unsigned>(shape.size());
  KernelGroup &group = groups.emplace_back();
  group.dominant = dominant;
  group.emitter = getDemandedEmitter(roles[dominant]).value_or(Emitter::Loop);
  if (roles[dominant] == Role::RowReduction) {
    group.emitter = Emitter::Row;
    group.rowRank = rank;
  }
  allLoops.push_back({&group, shape, rank, {}, {}});
  return {&allLoops.back(), getAnyIndex(shape), countElements(shape)};
}

void Grouper::readGenericOperands(linalg::GenericOp generic, Access read) {
  Loops &loops = *read.loops;
  Shape position = read.index;
  // What it is recomputed from is the form that is worth storing.
  read.irregular |= isRecomputed(generic);
  if (generic.getNumReductionLoops()) {
    IndexExpr extent = getReducedExtent(generic);
    position.push_back(IndexExpr::variable(loops.nextVariable++, extent));
    if (roles[generic] == Role::RowReduction) {
      // Sharing a variable shows that several passes over a row read the same.
      loops.rowVariables.emplace_back(extent, position.back());
      position.back() = llvm::find_if(loops.rowVariables, [&](auto &known) {
                          return known.first == extent;
                        })->second;
      read.count = countElements(getShape(generic.getResult(0)));
    }
    read.count *= countElements(extent);
    read.insideReduction = true;
    read.step = position.back();
  }
  for (OpOperand *input : generic.getDpsInputOperands()) {
    AffineMap map = generic.getMatchingIndexingMap(input);
    read.index.clear();
    for (unsigned dim : llvm::seq(map.getNumResults()))
      read.index.push_back(position[map.getDimPosition(dim)]);
    addAccess(input->get(), read);
  }
  SmallVector<Value> tensors = getReadTensors(generic);
  for (Value source : llvm::drop_begin(tensors, generic.getNumDpsInputs()))
    readWhole(source, loops, /*irregular=*/true);
}

void Grouper::readOperands(Operation *op, const Access &read) {
  Role role = roles[op];
  if (role == Role::View) {
    for (OpOperand &input : op->getOpOperands()) {
      Access moved = read;
      moved.index = getInputIndex(op, read.index, input.getOperandNumber());
      moved.partial |= isa<SliceOp>(op);
      moved.shared |= read.insideReduction && repeatsVector(op) &&
                      read.loops->group->emitter == Emitter::Row;
      if (isa<ConcatOp>(op)) {
        moved.conditional = true;
        moved.count *= countElements(getShape(input.get())) /
                       countElements(getShape(op->getResult(0)));
      }
      addAccess(input.get(), moved);
    }
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    stored.insert(scatter.getTarget());
    readWhole(scatter.getUpdates(), *read.loops, /*irregular=*/false);
    Access shared = accesses[scatter.getUpdates()].back();
    for (Value indices : scatter.getIndices())
      addAccess(indices, shared);
  } else if (getDemandedEmitter(role) || role == Role::Pool) {
    for (Value operand : getReadTensors(op))
      readWhole(operand, *read.loops, /*irregular=*/role != Role::Scan);
  } else {
    readGenericOperands(cast<linalg::GenericOp>(op), read);
  }
}

void Grouper::visit(Operation *op) {
  if (roles[op] == Role::Support)
    return;
  if (roles[op] == Role::Boundary) {
    op->walk(
        [&](Operation *user) { stored.insert_range(user->getOperands()); });
    return;
  }
  SmallVector<Access, 1> reads = std::move(accesses[op->getResult(0)]);
  bool isNeeded = reads.empty() || stored.contains(op->getResult(0)) ||
                  isa<MaterializeOp>(op);
  StringRef reason = isNeeded ? "" : whyStored(op, reads);
  if (!reason.empty())
    remark::missed(op->getLoc(),
                   remark::RemarkOpts::name("NotFused").category("graft-fuse"))
        << remark::reason("{0}", reason);
  if (isNeeded || !reason.empty())
    reads = {startKernel(op)};
  for (const Access &read : reads) {
    SmallVector<Operation *> &ops = read.loops->group->ops;
    if (ops.empty() || ops.back() != op)
      ops.push_back(op);
    read.loops->inputs.erase(op->getResult(0));
    readOperands(op, read);
  }
}

std::deque<KernelGroup> Grouper::run() {
  if (forGpu)
    prologues = findPrologues(block);
  for (Operation &op : block) {
    Role role = roles[&op] = getRole(&op);
    if (takesEpilogue(role))
      claimEpilogue(&op);
    // A GPU sorts inside the result, so it needs all of that.
    if (!forGpu && selectsOne(&op)) {
      Operation *sort = op.getOperand(0).getDefiningOp();
      dominants[sort] = sort;
      dominants[&op] = sort;
      stored.insert(op.getResult(0));
    }
  }
  for (Operation &op : llvm::reverse(block))
    visit(&op);
  return std::move(groups);
}

std::deque<KernelGroup> graft::groupKernels(Block &block, func::FuncOp program,
                                            bool forGpu) {
  return Grouper(block, program, forGpu).run();
}

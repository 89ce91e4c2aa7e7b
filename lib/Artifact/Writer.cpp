//===- Writer.cpp - Serializes a plan as a .graft file --------------------===//

#include "graft/Artifact/Writer.h"
#include "graft/Artifact/Header.h"
#include "graft/Artifact/Schema_generated.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Graft/IR/Signature.h"
#include "graft/Dialect/Plan/Plan.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;
using namespace graft;
using artifact::Operator;
using artifact::Storage;

FailureOr<DeviceCode> graft::getDeviceCode(ModuleOp module) {
  for (Operation &op : module.getOps()) {
    if (auto host = dyn_cast<plan::BinaryOp>(op))
      return DeviceCode{host.getTarget(), host.getArch(), host.getObject(), "",
                        host.getFeatures()};
    auto device = dyn_cast<gpu::BinaryOp>(op);
    if (!device)
      continue;
    DeviceCode code{"cuda", "", "", "", ""};
    for (auto object : device.getObjects().getAsRange<gpu::ObjectAttr>()) {
      if (auto target = dyn_cast<NVVM::NVVMTargetAttr>(object.getTarget()))
        code.arch = target.getChip();
      bool isPtx = object.getFormat() == gpu::CompilationTarget::Assembly;
      (isPtx ? code.ptx : code.object) = object.getObject().getValue();
    }
    return code;
  }
  return emitError(module.getLoc(), "the module holds no compiled kernels");
}

namespace {
/// The number of each embedded value, by its bytes.
using Values = std::map<std::string, int32_t>;

class Writer {
public:
  explicit Writer(Values &values) : embedded(values) {}

  LogicalResult add(plan::ProgramOp program);

  artifact::ProgramT result;

private:
  uint32_t addNode(Operator op, int64_t lhs, int64_t rhs = 0);
  uint32_t addSize(const IndexExpr &size);
  std::vector<uint32_t> addSizes(ArrayRef<IndexExpr> sizes);
  std::vector<uint32_t> getBuffers(ValueRange values);
  void bind(artifact::BufferT &buffer, ArrayRef<IndexExpr> values,
            artifact::Source source);
  LogicalResult expectBound(Operation *op);
  artifact::BufferT &addBuffer(Storage storage, Value value,
                               uint32_t position = 0);
  artifact::InputT &addInput(StringRef label);
  artifact::StepT &addStep(Operation *op);

  void add(plan::InputOp op);
  void add(plan::ScalarOp op);
  void add(plan::OutputOp op);
  void add(plan::AllocOp op);
  void add(plan::LaunchOp op);
  void add(plan::CallOp op);
  void add(plan::CheckOp op);
  void add(plan::ExpectOp op);
  void add(plan::ReadSizeOp op);
  LogicalResult addRepeat(plan::ForOp op);
  LogicalResult addControl(Operation *op);
  LogicalResult addSteps(Block &block);

  Values &embedded;
  std::map<std::tuple<Operator, int64_t, int64_t>, uint32_t> nodes;
  DenseMap<Value, uint32_t> buffers;
  llvm::StringMap<uint32_t> kernels;
  DenseSet<unsigned> boundSymbols;
  uint32_t outputs = 0;
};
} // namespace

uint32_t Writer::addNode(Operator op, int64_t lhs, int64_t rhs) {
  auto [entry, isNew] = nodes.try_emplace({op, lhs, rhs}, result.nodes.size());
  if (isNew)
    result.nodes.emplace_back(lhs, rhs, op);
  return entry->second;
}

uint32_t Writer::addSize(const IndexExpr &size) {
  auto addAtom = [&](const IndexExpr::Atom &atom) {
    using Kind = IndexExpr::Kind;
    if (atom.kind == Kind::Symbol)
      return addNode(Operator::Symbol, atom.id);
    Operator op = atom.kind == Kind::FloorDiv ? Operator::FloorDiv
                  : atom.kind == Kind::Mod    ? Operator::Mod
                  : atom.kind == Kind::Min    ? Operator::Min
                                              : Operator::Max;
    uint32_t lhs = addSize(atom.lhs());
    return addNode(op, lhs, addSize(atom.rhs()));
  };
  std::optional<uint32_t> sum;
  for (const IndexExpr::Term &term : size.getTerms()) {
    std::optional<uint32_t> product;
    if (term.coefficient != 1 || term.factors.empty())
      product = addNode(Operator::Constant, term.coefficient);
    for (const IndexExpr::Atom &atom : term.factors) {
      uint32_t factor = addAtom(atom);
      product = product ? addNode(Operator::Mul, *product, factor) : factor;
    }
    sum = sum ? addNode(Operator::Add, *sum, product.value_or(0)) : product;
  }
  return sum ? *sum : addNode(Operator::Constant, 0);
}

std::vector<uint32_t> Writer::addSizes(ArrayRef<IndexExpr> sizes) {
  std::vector<uint32_t> numbers;
  for (const IndexExpr &size : sizes)
    numbers.push_back(addSize(size));
  return numbers;
}

std::vector<uint32_t> Writer::getBuffers(ValueRange values) {
  std::vector<uint32_t> numbers;
  for (Value value : values)
    numbers.push_back(buffers.at(value));
  return numbers;
}

/// Binds each new symbol `s` that a value of the form `a * s + b` reveals.
void Writer::bind(artifact::BufferT &buffer, ArrayRef<IndexExpr> values,
                  artifact::Source source) {
  for (auto [dim, value] : llvm::enumerate(values)) {
    if (value.getConstant())
      continue;
    const IndexExpr::Term &lead = value.getTerms().front();
    const IndexExpr::Atom &atom = lead.factors.front();
    std::optional<int64_t> offset =
        (value - IndexExpr::symbol(atom.id) * lead.coefficient).getConstant();
    if (offset && lead.coefficient > 0 && boundSymbols.insert(atom.id).second)
      buffer.bindings.emplace_back(lead.coefficient, *offset, atom.id, dim,
                                   source);
  }
}

LogicalResult Writer::expectBound(Operation *op) {
  SmallVector<unsigned> used;
  collectSymbols(op->getAttrDictionary(), used);
  for (Type type : op->getOperandTypes())
    collectSymbols(type, used);
  if (auto launch = dyn_cast<plan::LaunchOp>(op))
    llvm::append_range(used, launch.getConfig().getSymbols().asArrayRef());
  for (unsigned id : used)
    if (!boundSymbols.contains(id))
      return emitErrorInScope(op->getLoc())
             << "no input or delegate result gives the symbol s" << id
             << " a value";
  return success();
}

artifact::BufferT &Writer::addBuffer(Storage storage, Value value,
                                     uint32_t position) {
  auto type = cast<plan::BufferType>(value.getType());
  buffers[value] = result.buffers.size();
  auto &buffer =
      *result.buffers.emplace_back(std::make_unique<artifact::BufferT>());
  buffer.storage = storage;
  buffer.position = position;
  buffer.dtype = static_cast<artifact::DType>(
      getDTypeCode(type.getTensor().getElementType()).value_or(0));
  buffer.sizes = addSizes(getShape(type.getTensor()));
  buffer.strides = addSizes(plan::getStrides(type));
  return buffer;
}

artifact::InputT &Writer::addInput(StringRef label) {
  auto &input =
      *result.inputs.emplace_back(std::make_unique<artifact::InputT>());
  input.label = label.str();
  input.buffer = result.buffers.size();
  return input;
}

/// Gives one element if all are equal, and otherwise all of them.
static std::string compact(DenseIntElementsAttr bytes, RankedTensorType type) {
  int64_t count = type.hasStaticShape() ? type.getNumElements() : 1;
  size_t width = bytes.getNumElements() / std::max<int64_t>(count, 1);
  StringRef raw(bytes.getRawData().data(), bytes.getRawData().size());
  if (bytes.isSplat())
    return std::string(width, raw.front());
  bool isFilled = raw.drop_front(width) == raw.drop_back(width);
  return (isFilled ? raw.take_front(width) : raw).str();
}

void Writer::add(plan::InputOp op) {
  artifact::InputT &input = addInput(op.getLabel());
  input.frozen = op.getFrozen();
  input.written = op.getWritten();
  input.stays = op.getIsStatic();
  if (DenseIntElementsAttr bytes = op.getInitialAttr()) {
    std::string value = compact(bytes, op.getType().getTensor());
    input.value =
        embedded.try_emplace(std::move(value), embedded.size()).first->second;
  }
  bind(addBuffer(Storage::Input, op), getShape(op.getType().getTensor()),
       artifact::Source::Size);
}

void Writer::add(plan::ScalarOp op) {
  addInput(op.getLabel()).scalar = true;
  auto &buffer =
      *result.buffers.emplace_back(std::make_unique<artifact::BufferT>());
  buffer.dtype = artifact::DType::Int64;
  buffer.sizes = addSizes(op.getValue().getValue());
  buffer.strides = addSizes(IndexExpr(0));
  bind(buffer, op.getValue().getValue(), artifact::Source::Size);
}

void Writer::add(plan::OutputOp op) {
  addBuffer(Storage::Output, op, outputs++);
}

void Writer::add(plan::AllocOp op) {
  if (op.getLifetime() == plan::Lifetime::Persistent)
    addBuffer(Storage::Persistent, op);
  else if (std::optional<uint32_t> slot = op.getSlot())
    addBuffer(Storage::Scratch, op, *slot);
  else
    addBuffer(Storage::Deferred, op);
}

artifact::StepT &Writer::addStep(Operation *op) {
  auto &list = isa<plan::InitializerOp>(op->getParentOp()) ? result.initializer
                                                           : result.steps;
  auto &step = *list.emplace_back(std::make_unique<artifact::StepT>());
  step.label = describeLocation(op->getLoc());
  return step;
}

void Writer::add(plan::LaunchOp op) {
  auto [kernel, isNew] = kernels.try_emplace(op.getKernel(), kernels.size());
  if (isNew)
    result.kernels.push_back(op.getKernel().str());
  plan::KernelAttr config = op.getConfig();
  artifact::LaunchT launch;
  launch.kernel = kernel->second;
  launch.buffers = getBuffers(op->getOperands());
  llvm::append_range(launch.symbols, config.getSymbols().asArrayRef());
  launch.tasks = addSize(config.getTasks().getValue());
  launch.work = addSize(config.getWork().getValue());
  launch.threads = config.getThreads();
  launch.checks = config.getChecks();
  launch.shared = config.getShared();
  launch.outputs = op.getOutputs().size();
  launch.joined = op.getJoined();
  launch.chained = op.getChained().value_or(0);
  launch.counters = config.getCounters();
  launch.workspace = config.getWorkspace();
  launch.overlaps = config.getOverlaps();
  addStep(op).action.Set(std::move(launch));
}

void Writer::add(plan::CallOp op) {
  artifact::CallT call;
  call.delegate = op.getDelegate().str();
  call.payload = op.getPayload().str();
  call.constants = getBuffers(op.getConstants());
  call.inputs = getBuffers(op.getInputs());
  call.sizes = addSizes(op.getSizes().getValues());
  call.outputs = getBuffers(op.getOutputs());
  for (Value output : op.getOutputs())
    bind(*result.buffers[buffers.at(output)],
         getShape(cast<plan::BufferType>(output.getType()).getTensor()),
         artifact::Source::Size);
  addStep(op).action.Set(std::move(call));
}

void Writer::add(plan::CheckOp op) {
  artifact::CheckT check;
  check.condition = buffers.at(op.getCondition());
  check.message = op.getMessage().str();
  addStep(op).action.Set(std::move(check));
}

void Writer::add(plan::ExpectOp op) {
  artifact::GuardT guard;
  guard.margin = addSize(op.getMargin().getValue());
  guard.text = op.getMessage().str();
  addStep(op).action.Set(std::move(guard));
}

void Writer::add(plan::ReadSizeOp op) {
  artifact::ReadSizeT read;
  read.buffer = buffers.at(op.getBuffer());
  read.symbol = op.getSymbol();
  boundSymbols.insert(op.getSymbol());
  addStep(op).action.Set(read);
}

LogicalResult Writer::addRepeat(plan::ForOp op) {
  artifact::RepeatT repeat;
  repeat.symbol = op.getSymbol();
  repeat.count = addSize(op.getCount().getValue());
  artifact::StepT &step = addStep(op);
  llvm::SaveAndRestore restore(boundSymbols);
  boundSymbols.insert(op.getSymbol());
  size_t before = result.steps.size();
  if (failed(addSteps(op.getRegion().front())))
    return failure();
  repeat.steps = result.steps.size() - before;
  step.action.Set(repeat);
  return success();
}

LogicalResult Writer::addControl(Operation *op) {
  artifact::ControlT control;
  control.loops = isa<plan::WhileOp>(op);
  control.condition = buffers.at(op->getOperand(0));
  artifact::StepT &step = addStep(op);
  for (Region &region : op->getRegions()) {
    // A region may not run, so the symbols that it binds are its own.
    llvm::SaveAndRestore restore(boundSymbols);
    size_t before = result.steps.size();
    if (failed(addSteps(region.front())))
      return failure();
    (region.getRegionNumber() ? control.second : control.first) =
        result.steps.size() - before;
  }
  step.action.Set(control);
  return success();
}

LogicalResult Writer::addSteps(Block &block) {
  for (Operation &op : block) {
    // The sizes of buffers that exist already must not change under them.
    if (auto symbol = op.getAttrOfType<IntegerAttr>("symbol");
        symbol && (boundSymbols.contains(symbol.getInt()) ||
                   symbol.getValue().uge(result.symbols.size())))
      return emitErrorInScope(op.getLoc())
             << "the symbol s" << symbol.getInt()
             << " has a value already, or is not declared";
    TypeSwitch<Operation *>(&op)
        .Case<plan::LaunchOp, plan::CallOp, plan::CheckOp, plan::ExpectOp,
              plan::ReadSizeOp>([&](auto step) { add(step); });
    if ((isa<plan::ForOp>(op) && failed(addRepeat(cast<plan::ForOp>(op)))) ||
        (isa<plan::IfOp, plan::WhileOp>(op) && failed(addControl(&op))) ||
        (isa<plan::InitializerOp>(op) &&
         failed(addSteps(op.getRegion(0).front()))) ||
        failed(expectBound(&op)))
      return failure();
  }
  return success();
}

LogicalResult Writer::add(plan::ProgramOp program) {
  result.name = program.getEntry().str();
  for (auto symbol : program.getSymbols().getAsRange<SymbolAttr>()) {
    auto &range =
        *result.symbols.emplace_back(std::make_unique<artifact::SymbolT>());
    range.min = symbol.getMin();
    range.max = symbol.getMax();
  }
  for (Operation &op : program.getOps()) {
    for (Type type : op.getResultTypes())
      if (Type element =
              cast<plan::BufferType>(type).getTensor().getElementType();
          !getDTypeCode(element))
        return emitErrorInScope(op.getLoc())
               << "the runtime cannot hold elements of type " << element;
    TypeSwitch<Operation *>(&op)
        .Case<plan::InputOp, plan::ScalarOp, plan::OutputOp, plan::AllocOp>(
            [&](auto declaration) { add(declaration); });
  }
  // A stride is the last resort, as that of a size of one is arbitrary.
  for (plan::InputOp input : program.getOps<plan::InputOp>())
    bind(*result.buffers[buffers.at(input)], plan::getStrides(input.getType()),
         artifact::Source::Stride);
  for (auto guard : program.getGuards().getAsRange<GuardAttr>()) {
    auto &entry =
        *result.guards.emplace_back(std::make_unique<artifact::GuardT>());
    entry.margin = addSize(guard.getMargin());
    entry.text = guard.getText().str();
  }
  if (failed(addSteps(program.getRegion().front())))
    return failure();
  result.reported = addSizes(program.getReported().getValues());
  result.signature = program.getSignature().str();
  return expectBound(program);
}

LogicalResult graft::writeArtifact(ModuleOp module, raw_ostream &os) {
  std::vector<std::unique_ptr<artifact::ProgramT>> entries;
  Values values;
  for (plan::ProgramOp entry : module.getOps<plan::ProgramOp>()) {
    Writer writer(values);
    if (failed(writer.add(entry)))
      return failure();
    entries.push_back(
        std::make_unique<artifact::ProgramT>(std::move(writer.result)));
  }
  if (entries.empty())
    return emitError(module.getLoc(), "expected a plan.program");
  FailureOr<DeviceCode> code = getDeviceCode(module);
  if (failed(code))
    return failure();
  artifact::ProgramT &program = *entries.front();
  std::move(entries.begin() + 1, entries.end(),
            std::back_inserter(program.others));
  program.target = llvm::StringSwitch<artifact::Target>(code->target)
                       .Case("cuda", artifact::Target::Cuda)
                       .Case("cuda-sim", artifact::Target::CudaSimulator)
                       .Default(artifact::Target::Cpu);
  program.arch = code->arch.str();
  program.code.assign(code->object.begin(), code->object.end());
  program.features = code->features.str();
  program.ptx = code->ptx.str();
  program.values.resize(values.size());
  for (const auto &[bytes, number] : values) {
    program.values[number] = std::make_unique<artifact::ValueT>();
    program.values[number]->bytes.assign(bytes.begin(), bytes.end());
  }

  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(artifact::Program::Pack(builder, &program));
  const uint8_t *bytes = builder.GetBufferPointer();
  artifact::Header header{artifact::kMagic, artifact::kFormatVersion,
                          builder.GetSize(),
                          artifact::computeChecksum(bytes, builder.GetSize())};
  os.write(reinterpret_cast<const char *>(&header), sizeof(header));
  os << llvm::toStringRef({bytes, builder.GetSize()});
  return success();
}

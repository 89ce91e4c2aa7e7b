//===- DescribeProgram.cpp - A program as its caller sees it --------------===//

#include "Descriptions.h"
#include "graft/Dialect/Graft/IR/Scopes.h"
#include "graft/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace graft;
namespace json = llvm::json;

namespace {
struct ProgramDescriber {
  json::Object describe(ArgumentRuleAttr rule);
  json::Object describe(ResultRuleAttr rule);
  void describeTensor(BlockArgument argument, json::Object &description);
  json::Object describeStep(Operation *step);
  int64_t report(const IndexExpr &size);
  json::Array report(SizesAttr sizes);

  func::FuncOp program;
  const Initializer &initializer;
  ObjectNumbers &objects;
  Shape &reported;
  int64_t nextInput = 0, nextOutput = 0;
};
} // namespace

int64_t ProgramDescriber::report(const IndexExpr &size) {
  if (!llvm::is_contained(reported, size))
    reported.push_back(size);
  return llvm::find(reported, size) - reported.begin();
}

json::Array ProgramDescriber::report(SizesAttr sizes) {
  return json::Array(llvm::map_range(
      sizes.getValues(), [&](const IndexExpr &size) { return report(size); }));
}

json::Array graft::describeSizes(ArrayRef<IndexExpr> sizes) {
  return json::Array(llvm::map_range(sizes, [](const IndexExpr &size) {
    std::optional<int64_t> constant = size.getConstant();
    return constant ? json::Value(*constant) : json::Value(size.str());
  }));
}

void ProgramDescriber::describeTensor(BlockArgument argument,
                                      json::Object &description) {
  unsigned position = argument.getArgNumber();
  Shape strides = getArgumentStrides(program, position);
  SymbolRanges ranges(program);
  auto order = llvm::to_vector(llvm::seq(strides.size()));
  auto getRank = [&](size_t dim) {
    return std::pair(-ranges.getHint(strides[dim]), dim);
  };
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return getRank(lhs) < getRank(rhs);
  });
  description["dtype"] = llvm::formatv("{0}", getElementTypeOrSelf(argument));
  description["sizes"] = describeSizes(getShape(argument));
  description["strides"] = describeSizes(strides);
  description["order"] = json::Array(order);
  description["static"] =
      program.getArgAttr(position, attr::kStatic) != nullptr;
  description["frozen"] = isBoundOnce(argument);
  if (program.getArgAttr(position, attr::kQuantized))
    description["quantized"] = true;
  if (program.getArgAttr(position, attr::kSeed))
    description["seed"] = true;
  describePacking(argument, initializer, description);
}

json::Object ProgramDescriber::describe(ArgumentRuleAttr rule) {
  Attribute origin = rule.getOrigin();
  json::Array paths, keys, expressions, identifiers;
  for (PathAttr path : getPaths(origin)) {
    paths.push_back(toText(path.getValue().str()));
    keys.push_back(toText(path.getValue().getStateDictKey()));
    expressions.push_back(toText(path.getValue().getPythonExpression()));
    identifiers.push_back(path.getValue().getIdentifier());
  }
  auto buffer = dyn_cast<BufferAttr>(origin);
  json::Object description{
      {"kind", stringifyEnum(rule.getKind())},
      {"origin", origin.getAbstractAttribute().getName().split('.').second},
      {"persistent",
       buffer ? !buffer.getNonPersistent() : isa<ParameterAttr>(origin)},
      {"paths", std::move(paths)},
      {"keys", std::move(keys)},
      {"expressions", std::move(expressions)},
      {"identifiers", std::move(identifiers)}};
  json::Array guards;
  for (ArgumentGuardAttr guard : getArgumentGuards(program, origin))
    guards.push_back(json::Array{stringifyEnum(guard.getProperty()),
                                 toText(guard.getText())});
  if (!guards.empty())
    description["guards"] = std::move(guards);
  if (auto size = dyn_cast_if_present<SizeAttr>(rule.getValue()))
    description["size"] = size.getValue().str();
  else if (rule.getValue())
    description["constant"] = describeAttribute(rule.getValue());
  if (std::optional<unsigned> position = rule.getPosition()) {
    BlockArgument argument = program.getArgument(*position);
    if (rule.getKind() == ArgumentKind::Object)
      description["object"] = objects.get(argument);
    else
      description["input"] = nextInput++;
    if (auto others =
            program.getArgAttrOfType<ArrayAttr>(*position, attr::kKeys))
      description["other_keys"] = json::Array(
          llvm::map_range(others.getAsValueRange<StringAttr>(), toText));
    if (rule.getKind() == ArgumentKind::Tensor)
      describeTensor(argument, description);
  }
  return description;
}

json::Object ProgramDescriber::describe(ResultRuleAttr rule) {
  json::Object description{{"kind", stringifyEnum(rule.getKind())}};
  if (rule.getKind() == ResultKind::Computed) {
    Value result =
        program.front().back().getOperand(rule.getPosition().value_or(0));
    if (isa<ObjectType>(result.getType()))
      description["object"] = objects.get(result);
    else
      description["output"] = nextOutput++;
  } else if (std::optional<unsigned> position = rule.getPosition()) {
    description["position"] = *position;
  }
  if (auto view = dyn_cast_if_present<ViewAttr>(rule.getValue()))
    description["view"] = json::Object{{"sizes", report(view.getSizes())},
                                       {"strides", report(view.getStrides())},
                                       {"offset", report(view.getOffset())}};
  else if (auto size = dyn_cast_if_present<SizeAttr>(rule.getValue()))
    description["reported"] = report(size.getValue());
  else if (rule.getValue())
    description["constant"] = describeAttribute(rule.getValue());
  return description;
}

/// The calls that lead to a module, outermost first.
static json::Array describeStack(ModuleAttr module) {
  json::Array stack;
  for (; module; module = module.getParent())
    stack.insert(
        stack.begin(),
        json::Object{{"path", toText(module.getPath().getValue().str())},
                     {"class", toText(module.getClassName())},
                     {"call", module.getCall()}});
  return stack;
}

json::Object ProgramDescriber::describeStep(Operation *step) {
  json::Object description{{"where", toText(describeLocation(step->getLoc()))},
                           {"stack", describeStack(getScope(step->getLoc()))}};
  if (auto launch = dyn_cast<LaunchOp>(step)) {
    description["kernel"] = toText(launch.getKernel());
    if (launch->hasAttr(plan::kJoined))
      description["joined"] = true;
    return description;
  }
  if (auto check = dyn_cast<CheckOp>(step)) {
    description["message"] = toText(check.getMessage());
    description["raises"] = toText(check.getRaises().value_or(""));
  }
  if (!isa<func::CallOp>(step)) {
    description["control"] = step->getName().stripDialect();
    return description;
  }
  auto region = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
      step, cast<func::CallOp>(step).getCalleeAttr());
  json::Array operators, ids;
  for (Operation &op : region.getOps())
    if (Attribute id = op.getAttr(attr::kId))
      ids.push_back(describeAttribute(id));
  description["ids"] = std::move(ids);
  for (AtenOp op : region.getOps<AtenOp>()) {
    auto reason = op->getAttrOfType<StringAttr>(attr::kDeclined);
    operators.push_back(json::Object{
        {"name", toText(op.getCallee())},
        {"where", toText(describeLocation(op.getLoc()))},
        {"reason", toText(reason ? reason.getValue() : "claimed")}});
  }
  description["delegate"] = describeAttribute(region->getAttr(attr::kDelegate));
  description["operators"] = std::move(operators);
  return description;
}

/// Callers get a string in either case.
static json::Value describeFrontend(Attribute frontend) {
  if (isa_and_present<DictionaryAttr>(frontend))
    return llvm::formatv("{0}", describeAttribute(frontend)).str();
  return frontend ? describeAttribute(frontend) : nullptr;
}

std::string graft::describeProgram(func::FuncOp program,
                                   const Initializer &initializer,
                                   ArrayRef<Operation *> steps,
                                   ObjectNumbers &objects, Shape &reported) {
  ProgramDescriber describer{program, initializer, objects, reported};
  auto convention = program->getAttrOfType<ConventionAttr>(attr::kConvention);
  json::Array arguments, results, stepList;
  for (ArgumentRuleAttr rule : convention.getArguments())
    arguments.push_back(describer.describe(rule));
  for (ResultRuleAttr rule : convention.getResults())
    results.push_back(describer.describe(rule));
  for (Operation *step : steps)
    stepList.push_back(describer.describeStep(step));
  Attribute report = program->getAttr(attr::kReport);
  Attribute frontend = program->getAttr(attr::kFrontend);
  return serializeJson(
      json::Object{{"arguments", std::move(arguments)},
                   {"results", std::move(results)},
                   {"steps", std::move(stepList)},
                   {"reported", static_cast<int64_t>(reported.size())},
                   {"report", report ? describeAttribute(report) : nullptr},
                   {"frontend", describeFrontend(frontend)}});
}

//===- DescribeRegion.cpp - A region as its delegate is given it ----------===//

#include "Descriptions.h"
#include "graft/Delegates/NativeDelegate.h"
#include "graft/Dialect/Graft/IR/Scopes.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace graft;
namespace json = llvm::json;

json::Value graft::describeAttribute(Attribute attribute,
                                     ArrayRef<int64_t> operands) {
  auto literal = [](StringRef type, StringRef text) -> json::Value {
    return json::Object{{"type", toText(type)}, {"text", toText(text)}};
  };
  return TypeSwitch<Attribute, json::Value>(attribute)
      .Case([](UnitAttr) { return nullptr; })
      .Case([](BoolAttr truth) { return truth.getValue(); })
      .Case([](IntegerAttr integer) {
        return integer.getValue().sextOrTrunc(64).getSExtValue();
      })
      .Case([&](FloatAttr real) {
        // JSON has no infinity, and would let 2.0 pass for an integer.
        std::string text;
        llvm::raw_string_ostream(text)
            << llvm::format("%.17g", real.getValueAsDouble());
        return literal("float", text);
      })
      .Case([](StringAttr text) { return toText(text.getValue()); })
      .Case([&](TypeAttr type) {
        return literal("dtype", llvm::formatv("{0}", type.getValue()).str());
      })
      .Case([&](LiteralAttr other) {
        return literal(other.getType(), other.getText());
      })
      .Case([&](OperandAttr operand) -> json::Value {
        if (operand.getPosition() >= operands.size())
          return nullptr;
        return json::Object{{"value", operands[operand.getPosition()]}};
      })
      .Case([&](ArrayAttr list) {
        json::Array elements;
        for (Attribute element : list)
          elements.push_back(describeAttribute(element, operands));
        return elements;
      })
      .Case([&](DictionaryAttr dictionary) {
        json::Object fields;
        for (NamedAttribute field : dictionary)
          fields[toText(field.getName().getValue())] =
              describeAttribute(field.getValue(), operands);
        return fields;
      })
      .Default([&](Attribute other) {
        return literal("mlir", llvm::formatv("{0}", other).str());
      });
}

/// How a value of the program reaches a region, or leaves it.
static json::Object describeCrossing(Value outer, ObjectNumbers &objects) {
  if (auto constant = outer.getDefiningOp<ObjectOp>())
    return json::Object{{"kind", "constant"},
                        {"constant", describeAttribute(constant.getValue())}};
  if (isa<ObjectType>(outer.getType()))
    return json::Object{{"kind", "object"}, {"object", objects.get(outer)}};
  return json::Object{
      {"kind", isa<TensorType>(outer.getType()) ? "tensor" : "size"}};
}

FailureOr<std::string> graft::describeRegion(func::CallOp call,
                                             func::FuncOp region,
                                             ObjectNumbers &objects) {
  DenseMap<Value, int64_t> numbers;
  auto number = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) {
      return numbers.try_emplace(value, numbers.size()).first->second;
    });
  };
  number(region.getArguments());
  json::Array inputs, operators, outputs;
  for (OpOperand &operand : call->getOpOperands()) {
    json::Object input = describeCrossing(operand.get(), objects);
    if (isOwned(operand)) {
      auto argument = cast<BlockArgument>(operand.get());
      Attribute origin = getOrigin(call->getParentOfType<func::FuncOp>(),
                                   argument.getArgNumber());
      input["kind"] = "owned";
      input["path"] = toText(getPaths(origin).front().getValue().str());
    }
    inputs.push_back(std::move(input));
  }

  for (Operation &op : region.front().without_terminator()) {
    auto aten = dyn_cast<AtenOp>(op);
    if (!aten)
      return emitErrorInScope(op.getLoc())
             << "PyTorch runs only 'graft.aten', not '" << op.getName() << "'";
    json::Array arguments;
    for (auto [name, value] : llvm::zip(aten.getNames(), aten.getValues()))
      arguments.push_back(
          json::Array{describeAttribute(name),
                      describeAttribute(value, number(aten.getInputs()))});
    operators.push_back(
        json::Object{{"name", toText(aten.getCallee())},
                     {"arguments", std::move(arguments)},
                     {"results", json::Array(number(aten.getResults()))}});
  }
  for (auto [outer, inner] :
       llvm::zip(call.getResults(), region.front().back().getOperands())) {
    json::Object output = describeCrossing(outer, objects);
    output["value"] = numbers[inner];
    if (OpOperand *updated = getUpdatedOperand(outer))
      output["updates"] = updated->getOperandNumber();
    outputs.push_back(std::move(output));
  }
  json::Array types(std::vector<std::nullptr_t>(numbers.size()));
  for (auto [value, position] : numbers)
    if (isSizedTensor(value.getType()))
      types[position] = json::Object{
          {"dtype", llvm::formatv("{0}", getElementTypeOrSelf(value))},
          {"sizes", describeSizes(getShape(value))}};
  return serializeJson(json::Object{{"types", std::move(types)},
                                    {"inputs", std::move(inputs)},
                                    {"operators", std::move(operators)},
                                    {"outputs", std::move(outputs)}});
}

FailureOr<std::string> graft::serializeNative(func::CallOp call,
                                              func::FuncOp region,
                                              DelegateAttr delegate,
                                              Shape &sizes) {
  auto compiler = NativeDelegate::load(delegate, call.getLoc());
  if (failed(compiler))
    return failure();
  DelegateExtensions extensions = NativeDelegate::connect(delegate);
  if (call->hasAttr(attr::kUpdates) && !extensions.has(GRAFT_TAKES_STATE))
    return emitErrorInScope(call.getLoc())
           << "'" << delegate.getName() << "' cannot own a buffer that is "
           << "written, since its library lacks GRAFT_TAKES_STATE";
  NativeDelegate plugin(**compiler, call->getParentOfType<func::FuncOp>(),
                        extensions);
  llvm::Expected<std::string> payload = plugin.serialize(call, region);
  if (!payload)
    return emitErrorInScope(call.getLoc())
           << "'" << delegate.getName() << "' cannot run this region"
           << formatCause(payload.takeError());
  sizes = plugin.getRequestedSizes();
  return std::move(*payload);
}

//===- Creation.cpp - Rules for operators that make tensors ---------------===//

#include "AtenCall.h"

using namespace mlir;
using namespace graft;

static AtenRule fillWith(StringRef name) {
  return [=](AtenCall &call) {
    return call.broadcast(call.operand(name, call.getResultElement()),
                          call.getResultShape());
  };
}

static Value arange(AtenCall &call) {
  Type element = call.getResultElement();
  // PyTorch steps in double precision, and rounds each element once.
  Type wide = isa<FloatType>(element) ? Type(call.getF64Type()) : element;
  Value value = call.convert(call.iota(call.getResultShape(), 0), wide);
  if (!call.isOne("step"))
    value = call.binary(BinaryKind::Mul, value, call.operand("step", wide));
  if (call.has("start"))
    value = call.binary(BinaryKind::Add, value, call.operand("start", wide));
  return call.convert(value, element);
}

/// As in eager, each half counts from its own end, and integers go by doubles.
static Value spaceEvenly(AtenCall &call) {
  Shape shape = call.getResultShape();
  if (shape.size() != 1)
    return call.decline("it does not give a vector");
  Type element = getElementTypeOrSelf(call.getOp().getType(0));
  Type real =
      isa<FloatType>(element) ? getComputeType(element) : call.getF64Type();
  Formula start = call.operand("start", element).to(real),
          end = call.operand("end", element).to(real);
  IndexExpr last = IndexExpr::max(shape[0] - 1, 1);
  Formula place = call.of(call.iota(shape, 0)), step = (end - start) / last;
  Formula left = (place.like(last) - place).to(real);
  return call.finish((start + step * place.to(real))
                         .where(place < IndexExpr::max(shape[0].floorDiv(2), 1),
                                end - step * left));
}

void graft::addCreationRules(AtenRules &rules) {
  for (StringRef overload :
       {"", ".Scalar_Tensor", ".Tensor_Scalar", ".Tensor_Tensor"})
    rules.add(("linspace" + overload).str(), spaceEvenly);
  rules.add("full full_like", fillWith("fill_value"));
  rules.add("scalar_tensor", fillWith("s"));
  rules.add("fill.Scalar fill.Tensor", fillWith("value"));
  rules.add("copy", fillWith("src"));
  rules.add("arange arange.start arange.start_step", arange);
  rules.add(
      "empty.memory_format empty_strided empty_permuted new_empty_strided "
      "_efficientzerotensor",
      [](AtenCall &call) {
        return call.full(call.getResultShape(), call.getResultElement(), 0.0);
      });
  rules["prims.iota.default"] = arange;
  rules.add("_assert_async _assert_async.msg", [](AtenCall &call) {
    Value holds = call.reshape(call.operand("self", call.getI1Type()), {});
    StringRef message = call.string("assert_msg");
    CheckOp::create(call, holds,
                    message.empty() ? "an assertion failed" : message,
                    StringAttr());
    return Value();
  });
  rules.add("_assert_scalar", [](AtenCall &call) {
    call.expect(call.operand("self", call.getI1Type()),
                call.string("assert_msg"));
    return Value();
  });
  // The range of a size is in the table of symbols.
  rules.add("sym_constrain_range sym_constrain_range_for_size",
            [](AtenCall &) { return Value(); });
  // The types that this would check at run time are fixed in the IR.
  rules.add("_assert_tensor_metadata", [](AtenCall &) { return Value(); });
}

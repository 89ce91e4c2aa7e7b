//===- Recurrences.cpp - Rules for LSTM, GRU and RNN layers ---------------===//

#include "Draws.h"

using namespace mlir;
using namespace graft;
using Unary = UnaryKind;
using Values = AtenCall::Values;

namespace {
enum class Cell : uint8_t { Lstm, Gru, Tanh, Relu };

/// One direction of one layer. The biases and the projection may be null.
struct Weights {
  Value input, hidden, inputBias, hiddenBias, projection;
};
} // namespace

/// The state after one step. `given` is the input's share of the gates.
static Values step(AtenCall &call, Cell cell, const Weights &weights,
                   const Formula &given, const Values &state) {
  Formula own =
      call.of(call.linear(state[0], weights.hidden, weights.hiddenBias));
  IndexExpr width = getShape(state.back())[1];
  auto part = [&](Value gates, int64_t number) {
    return call.of(call.slice(gates, 1, width * number, width));
  };
  if (cell == Cell::Gru) {
    auto gate = [&](int64_t number) {
      return (part(given, number) + part(own, number)).apply(Unary::Sigmoid);
    };
    Formula fresh =
        (part(given, 2) + gate(0) * part(own, 2)).apply(Unary::Tanh);
    return {(call.of(state[0]) - fresh) * gate(1) + fresh};
  }
  Formula sums = own + given;
  if (cell != Cell::Lstm)
    return {sums.apply(cell == Cell::Tanh ? Unary::Tanh : Unary::Relu)};
  auto gate = [&](int64_t number) {
    return part(sums, number).apply(Unary::Sigmoid);
  };
  Formula memory =
      gate(1) * state[1] + gate(0) * part(sums, 2).apply(Unary::Tanh);
  Value hidden = gate(3) * memory.apply(Unary::Tanh);
  return {weights.projection ? call.linear(hidden, weights.projection, {})
                             : hidden,
          memory};
}

/// Gives the last state, then the hidden state of every step.
static Values runLayer(AtenCall &call, Cell cell, const Weights &weights,
                       Value input, Values state, bool goesBack) {
  // The input's products do not depend on the state, so they are one GEMM.
  Value gates = call.linear(input, weights.input, weights.inputBias);
  Shape shape = getShape(gates), outputs = shape;
  outputs.back() = getShape(state[0]).back();
  state.push_back(call.full(outputs, getElementTypeOrSelf(input), 0.0));
  return call.repeat(
      shape[0], state, [&](const IndexExpr &round, Values carried) {
        IndexExpr time = goesBack ? shape[0] - 1 - round : round;
        Value all = carried.pop_back_val();
        Formula given = call.of(call.reshape(call.slice(gates, 0, time, 1),
                                             ArrayRef(shape).drop_front()));
        Values next = step(call, cell, weights, given, carried);
        Shape one = getShape(next[0]);
        next.push_back(call.scatter(next[0], all,
                                    {call.size(time, call.getI64Type()),
                                     call.iota(one, 0), call.iota(one, 1)}));
        return next;
      });
}

static AtenRule recur(Cell cell) {
  return [=](AtenCall &call) {
    Value input = call.widen(call.tensor("input", 3));
    Values first =
        cell == Cell::Lstm ? call.tensors("hx") : Values{call.tensor("hx")};
    Values parameters = call.tensors("params");
    int64_t layers = call.constant("num_layers"),
            directions = 1 + call.flag("bidirectional");
    size_t plain = call.flag("has_biases") ? 4 : 2;
    size_t each = parameters.size() / std::max<int64_t>(layers * directions, 1);
    double rate =
        call.flag("train") && layers > 1 ? call.number("dropout", 0) : 0;
    if (rate != 0 && !call.draws)
      return call.decline("the option 'random' leaves its dropout to PyTorch");
    auto hasRank = [](int64_t rank) {
      return [=](Value tensor) { return tensor && getRank(tensor) == rank; };
    };
    if (call.isDeclined() || layers < 1 || each < plain ||
        getRank(input) != 3 || first.size() != (cell == Cell::Lstm ? 2 : 1) ||
        !llvm::all_of(first, hasRank(3)) ||
        llvm::is_contained(parameters, Value()))
      return call.decline("its tensors are not those of a recurrent network");
    for (Value &parameter : parameters)
      parameter = call.widen(parameter);

    int64_t batchDim = call.flag("batch_first") ? 0 : 1;
    input = call.transpose(input, 1, batchDim);
    SmallVector<Values> lasts(first.size());
    for (int64_t layer : llvm::seq(layers)) {
      if (layer && rate != 0)
        input = dropOut(call, call.of(input), rate).first;
      Values outputs;
      for (int64_t direction : llvm::seq(directions)) {
        int64_t number = layer * directions + direction;
        ArrayRef<Value> own = ArrayRef(parameters).slice(number * each, each);
        Weights weights{own[0], own[1], plain > 2 ? own[2] : Value(),
                        plain > 2 ? own[3] : Value(),
                        each > plain ? own[plain] : Value()};
        Values state;
        for (Value all : first)
          state.push_back(
              call.reshape(call.slice(call.widen(all), 0, number, 1),
                           ArrayRef(getShape(all)).drop_front()));
        state = runLayer(call, cell, weights, input, state, direction == 1);
        outputs.push_back(state.pop_back_val());
        for (auto [last, value] : llvm::zip_equal(lasts, state))
          last.push_back(call.unsqueeze(value, 0));
      }
      input = call.concat(outputs, 2);
    }
    for (auto [result, last] : llvm::enumerate(lasts))
      call.give(result + 1, call.concat(last, 0));
    return call.finish(call.transpose(input, 1, batchDim));
  };
}

void graft::addRecurrenceRules(AtenRules &rules) {
  rules.add("lstm.input", recur(Cell::Lstm));
  rules.add("gru.input", recur(Cell::Gru));
  rules.add("rnn_tanh.input", recur(Cell::Tanh));
  rules.add("rnn_relu.input", recur(Cell::Relu));
}

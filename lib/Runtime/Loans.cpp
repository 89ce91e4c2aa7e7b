//===- Loans.cpp - Gives inputs back while a call runs --------------------===//

#include "Loans.h"

#include <algorithm>

using graft::runtime::Loans;

Loans::Loans(const Plan &program, const Frame &frame, Release release)
    : frame(frame), release(release) {
  std::vector<size_t> ends(program.buffers.size());
  // What a branch or a loop reads lasts until the outermost one is over.
  size_t outer = 0;
  for (size_t number = 0; number < program.steps.size(); ++number) {
    auto parts = findEndsOfParts(program, number);
    outer = std::max(outer, parts ? parts->back() : number + 1);
    for (uint32_t buffer : getBuffers(*program.steps[number]))
      ends[buffer] = outer;
  }
  for (size_t position = 0; position < program.inputs.size(); ++position)
    if (const artifact::InputT &input = *program.inputs[position];
        !input.scalar && !input.frozen && !input.written && !input.stays)
      loans.push_back({ends[input.buffer], position, input.buffer});
  std::sort(loans.begin(), loans.end(),
            [](const Loan &lhs, const Loan &rhs) { return lhs.end < rhs.end; });
}

bool Loans::areWorthReturning(size_t step) {
  constexpr size_t kWorthwhile = size_t{1} << 20;
  for (; counted < loans.size() && loans[counted].end <= step; ++counted)
    bytes += frame.buffers[loans[counted].buffer].bytes;
  return bytes >= kWorthwhile;
}

void Loans::giveBack() {
  for (bytes = 0; returned < counted; ++returned)
    release(loans[returned].input);
}

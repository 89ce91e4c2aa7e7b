//===- Describe.cpp - Says what a program takes and needs -----------------===//

#include "Describe.h"
#include "Signature.h"
#include "Types.h"

#include <set>

using namespace graft::runtime;

static void describeArgument(const Plan &entry,
                             const Signature::Argument &argument,
                             std::ostream &os) {
  if (argument.kind == "guarded")
    os << "  fixed " << argument.path << " = " << argument.constant << '\n';
  if (!argument.input)
    return;
  const graft::artifact::InputT &input = *entry.inputs[*argument.input];
  bool isArgument = argument.origin == "argument";
  os << "  " << (isArgument ? "input" : argument.origin) << ' '
     << (isArgument ? argument.path : argument.keys[0]) << ": "
     << nameDType(getInputType(entry, *argument.input)) << " [";
  for (const std::string &size : argument.sizes)
    os << (&size == argument.sizes.data() ? "" : ", ") << size;
  os << ']' << (input.written ? ", written" : "")
     << (input.initial.empty() ? "" : ", embedded") << '\n';
}

void graft::runtime::describe(const Plan &entry, std::ostream &os) {
  os << entry.name << ": " << getTargetName(entry) << ", " << entry.arch << ", "
     << entry.steps.size() << " steps\n";
  for (const Signature::Argument &argument : Signature(entry).arguments)
    describeArgument(entry, argument, os);
  std::set<std::string> needs;
  for (const auto &step : entry.steps)
    if (const artifact::CallT *call = step->action.AsCall())
      needs.insert(call->delegate == kPyTorchDelegate
                       ? "PyTorch"
                       : "the delegate " + call->delegate);
  for (const std::string &need : needs)
    os << "  needs " << need << '\n';
}

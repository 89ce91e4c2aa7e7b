//===- Neighbours.cpp - Schedules that differ in one parameter ------------===//
//
// This edits a schedule's text and parses it again. So it knows no schedule by
// name, and a new one is tuned as soon as it prints as `<name = value, ...>`.
//
//===----------------------------------------------------------------------===//

#include "Neighbours.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace graft;

std::string tuning::printSchedule(Attribute schedule) {
  std::string text;
  llvm::raw_string_ostream(text) << schedule;
  return text;
}

Attribute tuning::parseSchedule(StringRef text, MLIRContext *context) {
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  return parseAttribute(text, context);
}

static SmallVector<std::string> getNearValues(StringRef value) {
  // Above this, one more or less changes the time by less than can be measured.
  constexpr int64_t kMaxToStep = 16;
  int64_t number = 0;
  if (!llvm::to_integer(value, number, 10))
    return {value == "true" ? "false" : "true"};
  llvm::SmallSetVector<int64_t, 4> near;
  near.insert_range(ArrayRef{number / 2, number * 2});
  if (number <= kMaxToStep)
    near.insert_range(ArrayRef{number - 1, number + 1});
  near.remove(number);
  return llvm::map_to_vector(near, llvm::itostr);
}

/// A parameter that has its default is not printed. So those of all schedules
/// are tried, and the parser refuses the ones that this schedule lacks.
static void addUnprinted(Attribute schedule, StringRef text, unsigned parameter,
                         SmallVectorImpl<tuning::Neighbour> &neighbours) {
  static constexpr StringLiteral kNames[] = {
#include "graft/Tuning/ScheduleParameters.inc"
  };
  if (!text.consume_back(">"))
    return;
  for (StringRef name : kNames) {
    // A flag takes 1 as true.
    for (StringRef value : {"0", "1", "2"}) {
      std::string change = (name + " = " + value).str();
      Attribute changed = tuning::parseSchedule(
          (text + ", " + change + ">").str(), schedule.getContext());
      if (changed && changed != schedule)
        neighbours.push_back({changed, parameter, change});
    }
    ++parameter;
  }
}

SmallVector<tuning::Neighbour> tuning::getNeighbours(Attribute schedule) {
  static const llvm::Regex assignment(
      "([a-z0-9_]+ = )([0-9]{1,18}|true|false)[,>]");
  std::string text = printSchedule(schedule);
  SmallVector<Neighbour> neighbours;
  SmallVector<StringRef> parts;
  StringRef rest = text;
  unsigned parameter = 0;
  for (; assignment.match(rest, &parts); ++parameter) {
    StringRef name = parts[1], value = parts[2];
    StringRef before = StringRef(text).take_front(name.begin() - text.data());
    rest = rest.drop_front(value.end() - rest.begin());
    for (const std::string &near : getNearValues(value)) {
      std::string change = (name + near).str();
      if (Attribute changed = parseSchedule((before + change + rest).str(),
                                            schedule.getContext()))
        neighbours.push_back({changed, parameter, change});
    }
  }
  addUnprinted(schedule, text, parameter, neighbours);
  return neighbours;
}

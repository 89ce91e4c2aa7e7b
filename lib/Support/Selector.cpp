//===- Selector.cpp - A pattern over module paths -------------------------===//

#include "graft/Support/Selector.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace graft;
using llvm::StringRef;

static bool isLabelCharacter(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '*' || !llvm::isASCII(c);
}

llvm::Expected<Selector::Step> Selector::consumeLabel(StringRef &text) {
  Step step;
  if (text.starts_with("'")) {
    if (llvm::Error error = consumeName(text).moveInto(step.text))
      return error;
    return step;
  }
  StringRef label = text.take_while(isLabelCharacter);
  if (label.empty())
    return expectedBefore("a name, an index, '*' or '**'", text);
  if (label != "**" && label.contains("**"))
    return llvm::createStringError("'**' must be a whole step");
  text = text.drop_front(label.size());
  step.text = label.str();
  if (label.contains('*'))
    step.kind = label == "**" ? Step::Kind::AnyDepth : Step::Kind::Glob;
  return step;
}

llvm::Expected<Selector::Step> Selector::consumeBracket(StringRef &text) {
  Step step;
  auto consumeIndex = [&](int64_t &index) {
    return !text.starts_with("-") && !text.consumeInteger(10, index);
  };
  if (text.starts_with("'") || text.starts_with("*")) {
    if (llvm::Error error = consumeLabel(text).moveInto(step))
      return error;
  } else if (bool hasBegin = consumeIndex(step.begin);
             text.consume_front(":")) {
    step.kind = Step::Kind::Range;
    consumeIndex(step.end);
  } else if (hasBegin) {
    step.text = std::to_string(step.begin);
  } else {
    return expectedBefore("an index from zero, a range, '*' or a quoted key",
                          text);
  }
  if (!text.consume_front("]"))
    return expectedBefore("']'", text);
  return step;
}

llvm::Expected<Selector> Selector::parse(StringRef text) {
  if (llvm::Error error = checkLength(text))
    return error;
  Selector selector;
  if (text.starts_with(":"))
    selector.steps.push_back({Step::Kind::AnyDepth, "**"});
  while (selector.steps.empty() || (!text.empty() && !text.starts_with(":"))) {
    bool bracketed = text.consume_front("[");
    if (!bracketed && !selector.steps.empty() && !text.consume_front("."))
      return expectedBefore("'.', '[' or ':'", text);
    if (llvm::Error error =
            (bracketed ? consumeBracket(text) : consumeLabel(text))
                .moveInto(selector.steps.emplace_back()))
      return error;
  }
  if (text.consume_front(":")) {
    if (text.empty() || !llvm::all_of(text, isLabelCharacter))
      return expectedBefore("the name of a class, and nothing after it,", text);
    selector.className = text.str();
  }
  return selector;
}

static bool matchesGlob(StringRef glob, StringRef text) {
  llvm::SmallVector<StringRef> parts;
  glob.split(parts, '*');
  if (parts.size() == 1)
    return glob == text;
  if (!text.consume_front(parts.front()) || !text.consume_back(parts.back()))
    return false;
  return llvm::all_of(llvm::ArrayRef(parts).drop_front().drop_back(),
                      [&](StringRef part) {
                        size_t found = text.find(part);
                        text = text.substr(found).substr(part.size());
                        return found != StringRef::npos;
                      });
}

bool Selector::Step::matches(const PathStep &step) const {
  std::string label = step.getLabel();
  if (kind != Kind::Range)
    return kind == Kind::Exact ? label == text : matchesGlob(text, label);
  int64_t index = 0;
  return !StringRef(label).getAsInteger(10, index) && begin <= index &&
         index < end;
}

bool Selector::matches(llvm::ArrayRef<PathStep> path, StringRef actual) const {
  if (!className.empty() && (actual.empty() || !matchesGlob(className, actual)))
    return false;
  // Whether the steps so far can match each prefix, which takes no
  // backtracking.
  std::vector<bool> reached(path.size() + 1);
  reached[0] = true;
  for (const Step &step : steps) {
    std::vector<bool> next(reached.size());
    bool anyDepth = step.kind == Step::Kind::AnyDepth;
    next[0] = anyDepth && reached[0];
    for (size_t length = 1; length < next.size(); ++length)
      next[length] =
          anyDepth ? reached[length] || next[length - 1]
                   : reached[length - 1] && step.matches(path[length - 1]);
    reached = std::move(next);
  }
  return reached.back();
}

std::array<unsigned, 4> Selector::getSpecificity() const {
  std::array<unsigned, 4> counts{0, 0, !className.empty(), 0};
  for (const Step &step : steps) {
    if (step.kind == Step::Kind::Exact)
      ++counts[0];
    else if (step.kind != Step::Kind::AnyDepth)
      ++counts[step.text == "*" ? 3 : 1];
  }
  return counts;
}

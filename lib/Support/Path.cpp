//===- Path.cpp - How Python reaches a tensor or a module -----------------===//

#include "graft/Support/Path.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace graft;
using llvm::StringRef;
using Kind = PathStep::Kind;

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

static bool isIdentifier(StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, isNameCharacter);
}

llvm::Error graft::checkLength(StringRef text) {
  constexpr size_t kMaxBytes = 16384;
  if (text.size() <= kMaxBytes)
    return llvm::Error::success();
  return llvm::createStringError("it has %zu bytes, but the limit is %zu",
                                 text.size(), kMaxBytes);
}

llvm::Error graft::expectedBefore(StringRef what, StringRef rest) {
  return llvm::createStringError(
      "expected " + what + (rest.empty() ? " at the end" : " before ") +
      (rest.empty() ? "" : "\"" + rest.take_front(20).str() + "\""));
}

llvm::Expected<std::string> graft::consumeName(StringRef &text) {
  if (!text.consume_front("'")) {
    StringRef name = text.take_while(isNameCharacter);
    if (!isIdentifier(name))
      return expectedBefore("a name", text);
    text = text.drop_front(name.size());
    return name.str();
  }
  std::string name;
  while (!text.consume_front("'")) {
    text.consume_front("\\");
    if (text.empty())
      return expectedBefore("a closing quote", text);
    name += text.front();
    text = text.drop_front();
  }
  return name;
}

static llvm::Expected<PathStep> consumeStep(StringRef &text) {
  PathStep step;
  bool bracketed = text.consume_front("[");
  if (!bracketed && !text.consume_front("."))
    return expectedBefore("'.' or '['", text);
  if (bracketed && !text.starts_with("'")) {
    step.kind = Kind::Index;
    if (text.consumeInteger(10, step.index))
      return expectedBefore("an index or a quoted key", text);
  } else {
    step.kind = bracketed ? Kind::Key : Kind::Attribute;
    if (llvm::Error error = consumeName(text).moveInto(step.name))
      return error;
  }
  if (bracketed && !text.consume_front("]"))
    return expectedBefore("']'", text);
  return step;
}

llvm::Expected<Path> Path::parse(StringRef text) {
  if (llvm::Error error = checkLength(text))
    return error;
  Path path;
  if (llvm::Error error =
          consumeName(text).moveInto(path.steps.emplace_back().name))
    return error;
  while (!text.empty())
    if (llvm::Error error =
            consumeStep(text).moveInto(path.steps.emplace_back()))
      return error;
  return path;
}

std::string PathStep::getLabel() const {
  return kind == Kind::Index ? std::to_string(index) : name;
}

static std::string quote(StringRef name) {
  std::string text = "'";
  for (char c : name) {
    if (c == '\'' || c == '\\')
      text += '\\';
    text += c;
  }
  return text + "'";
}

static std::string printSteps(llvm::ArrayRef<PathStep> steps) {
  std::string text;
  for (const PathStep &step : steps) {
    if (step.kind == Kind::Attribute)
      text += (text.empty() ? "" : ".") +
              (isIdentifier(step.name) ? step.name : quote(step.name));
    else
      text += "[" +
              (step.kind == Kind::Key ? quote(step.name) : step.getLabel()) +
              "]";
  }
  return text;
}

std::string Path::str() const { return printSteps(steps); }

std::string Path::getRelative() const {
  bool dropRoot = steps.size() > 1 && steps[1].kind == Kind::Attribute;
  return printSteps(llvm::ArrayRef(steps).drop_front(dropRoot));
}

std::string Path::getStateDictKey() const {
  return llvm::join(
      llvm::map_range(llvm::drop_begin(steps),
                      [](const PathStep &step) { return step.getLabel(); }),
      ".");
}

Path Path::getPrefix(size_t length) const {
  Path prefix;
  prefix.steps = llvm::ArrayRef(steps).take_front(length);
  return prefix;
}

Path Path::replacePrefix(size_t length, StringRef root) const {
  Path path;
  path.steps.push_back({Kind::Attribute, root.str()});
  llvm::append_range(path.steps, llvm::drop_begin(steps, length));
  return path;
}

static bool isPythonName(StringRef name) {
  static const StringRef keywords =
      "False None True and as assert async await break class continue def del "
      "elif else except finally for from global if import in is lambda "
      "nonlocal not or pass raise return try while with yield";
  return isIdentifier(name) &&
         !llvm::is_contained(llvm::split(keywords, ' '), name);
}

static std::string quoteForPython(StringRef name) {
  std::string text;
  for (char c : quote(name))
    text += llvm::isASCII(c) && !llvm::isPrint(c)
                ? "\\x" + llvm::toHex(StringRef(&c, 1))
                : std::string(1, c);
  return text;
}

std::string Path::getPythonExpression() const {
  const std::string &root = steps.front().name;
  std::string text =
      isPythonName(root) ? root : "vars()[" + quoteForPython(root) + "]";
  for (const PathStep &step : llvm::drop_begin(steps)) {
    if (step.kind == Kind::Index)
      text += "[" + step.getLabel() + "]";
    else if (step.kind == Kind::Key)
      text += "[" + quoteForPython(step.name) + "]";
    else if (isPythonName(step.name))
      text += "." + step.name;
    else
      text.insert(0, "getattr(").append(", " + quoteForPython(step.name) + ")");
  }
  return text;
}

std::string Path::getIdentifier() const {
  // An underscore always starts a mark: `_a`, `_i` and `_k` begin a step of
  // that kind, `__` is an underscore, and `_x` precedes a byte in hexadecimal.
  std::string text;
  for (const PathStep &step : steps) {
    static const char *const marks[] = {"_a", "_i", "_k"};
    text += marks[static_cast<unsigned>(step.kind)];
    for (char c : step.getLabel()) {
      if (llvm::isAlnum(c))
        text += c;
      else
        text += c == '_' ? "__" : "_x" + llvm::toHex(StringRef(&c, 1));
    }
  }
  return text;
}

llvm::hash_code graft::hash_value(const Path &path) {
  llvm::hash_code hash(0);
  for (const PathStep &step : path.getSteps())
    hash = llvm::hash_combine(hash, step.kind, step.name, step.index);
  return hash;
}

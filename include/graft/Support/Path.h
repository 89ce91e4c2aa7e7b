//===- Path.h - How Python reaches a tensor or a module ---------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_PATH_H
#define GRAFT_SUPPORT_PATH_H

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace graft {

struct PathStep {
  enum class Kind : uint8_t { Attribute, Index, Key };

  Kind kind = Kind::Attribute;
  std::string name;
  int64_t index = 0;

  bool operator==(const PathStep &other) const {
    return kind == other.kind && name == other.name && index == other.index;
  }
  /// The step as one component of a state-dict key.
  std::string getLabel() const;
};

/// A root and the steps from it, written `model.layers[0].cache['a b']`. A name
/// that is no identifier is quoted, as in `model.'a b'`. Inside quotes, a
/// backslash escapes the next character.
class Path {
public:
  Path() = default;
  static llvm::Expected<Path> parse(llvm::StringRef text);

  /// The root comes first, as an attribute of the traced frame.
  const std::vector<PathStep> &getSteps() const { return steps; }

  /// The first `length` steps, or all if there are fewer.
  Path getPrefix(size_t length) const;
  /// The path with a new root in place of its first `length` steps.
  Path replacePrefix(size_t length, llvm::StringRef root) const;

  std::string str() const;
  /// The path from the root, as in `layers[0].proj`; the root if that is all.
  std::string getRelative() const;
  /// The key in the `state_dict()` of the root.
  std::string getStateDictKey() const;
  /// Python that finds the same object, where the root is a variable.
  std::string getPythonExpression() const;
  /// An ASCII identifier that no other path has.
  std::string getIdentifier() const;

  bool operator==(const Path &other) const { return steps == other.steps; }

private:
  std::vector<PathStep> steps;
};

llvm::hash_code hash_value(const Path &path);

/// Reads a name from the front of `text`: an identifier or a quoted string.
llvm::Expected<std::string> consumeName(llvm::StringRef &text);
/// Refuses a path or a selector that is far longer than any in real use.
llvm::Error checkLength(llvm::StringRef text);
/// An error that says what a parser expected in front of `rest`.
llvm::Error expectedBefore(llvm::StringRef what, llvm::StringRef rest);

} // namespace graft

#endif // GRAFT_SUPPORT_PATH_H

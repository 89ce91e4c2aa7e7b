//===- Selector.h - A pattern over module paths -----------------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_SELECTOR_H
#define GRAFT_SUPPORT_SELECTOR_H

#include "graft/Support/Path.h"

#include "llvm/ADT/ArrayRef.h"

#include <array>

namespace graft {

/// A path that may hold wildcards, and may end in a class.
///
///   layers[3].attn   layers.3.attn   heads['a b']     one module
///   layers.*.mlp     layers[*].mlp   **.*_proj        any one step, or part
///   layers[2:8]      layers[4:]      layers[:2]       indices, as in Python
///   **               encoder.**.dense                 any number of steps
///   :Linear          layers.**:Linear                 of a class
///
/// A step matches by its label, so attributes, indices and keys are alike.
class Selector {
public:
  static llvm::Expected<Selector> parse(llvm::StringRef text);

  /// `className` is empty for a module whose class is not known.
  bool matches(llvm::ArrayRef<PathStep> path, llvm::StringRef className) const;

  /// Greater is more specific: exact steps count most, then ranges and partial
  /// names, then a class, then single wildcards.
  std::array<unsigned, 4> getSpecificity() const;

private:
  struct Step {
    enum class Kind : uint8_t { Exact, Glob, Range, AnyDepth };

    bool matches(const PathStep &step) const;

    Kind kind = Kind::Exact;
    std::string text;
    int64_t begin = 0, end = INT64_MAX;
  };
  static llvm::Expected<Step> consumeBracket(llvm::StringRef &text);
  static llvm::Expected<Step> consumeLabel(llvm::StringRef &text);

  std::vector<Step> steps;
  std::string className;
};

} // namespace graft

#endif // GRAFT_SUPPORT_SELECTOR_H

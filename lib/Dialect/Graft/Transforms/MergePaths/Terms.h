//===- Terms.h - Numbers the values of several paths ------------*- C++ -*-===//

#ifndef GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMS_H
#define GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMS_H

#include "graft/Dialect/Graft/IR/Signature.h"

#include <deque>
#include <map>

namespace graft::paths {

struct Term;

/// One thing that a term gives: a result, or after those a size that it binds,
/// or its effect. A null reference is a value that nobody will look at.
struct Ref {
  static constexpr unsigned kEffect = ~0U;

  Term *term = nullptr;
  unsigned index = 0;

  explicit operator bool() const { return term; }
  bool isEffect() const { return index == kEffect; }
  bool operator==(const Ref &other) const {
    return term == other.term && index == other.index;
  }
  bool operator!=(const Ref &other) const { return !(*this == other); }
  bool operator<(const Ref &other) const {
    return std::tie(term, index) < std::tie(other.term, other.index);
  }
};

/// A set of terms, by number. Operands have lower numbers than their users.
class TermSet : public llvm::BitVector {
public:
  using BitVector::BitVector;

  bool contains(const Term *term) const;
  void insert(const Term *term);
  void erase(const Term *term);
  friend TermSet operator&(TermSet lhs, const TermSet &rhs) {
    lhs &= rhs;
    return lhs;
  }
};

/// An input, an op, or a choice. A choice has the operands condition, true
/// value and false value, and computes only the value that it picks.
struct Term {
  enum class Kind : uint8_t { Input, Op, Choice };

  Kind kind = Kind::Op;
  unsigned number = 0;
  /// Where it stood in its path.
  unsigned position = 0;
  /// The op of one path that stands for it; for a choice, the decision.
  mlir::Operation *model = nullptr;
  /// For an input, the argument of the first path.
  mlir::Value argument;
  /// All that says what it computes, but for its operands; and its source line
  /// and modules.
  mlir::Attribute signature, site;
  /// For an op: the values that it reads, the late sizes that it mentions, and
  /// the effect that comes before it, if any.
  llvm::SmallVector<Ref> operands;
  unsigned numValues = 0;
  /// The late symbols in `model`: those of operands, then those that it binds.
  llvm::SmallVector<unsigned> symbols;
  /// The range of each that it binds, wide enough for every path.
  llvm::SmallVector<SymbolAttr> ranges;
  /// Itself and what it depends on; and those of them that are computed
  /// whenever it is.
  TermSet reach, needs;

  bool isChoice() const { return kind == Kind::Choice; }
  bool hasValue() const;
  /// What gives the `at`th of `symbols` its value.
  Ref getSize(unsigned at);
};

/// A type that can be compared between paths, which number their late symbols
/// as they please. These are numbered anew, and listed by what binds them.
struct SizedType {
  mlir::Type type;
  llvm::SmallVector<Ref> sizes;

  bool operator==(const SizedType &other) const {
    return type == other.type && sizes == other.sizes;
  }
};

/// The operands of an op, then the outside values that its regions use.
llvm::SmallVector<mlir::Value> getReadValues(mlir::Operation *op);

/// Every term so far. Equal terms are one.
class Terms {
public:
  explicit Terms(mlir::func::FuncOp first);

  Term *operator[](unsigned number) { return &all[number]; }
  /// No symbol from this one on is bound by an input.
  unsigned getFirstLateSymbol() const { return firstLate; }
  bool isLate(unsigned symbol) const {
    return !llvm::is_contained(early, symbol);
  }

  /// `sizes` has the late symbols of the op's path so far, and gains those that
  /// the op binds. `previous` is the effect that it must follow, or null.
  Term *addOp(mlir::Operation *op, llvm::ArrayRef<Ref> values,
              llvm::DenseMap<unsigned, Ref> &sizes, Ref previous,
              unsigned position);
  /// The op that both terms are, on other operands.
  Term *addMerged(const Term &first, const Term &second,
                  llvm::ArrayRef<Ref> operands);
  /// What the choice uses of `early` is computed before the branch.
  Ref addChoice(mlir::Operation *decision, Ref condition, Ref first, Ref second,
                const TermSet &early);

  /// The type is null unless the reference is to a value.
  SizedType getType(Ref ref);

  /// The ops whose effects must keep their order.
  TermSet effects;

private:
  Term *add(Term term);
  mlir::Attribute renumber(mlir::Attribute attribute,
                           llvm::ArrayRef<unsigned> symbols) const;

  using Key = std::tuple<const void *, const void *, llvm::SmallVector<Ref>>;
  std::deque<Term> all;
  std::map<Key, Term *> known;
  llvm::SmallVector<unsigned> early;
  unsigned firstLate;
};

} // namespace graft::paths

#endif // GRAFT_LIB_TRANSFORMS_MERGEPATHS_TERMS_H

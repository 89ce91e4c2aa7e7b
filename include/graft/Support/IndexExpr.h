//===- IndexExpr.h - Symbolic integers in a normal form ---------*- C++ -*-===//

#ifndef GRAFT_SUPPORT_INDEXEXPR_H
#define GRAFT_SUPPORT_INDEXEXPR_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <memory>
#include <optional>
#include <vector>

namespace graft {

/// An integer polynomial over size symbols, loop variables, and divisions,
/// remainders and extrema of other polynomials. It serves as a tensor's size
/// and as an index into one.
///
/// Sums and products are kept expanded and sorted, so `==` decides whether two
/// sizes agree. `AffineExpr` has no such form for products of symbols, and does
/// not know the ranges that let a reshape's divisions cancel.
class IndexExpr {
public:
  enum class Kind : uint8_t { Symbol, Variable, FloorDiv, Mod, Min, Max };

  /// A factor that the polynomial does not look into.
  struct Atom {
    Kind kind;
    unsigned id = 0;
    /// Null for a symbol. A variable keeps its extent in the first.
    std::shared_ptr<const std::pair<IndexExpr, IndexExpr>> operands;

    const IndexExpr &lhs() const { return operands->first; }
    const IndexExpr &rhs() const { return operands->second; }
  };

  struct Term {
    int64_t coefficient;
    std::vector<Atom> factors;
  };

  IndexExpr() = default;
  IndexExpr(int64_t constant);
  IndexExpr(const IndexExpr &) = default;
  IndexExpr(IndexExpr &&) = default;
  /// Safe on itself, which is what a `SmallVector` does to its elements when
  /// nothing is inserted among them.
  IndexExpr &operator=(IndexExpr other) noexcept {
    terms.swap(other.terms);
    return *this;
  }

  static IndexExpr symbol(unsigned id);
  /// A variable that ranges over `[0, extent)`.
  static IndexExpr variable(unsigned id, const IndexExpr &extent);
  static IndexExpr min(const IndexExpr &lhs, const IndexExpr &rhs);
  static IndexExpr max(const IndexExpr &lhs, const IndexExpr &rhs);
  static IndexExpr product(llvm::ArrayRef<IndexExpr> factors);

  IndexExpr operator+(const IndexExpr &other) const;
  IndexExpr operator-(const IndexExpr &other) const;
  IndexExpr operator*(const IndexExpr &other) const;
  IndexExpr floorDiv(const IndexExpr &divisor) const;
  IndexExpr ceilDiv(const IndexExpr &divisor) const;
  IndexExpr mod(const IndexExpr &divisor) const;
  bool operator==(const IndexExpr &other) const;
  bool operator!=(const IndexExpr &other) const { return !(*this == other); }

  llvm::ArrayRef<Term> getTerms() const { return terms; }
  std::optional<int64_t> getConstant() const;
  /// The symbol's number, if the expression is one bare symbol.
  std::optional<unsigned> getSymbol() const;

  /// Whether `matches` holds for an atom at any depth. The extents of variables
  /// are not searched.
  bool contains(llvm::function_ref<bool(const Atom &)> matches) const;
  bool dependsOnVariable(unsigned id) const;
  /// Adds the symbols used to `ids`, which stays sorted and free of repeats.
  void collectSymbols(llvm::SmallVectorImpl<unsigned> &ids) const;

  /// The expression with each symbol replaced by what `replace` gives for it.
  IndexExpr
  replaceSymbols(llvm::function_ref<IndexExpr(unsigned)> replace) const;

  /// The sum of the terms for which `keeps` holds.
  IndexExpr
  filterTerms(llvm::function_ref<bool(const IndexExpr &)> keeps) const;

  /// Writes the expression as `base + stride * variable`, if it has that form.
  struct Linear;
  std::optional<Linear> splitLinear(unsigned variableId) const;

  /// The following hold for certain when true. They take symbols to be sizes,
  /// which are never negative.
  bool isNonNegative() const;
  bool isWithin(const IndexExpr &extent) const;
  bool isMultipleOf(const IndexExpr &divisor) const;

  /// Cancels remainders against the divisions they were split from, as in
  /// `4 * (x floordiv 4) + x mod 4`.
  IndexExpr recombine() const;

  /// The value for given symbols, among which any variable is looked up too.
  int64_t evaluate(llvm::function_ref<int64_t(unsigned)> symbolValue) const;

  void print(llvm::raw_ostream &os) const;
  std::string str() const;

private:
  friend struct IndexExprAlgebra;
  std::vector<Term> terms;
};

struct IndexExpr::Linear {
  IndexExpr base;
  IndexExpr stride;
};

llvm::hash_code hash_value(const IndexExpr &expr);

inline llvm::raw_ostream &operator<<(llvm::raw_ostream &os,
                                     const IndexExpr &expr) {
  expr.print(os);
  return os;
}

/// The sizes or strides of a tensor, or the position of one of its elements.
using Shape = llvm::SmallVector<IndexExpr, 4>;

inline llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape);
}

/// The index whose position in dimension `d` is variable `d`.
Shape getAnyIndex(llvm::ArrayRef<IndexExpr> shape);
/// Whether an index has grown too long to be followed through more views. Each
/// reshape after a transposition may double it.
bool isIntricate(llvm::ArrayRef<IndexExpr> index);

Shape getContiguousStrides(llvm::ArrayRef<IndexExpr> shape);
IndexExpr linearize(llvm::ArrayRef<IndexExpr> index,
                    llvm::ArrayRef<IndexExpr> strides);
Shape delinearize(const IndexExpr &offset, llvm::ArrayRef<IndexExpr> shape);
/// The position in shape `to` of the element at `index` in shape `from`.
Shape reshapeIndex(llvm::ArrayRef<IndexExpr> index,
                   llvm::ArrayRef<IndexExpr> from,
                   llvm::ArrayRef<IndexExpr> to);

} // namespace graft

#endif // GRAFT_SUPPORT_INDEXEXPR_H

//===- IndexExpr.cpp - Symbolic integers in a normal form -----------------===//

#include "graft/Support/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace graft;
using llvm::ArrayRef;
using Atom = IndexExpr::Atom;
using Kind = IndexExpr::Kind;
using Term = IndexExpr::Term;

static int compare(const IndexExpr &lhs, const IndexExpr &rhs);

template <typename T>
static int compareValues(T lhs, T rhs) {
  return (lhs > rhs) - (lhs < rhs);
}

static bool isLeaf(const Atom &atom) {
  return atom.kind == Kind::Symbol || atom.kind == Kind::Variable;
}

static int compare(const Atom &lhs, const Atom &rhs) {
  if (lhs.kind != rhs.kind)
    return compareValues(lhs.kind, rhs.kind);
  if (isLeaf(lhs))
    return compareValues(lhs.id, rhs.id);
  int order = compare(lhs.lhs(), rhs.lhs());
  return order ? order : compare(lhs.rhs(), rhs.rhs());
}

static bool precedes(const Atom &lhs, const Atom &rhs) {
  return compare(lhs, rhs) < 0;
}

/// Higher degrees come first, which puts the constant last.
static int compareFactors(const Term &lhs, const Term &rhs) {
  if (lhs.factors.size() != rhs.factors.size())
    return compareValues(rhs.factors.size(), lhs.factors.size());
  for (auto [left, right] : llvm::zip(lhs.factors, rhs.factors))
    if (int order = compare(left, right))
      return order;
  return 0;
}

static int compare(const IndexExpr &lhs, const IndexExpr &rhs) {
  for (auto [left, right] : llvm::zip(lhs.getTerms(), rhs.getTerms())) {
    if (int order = compareFactors(left, right))
      return order;
    if (left.coefficient != right.coefficient)
      return compareValues(left.coefficient, right.coefficient);
  }
  return compareValues(lhs.getTerms().size(), rhs.getTerms().size());
}

/// Coefficients wrap, so that absurd sizes in bad IR stay defined behaviour.
static int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) + rhs);
}

static int64_t wrappingMul(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) * rhs);
}

namespace graft {
struct IndexExprAlgebra {
  static IndexExpr fromTerms(std::vector<Term> terms) {
    llvm::sort(terms, [](const Term &lhs, const Term &rhs) {
      return compareFactors(lhs, rhs) < 0;
    });
    IndexExpr sum;
    for (Term &term : terms) {
      if (sum.terms.empty() || compareFactors(sum.terms.back(), term)) {
        sum.terms.push_back(std::move(term));
        continue;
      }
      int64_t &total = sum.terms.back().coefficient;
      total = wrappingAdd(total, term.coefficient);
    }
    llvm::erase_if(sum.terms, [](const Term &t) { return !t.coefficient; });
    return sum;
  }
};
} // namespace graft

static IndexExpr fromTerms(std::vector<Term> terms) {
  return IndexExprAlgebra::fromTerms(std::move(terms));
}

static IndexExpr fromAtom(const Atom &atom) {
  return fromTerms({Term{1, {atom}}});
}

static IndexExpr makeAtom(Kind kind, const IndexExpr &lhs, const IndexExpr &rhs,
                          unsigned id = 0) {
  return fromAtom(
      {kind, id, std::make_shared<std::pair<IndexExpr, IndexExpr>>(lhs, rhs)});
}

static const Atom *getBareAtom(const IndexExpr &expr, Kind kind) {
  ArrayRef<Term> terms = expr.getTerms();
  if (terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].factors.size() != 1 || terms[0].factors[0].kind != kind)
    return nullptr;
  return terms[0].factors.data();
}

//===----------------------------------------------------------------------===//
// Sums and products
//===----------------------------------------------------------------------===//

IndexExpr::IndexExpr(int64_t constant) {
  if (constant)
    terms.push_back({constant, {}});
}

IndexExpr IndexExpr::symbol(unsigned id) {
  return fromAtom({Kind::Symbol, id, nullptr});
}

IndexExpr IndexExpr::variable(unsigned id, const IndexExpr &extent) {
  return extent == 1 ? IndexExpr() : makeAtom(Kind::Variable, extent, {}, id);
}

IndexExpr IndexExpr::product(ArrayRef<IndexExpr> factors) {
  IndexExpr result = 1;
  for (const IndexExpr &factor : factors)
    result = result * factor;
  return result;
}

IndexExpr IndexExpr::operator+(const IndexExpr &other) const {
  std::vector<Term> all = terms;
  llvm::append_range(all, other.terms);
  return fromTerms(std::move(all));
}

IndexExpr IndexExpr::operator-(const IndexExpr &other) const {
  return *this + other * -1;
}

IndexExpr IndexExpr::operator*(const IndexExpr &other) const {
  std::vector<Term> all;
  for (const Term &left : terms) {
    for (const Term &right : other.terms) {
      Term term{wrappingMul(left.coefficient, right.coefficient), {}};
      std::merge(left.factors.begin(), left.factors.end(),
                 right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), precedes);
      all.push_back(std::move(term));
    }
  }
  return fromTerms(std::move(all));
}

bool IndexExpr::operator==(const IndexExpr &other) const {
  return compare(*this, other) == 0;
}

static IndexExpr makeExtremum(Kind kind, const IndexExpr &lhs,
                              const IndexExpr &rhs) {
  if (std::optional<int64_t> difference = (lhs - rhs).getConstant())
    return (*difference < 0) == (kind == Kind::Min) ? lhs : rhs;
  return compare(lhs, rhs) < 0 ? makeAtom(kind, lhs, rhs)
                               : makeAtom(kind, rhs, lhs);
}

IndexExpr IndexExpr::min(const IndexExpr &lhs, const IndexExpr &rhs) {
  return makeExtremum(Kind::Min, lhs, rhs);
}

IndexExpr IndexExpr::max(const IndexExpr &lhs, const IndexExpr &rhs) {
  return makeExtremum(Kind::Max, lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

bool IndexExpr::isNonNegative() const {
  auto isAtomNonNegative = [](const Atom &atom) {
    if (isLeaf(atom) || atom.kind == Kind::Mod)
      return true;
    bool left = atom.lhs().isNonNegative(), right = atom.rhs().isNonNegative();
    return atom.kind == Kind::Max ? left || right : left && right;
  };
  return llvm::all_of(terms, [&](const Term &term) {
    return term.coefficient > 0 &&
           llvm::all_of(term.factors, isAtomNonNegative);
  });
}

static bool isVariable(const Atom &atom) { return atom.kind == Kind::Variable; }

/// The greatest value of a non-negative expression, over all its variables.
static std::optional<IndexExpr> getUpperBound(const IndexExpr &expr) {
  IndexExpr sum;
  for (const Term &term : expr.getTerms()) {
    IndexExpr bound = term.coefficient;
    for (const Atom &atom : term.factors) {
      if (atom.kind == Kind::Variable) {
        bound = bound * (atom.lhs() - 1);
      } else if (!fromAtom(atom).contains(isVariable)) {
        bound = bound * fromAtom(atom);
      } else if (atom.kind == Kind::Mod) {
        bound = bound * (atom.rhs() - 1);
      } else if (atom.kind != Kind::FloorDiv) {
        return std::nullopt;
      } else {
        std::optional<IndexExpr> dividend = getUpperBound(atom.lhs());
        if (!dividend)
          return std::nullopt;
        IndexExpr limit = *dividend + 1;
        bound = bound * (limit.isMultipleOf(atom.rhs())
                             ? limit.floorDiv(atom.rhs()) - 1
                             : dividend->floorDiv(atom.rhs()));
      }
    }
    sum = sum + bound;
  }
  return sum;
}

bool IndexExpr::isWithin(const IndexExpr &extent) const {
  if (!isNonNegative())
    return false;
  std::optional<IndexExpr> bound = getUpperBound(*this);
  return bound && (extent - 1 - *bound).isNonNegative();
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

/// Splits `dividend` into `divisor * first + second`, term by term.
static std::pair<IndexExpr, IndexExpr> divideTerms(const IndexExpr &dividend,
                                                   const IndexExpr &divisor) {
  if (divisor.getTerms().empty() || divisor.getTerms()[0].coefficient < 0)
    return {0, dividend};
  const Term &lead = divisor.getTerms()[0];
  IndexExpr quotient, rest = dividend;
  // Long division: taking a multiple away leaves only lower terms behind.
  for (size_t position = 0; position < rest.getTerms().size();) {
    const Term &term = rest.getTerms()[position];
    Term part{llvm::divideFloorSigned(term.coefficient, lead.coefficient), {}};
    bool exact = term.coefficient % lead.coefficient == 0;
    if (!part.coefficient || (!exact && !term.factors.empty()) ||
        !std::includes(term.factors.begin(), term.factors.end(),
                       lead.factors.begin(), lead.factors.end(), precedes)) {
      ++position;
      continue;
    }
    std::set_difference(term.factors.begin(), term.factors.end(),
                        lead.factors.begin(), lead.factors.end(),
                        std::back_inserter(part.factors), precedes);
    IndexExpr step = fromTerms({part});
    quotient = quotient + step;
    rest = rest - step * divisor;
    // By a sum, it could take exponential time.
    constexpr size_t kMaxTerms = 256;
    if (divisor.getTerms().size() > 1 &&
        quotient.getTerms().size() + rest.getTerms().size() > kMaxTerms)
      return {0, dividend};
  }
  // A sum as divisor can leave a negative rest, which hides the range.
  if (divisor.getTerms().size() > 1 && !rest.isNonNegative())
    return {0, dividend};
  return {quotient, rest};
}

bool IndexExpr::isMultipleOf(const IndexExpr &divisor) const {
  return divideTerms(*this, divisor).second == 0;
}

/// Like `isWithin`, but sound for a symbol that stands for a negative scalar.
static bool isSurelyBelow(const IndexExpr &expr, const IndexExpr &limit) {
  return expr.isWithin(limit) && (expr.contains(isVariable) ||
                                  (expr.getConstant() && limit.getConstant()));
}

namespace {
/// `factor * high + low`, where `low` is below `factor`.
struct Digits {
  int64_t factor;
  IndexExpr high, low;
};
} // namespace

/// Finds low digits that a division by `divisor` cannot see. They are how a
/// vector's lane stays out of the divisions of a reshape.
static std::optional<Digits> splitDigits(const IndexExpr &expr,
                                         const IndexExpr &divisor) {
  if (divisor.getTerms().size() != 1 || divisor.getTerms()[0].coefficient < 0)
    return std::nullopt;
  std::optional<Digits> best;
  for (const Term &term : expr.getTerms()) {
    int64_t factor =
        std::gcd(term.coefficient % divisor.getTerms()[0].coefficient,
                 divisor.getTerms()[0].coefficient);
    if (factor <= (best ? best->factor : 1))
      continue;
    auto [high, low] = divideTerms(expr, factor);
    if (isSurelyBelow(low, factor))
      best = Digits{factor, high, low};
  }
  return best;
}

/// Divides, if taking the divisor out of each coefficient leaves less than it.
/// That is how a sliding window's `(n + 1) * offset + start` gives `offset +
/// start`.
static std::optional<std::pair<IndexExpr, IndexExpr>>
divideCoefficients(const IndexExpr &dividend, const IndexExpr &divisor) {
  int64_t by = divisor.getConstant().value_or(0);
  if (by <= 0)
    return std::nullopt;
  IndexExpr quotient;
  for (const Term &term : dividend.getTerms())
    quotient = quotient + fromTerms({{term.coefficient / by, term.factors}});
  IndexExpr rest = dividend - quotient * by;
  if (!isSurelyBelow(rest, divisor))
    return std::nullopt;
  return std::pair(quotient, rest);
}

IndexExpr IndexExpr::floorDiv(const IndexExpr &divisor) const {
  auto [quotient, rest] = divideTerms(*this, divisor);
  if (rest == 0 || isSurelyBelow(rest, divisor))
    return quotient;
  if (auto parts = divideCoefficients(rest, divisor))
    return quotient + parts->first;
  if (std::optional<Digits> digits = splitDigits(rest, divisor))
    return quotient + digits->high.floorDiv(divisor.floorDiv(digits->factor));
  // Strided layers in a row divide once, as they do in PyTorch's sizes.
  IndexExpr offset =
      rest.terms.back().factors.empty() ? rest.terms.back().coefficient : 0;
  IndexExpr bare = rest - offset;
  if (const Atom *inner = getBareAtom(bare, Kind::FloorDiv))
    if (divisor.isNonNegative() && (offset == 0 || inner->rhs().getConstant()))
      return quotient + (inner->lhs() + offset * inner->rhs())
                            .floorDiv(inner->rhs() * divisor);
  return quotient + makeAtom(Kind::FloorDiv, rest, divisor);
}

IndexExpr IndexExpr::ceilDiv(const IndexExpr &divisor) const {
  return (*this + divisor - 1).floorDiv(divisor);
}

IndexExpr IndexExpr::mod(const IndexExpr &divisor) const {
  IndexExpr rest = divideTerms(*this, divisor).second;
  if (rest == 0 || isSurelyBelow(rest, divisor))
    return rest;
  if (auto parts = divideCoefficients(rest, divisor))
    return parts->second;
  if (std::optional<Digits> digits = splitDigits(rest, divisor))
    return digits->high.mod(divisor.floorDiv(digits->factor)) * digits->factor +
           digits->low;
  return makeAtom(Kind::Mod, rest, divisor);
}

static unsigned countDivisions(const IndexExpr &expr) {
  unsigned count = 0;
  for (const Term &term : expr.getTerms())
    count += llvm::any_of(term.factors, [](const Atom &atom) {
      return !isLeaf(atom) && fromAtom(atom).contains(isVariable);
    });
  return count;
}

/// Rewrites each `x mod d` of the term as `x - d * (x floordiv d)`.
static IndexExpr expandRemainders(const Term &term) {
  IndexExpr result = term.coefficient;
  for (const Atom &atom : term.factors) {
    bool expand = atom.kind == Kind::Mod && atom.lhs().contains(isVariable);
    result = result *
             (expand ? atom.lhs() - atom.rhs() * atom.lhs().floorDiv(atom.rhs())
                     : fromAtom(atom));
  }
  return result;
}

IndexExpr IndexExpr::recombine() const {
  unsigned divisions = countDivisions(*this);
  if (divisions < 2)
    return *this;
  IndexExpr allExpanded;
  for (const Term &term : terms) {
    IndexExpr expanded = expandRemainders(term);
    IndexExpr candidate = *this - fromTerms({term}) + expanded;
    if (countDivisions(candidate) < divisions)
      return candidate.recombine();
    allExpanded = allExpanded + expanded;
  }
  return countDivisions(allExpanded) < divisions ? allExpanded.recombine()
                                                 : *this;
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

std::optional<int64_t> IndexExpr::getConstant() const {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms[0].factors.empty())
    return terms[0].coefficient;
  return std::nullopt;
}

std::optional<unsigned> IndexExpr::getSymbol() const {
  const Atom *atom = getBareAtom(*this, Kind::Symbol);
  return atom ? std::optional(atom->id) : std::nullopt;
}

bool IndexExpr::contains(llvm::function_ref<bool(const Atom &)> matches) const {
  for (const Term &term : terms)
    for (const Atom &atom : term.factors)
      if (matches(atom) || (!isLeaf(atom) && (atom.lhs().contains(matches) ||
                                              atom.rhs().contains(matches))))
        return true;
  return false;
}

bool IndexExpr::dependsOnVariable(unsigned id) const {
  return contains([&](const Atom &a) { return isVariable(a) && a.id == id; });
}

void IndexExpr::collectSymbols(llvm::SmallVectorImpl<unsigned> &ids) const {
  contains([&](const Atom &atom) {
    if (atom.kind == Kind::Symbol && !llvm::is_contained(ids, atom.id))
      ids.insert(llvm::lower_bound(ids, atom.id), atom.id);
    return false;
  });
}

IndexExpr IndexExpr::filterTerms(
    llvm::function_ref<bool(const IndexExpr &)> keeps) const {
  IndexExpr kept = *this;
  llvm::erase_if(kept.terms,
                 [&](const Term &term) { return !keeps(fromTerms({term})); });
  return kept;
}

std::optional<IndexExpr::Linear>
IndexExpr::splitLinear(unsigned variableId) const {
  std::vector<Term> base, stride;
  for (Term term : terms) {
    auto found = llvm::find_if(term.factors, [&](const Atom &atom) {
      return isVariable(atom) && atom.id == variableId;
    });
    bool scaled = found != term.factors.end();
    if (scaled)
      term.factors.erase(found);
    (scaled ? stride : base).push_back(std::move(term));
  }
  Linear linear{fromTerms(std::move(base)), fromTerms(std::move(stride))};
  if (linear.base.dependsOnVariable(variableId) ||
      linear.stride.dependsOnVariable(variableId))
    return std::nullopt;
  return linear;
}

int64_t
IndexExpr::evaluate(llvm::function_ref<int64_t(unsigned)> symbolValue) const {
  auto evaluateAtom = [&](const Atom &atom) -> int64_t {
    if (isLeaf(atom))
      return symbolValue(atom.id);
    int64_t lhs = atom.lhs().evaluate(symbolValue);
    int64_t rhs = atom.rhs().evaluate(symbolValue);
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return atom.kind == Kind::Min ? std::min(lhs, rhs) : std::max(lhs, rhs);
    if (rhs <= 0)
      return 0;
    return atom.kind == Kind::Mod ? llvm::mod(lhs, rhs)
                                  : llvm::divideFloorSigned(lhs, rhs);
  };
  int64_t sum = 0;
  for (const Term &term : terms) {
    int64_t value = term.coefficient;
    for (const Atom &atom : term.factors)
      value = wrappingMul(value, evaluateAtom(atom));
    sum = wrappingAdd(sum, value);
  }
  return sum;
}

IndexExpr IndexExpr::replaceSymbols(
    llvm::function_ref<IndexExpr(unsigned)> replace) const {
  auto replaceIn = [&](const Atom &atom) {
    if (atom.kind == Kind::Symbol)
      return replace(atom.id);
    IndexExpr lhs = atom.lhs().replaceSymbols(replace);
    if (atom.kind == Kind::Variable)
      return variable(atom.id, lhs);
    IndexExpr rhs = atom.rhs().replaceSymbols(replace);
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return atom.kind == Kind::Min ? min(lhs, rhs) : max(lhs, rhs);
    return atom.kind == Kind::Mod ? lhs.mod(rhs) : lhs.floorDiv(rhs);
  };
  IndexExpr sum;
  for (const Term &term : terms) {
    IndexExpr product = term.coefficient;
    for (const Atom &atom : term.factors)
      product = product * replaceIn(atom);
    sum = sum + product;
  }
  return sum;
}

static void printAtom(llvm::raw_ostream &os, const Atom &atom) {
  static const char *const names[] = {"s",   "v",   "floordiv",
                                      "mod", "min", "max"};
  os << names[static_cast<unsigned>(atom.kind)];
  if (isLeaf(atom))
    os << atom.id;
  else
    os << '(' << atom.lhs() << ", " << atom.rhs() << ')';
}

void IndexExpr::print(llvm::raw_ostream &os) const {
  if (terms.empty())
    os << 0;
  for (auto [position, term] : llvm::enumerate(terms)) {
    bool negative = term.coefficient < 0;
    if (position)
      os << (negative ? " - " : " + ");
    else if (negative)
      os << '-';
    uint64_t magnitude = llvm::AbsoluteValue(term.coefficient);
    if (magnitude != 1 || term.factors.empty())
      os << magnitude << (term.factors.empty() ? "" : " * ");
    llvm::interleave(
        term.factors, os, [&](const Atom &a) { printAtom(os, a); }, " * ");
  }
}

std::string IndexExpr::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

llvm::hash_code graft::hash_value(const IndexExpr &expr) {
  llvm::hash_code hash(0);
  for (const Term &term : expr.getTerms()) {
    hash = llvm::hash_combine(hash, term.coefficient);
    for (const Atom &atom : term.factors)
      hash = isLeaf(atom)
                 ? llvm::hash_combine(hash, atom.kind, atom.id)
                 : llvm::hash_combine(hash, atom.kind, atom.lhs(), atom.rhs());
  }
  return hash;
}

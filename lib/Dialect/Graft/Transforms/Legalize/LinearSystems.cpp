//===- LinearSystems.cpp - Rules for factoring matrices and solving -------===//

#include "Selection.h"

using namespace mlir;
using namespace graft;
using Binary = BinaryKind;
using Values = AtenCall::Values;

namespace {
struct Factors {
  /// L below the diagonal, where it has ones, and U from there on.
  Formula packed;
  /// For each step, the row that it exchanged with its own, from zero.
  Formula pivots;
};

/// Works on the matrices in the last two dimensions, one column in each round.
class Matrices {
public:
  explicit Matrices(AtenCall &call) : call(call) {}

  Formula get(StringRef name) {
    return call.of(call.widen(call.tensor(name, 2)));
  }
  Formula getPositions(Value like, int64_t fromEnd) {
    return call.of(call.iota(getShape(like), getRank(like) - fromEnd));
  }
  Formula getIdentity(Value like) {
    return (getPositions(like, 2) == getPositions(like, 1))
        .to(getElementTypeOrSelf(like));
  }
  Formula getDiagonal(Value x) {
    Shape shape = getShape(x);
    shape.end()[-2] = IndexExpr::min(shape.end()[-2], shape.back());
    shape.pop_back();
    auto rank = static_cast<int64_t>(shape.size());
    SmallVector<Value> indices =
        selectAlong(call, call.iota(shape, rank - 1), rank - 1).indices;
    indices.push_back(indices.back());
    return call.of(call.gather(x, indices));
  }
  /// One more than the first position along the last dimension that holds, or
  /// zero.
  Formula findFirst(Value holds) {
    IndexExpr length = getShape(holds).back();
    Formula first = call.of(
        call.reduce(Binary::Min, getPositions(holds, 1).where(holds, length),
                    getRank(holds) - 1));
    return (first + 1).where(first < length, 0);
  }

  Factors factor(const Formula &a, bool pivots = true);
  /// For each row of the factors, the row of the matrix that it came from.
  Value getOrder(Value pivots, const IndexExpr &rows);
  Value pickRows(Value x, Value rows) {
    Shape shape = getShape(x);
    shape.end()[-2] = getShape(rows).end()[-2];
    return call.gather(
        x,
        selectAlong(call, call.broadcast(rows, shape), getRank(x) - 2).indices);
  }
  /// Only that triangle of `a` is read.
  Formula substitute(Value a, Value b, bool isUpper, bool hasUnitDiagonal);
  Formula solve(const Factors &factors, Value b, bool isTransposed = false);
  Formula factorSymmetric(const Formula &a);

private:
  Formula getRow(Value x, const IndexExpr &at) {
    return call.of(call.slice(x, getRank(x) - 2, at, 1));
  }
  Formula getColumn(Value x, const IndexExpr &at) {
    return call.of(call.slice(x, getRank(x) - 1, at, 1));
  }
  /// `x` in the joint batch of both.
  Value spread(Value x, Value other) {
    Shape shape = getShape(x), joint = getBroadcastShape({x, other});
    joint.pop_back_n(2);
    llvm::append_range(joint, ArrayRef(shape).take_back(2));
    return call.broadcast(x, joint);
  }
  Formula exchangeRows(const Formula &x, const IndexExpr &first, Value second) {
    Formula row = getPositions(x, 2);
    return getRow(x, first).where(
        row == second, x.like(pickRows(x, second)).where(row == first, x));
  }

  AtenCall &call;
};
} // namespace

Factors Matrices::factor(const Formula &a, bool pivots) {
  Shape shape = getShape(a);
  int64_t rank = getRank(a);
  IndexExpr rows = shape[rank - 2], steps = IndexExpr::min(rows, shape.back());
  shape.pop_back();
  shape.back() = steps;
  Values start{a, call.full(shape, call.getI64Type(), 0.0)};
  Values done = call.repeat(
      steps, start, [&](const IndexExpr &step, const Values &carried) {
        Formula x = a.like(carried[0]),
                size = getColumn(x, step).apply(UnaryKind::Abs);
        Formula below = getPositions(size, 2);
        size = size.where(pivots ? below >= step : below == step, -1);
        Formula isGreatest =
            (size == call.reduceKeeping(Binary::Max, size, rank - 2)) |
            size.isNan();
        Value pivot = call.reduceKeeping(
            Binary::Min, below.where(isGreatest, rows), rank - 2);
        x = exchangeRows(x, step, pivot);
        Formula top = getRow(x, step), corner = getColumn(top, step);
        Formula factors = getColumn(x, step) / corner.where(corner != 0, 1);
        Formula column = getPositions(x, 1);
        Formula rest = factors.where(
            column == step, (x - factors * top).where(column > step, x));
        Formula chosen =
            a.like(call.reshape(pivot, ArrayRef(getShape(pivot)).drop_back()));
        return Values{
            rest.where(getPositions(x, 2) > step, x),
            chosen.where(getPositions(carried[1], 1) == step, carried[1])};
      });
  return {a.like(done[0]), a.like(done[1])};
}

Value Matrices::getOrder(Value pivots, const IndexExpr &rows) {
  Shape shape = getShape(pivots);
  IndexExpr steps = std::exchange(shape.back(), rows);
  int64_t last = getRank(pivots) - 1;
  shape.push_back(1);
  return call.repeat(
      steps, {call.iota(shape, last)},
      [&](const IndexExpr &step, const Values &order) {
        return Values{exchangeRows(
            call.of(order[0]), step,
            call.unsqueeze(call.slice(pivots, last, step, 1), last))};
      })[0];
}

Formula Matrices::substitute(Value a, Value b, bool isUpper,
                             bool hasUnitDiagonal) {
  IndexExpr size = getShape(a).back();
  return call.of(call.repeat(
      size, {spread(b, a)}, [&](const IndexExpr &round, const Values &carried) {
        IndexExpr at = isUpper ? size - 1 - round : round;
        Formula x = call.of(carried[0]), column = getColumn(a, at),
                row = getPositions(x, 2);
        Formula known = hasUnitDiagonal ? getRow(x, at)
                                        : getRow(x, at) / getRow(column, at);
        return Values{known.where(
            row == at,
            (x - column * known).where(isUpper ? row < at : row > at, x))};
      })[0]);
}

Formula Matrices::solve(const Factors &factors, Value b, bool isTransposed) {
  Value order = getOrder(factors.pivots, getShape(b).end()[-2]);
  b = spread(b, factors.packed);
  if (!isTransposed)
    return substitute(
        factors.packed,
        substitute(factors.packed, pickRows(b, order), false, true), true,
        false);
  Value turned = call.transpose(factors.packed);
  b = substitute(turned, substitute(turned, b, false, false), true, true);
  return call.of(call.scatter(
      b, b,
      selectAlong(call, call.broadcast(order, getShape(b)), getRank(b) - 2)
          .indices));
}

/// Cholesky's lower factor, from the lower triangle. Its diagonal has a zero or
/// a NaN from the first minor that is not positive.
Formula Matrices::factorSymmetric(const Formula &a) {
  Formula x = call.of(call.repeat(
      getShape(a).back(), {a},
      [&](const IndexExpr &step, const Values &carried) {
        Formula left = a.like(carried[0]), column = getPositions(left, 1);
        Formula own = getColumn(left, step),
                root = getRow(own, step).apply(UnaryKind::Sqrt);
        own = root.where(getPositions(own, 2) == step, own / root);
        return Values{own.where(
            column == step,
            (left - own * call.transpose(own)).where(column > step, left))};
      })[0]);
  return x.where(getPositions(x, 2) >= getPositions(x, 1), 0);
}

/// Gives the factors, the pivots and the first singular step, from that result
/// on.
static void giveFactors(AtenCall &call, const Factors &factors,
                        unsigned first) {
  Matrices m(call);
  if (first)
    call.give(first, factors.packed);
  call.give(first + 1, factors.pivots + 1);
  if (first + 2 < call.getNumResults())
    call.give(first + 2, m.findFirst(m.getDiagonal(factors.packed) == 0));
}

/// Gives P, L and U, of which the first is returned.
static Value unpack(AtenCall &call, const Factors &factors) {
  Matrices m(call);
  Formula x = factors.packed, row = m.getPositions(x, 2),
          column = m.getPositions(x, 1);
  Shape shape = getShape(x);
  int64_t rank = getRank(x);
  IndexExpr rows = shape[rank - 2], steps = IndexExpr::min(rows, shape.back());
  call.giveZerosFrom(1);
  if (call.number("unpack_data", 1) != 0) {
    call.give(1, call.slice(x.where(row > column, m.getIdentity(x)), rank - 1,
                            0, steps));
    call.give(2, call.slice(x.where(row <= column, 0), rank - 2, 0, steps));
  }
  shape.back() = rows;
  if (call.getResultShape() != shape)
    return call.full(call.getResultShape(), call.getResultElement(), 0.0);
  return call.finish(call.of(call.iota(shape, rank - 2)) ==
                     call.transpose(m.getOrder(factors.pivots, rows)));
}

static Factors getGiven(AtenCall &call, StringRef packed, StringRef pivots) {
  return {Matrices(call).get(packed),
          call.tensor(pivots, 1).to(call.getI64Type()) - 1};
}

/// The diagonal of U, and the sign of the permutation. PyTorch factors the
/// transpose of a contiguous matrix, which its gradient relies on, and tracing
/// makes every matrix contiguous.
static std::pair<Formula, Formula> getDeterminant(AtenCall &call,
                                                  unsigned factorsAt) {
  Matrices m(call);
  Factors factors = m.factor(call.of(call.transpose(m.get("A"))));
  giveFactors(call, factors, factorsAt);
  Formula diagonal = m.getDiagonal(factors.packed);
  Formula isExchange = factors.pivots != m.getPositions(factors.pivots, 1);
  return {diagonal, diagonal.like(-1).where(isExchange, 1)};
}

static Value reduceLast(AtenCall &call, BinaryKind kind, Value terms) {
  return call.reduce(kind, terms, getRank(terms) - 1);
}

static Value solveSystem(AtenCall &call) {
  Matrices m(call);
  Formula a = m.get("A");
  Value b = call.widen(call.tensor("B", 1));
  bool isLeft = call.number("left", 1) != 0;
  bool isVector = getRank(b) == 1 ||
                  ArrayRef(getShape(b)) == ArrayRef(getShape(a)).drop_back();
  b = isVector ? call.unsqueeze(b, getRank(b)) : isLeft ? b : call.transpose(b);
  Factors factors = m.factor(a);
  giveFactors(call, factors, 1);
  Value x = m.solve(factors, b, /*isTransposed=*/!isLeft);
  return call.finish(isLeft ? x : call.transpose(x));
}

static Value solveFactored(AtenCall &call) {
  Matrices m(call);
  bool isLeft = call.number("left", 1) != 0;
  auto turn = [&](Value x) { return isLeft ? x : call.transpose(x); };
  Factors factors = getGiven(call, "LU", "pivots");
  return call.finish(
      turn(m.solve(factors, turn(m.get("B")), call.flag("adjoint") == isLeft)));
}

static Value solveTriangular(AtenCall &call) {
  Matrices m(call);
  bool isLeft = call.number("left", 1) != 0;
  auto turn = [&](Value x) { return isLeft ? x : call.transpose(x); };
  Value a = turn(m.get("self"));
  return call.finish(
      turn(m.substitute(a, turn(m.get("B")), call.flag("upper") == isLeft,
                        call.flag("unitriangular"))));
}

/// With the Cholesky factor in the argument of that name.
static Value solveSymmetric(AtenCall &call, StringRef name, Value b) {
  Matrices m(call);
  Value lower = call.flag("upper") ? call.transpose(m.get(name)) : m.get(name);
  return call.finish(m.substitute(call.transpose(lower),
                                  m.substitute(lower, b, false, false), true,
                                  false));
}

static constexpr StringLiteral kError = "torch._C._LinAlgError";

static AtenRule factoringSymmetric(bool alwaysChecks) {
  return [=](AtenCall &call) {
    Matrices m(call);
    auto turn = [&](Value x) {
      return call.flag("upper") ? call.transpose(x) : x;
    };
    Formula lower = m.factorSymmetric(call.of(turn(m.get("self"))));
    Formula isPositive = m.getDiagonal(lower) > 0;
    if (alwaysChecks || call.flag("check_errors"))
      call.expect(isPositive, "cholesky: the input is not positive-definite",
                  kError);
    call.give(1, m.findFirst(~isPositive));
    return call.finish(turn(lower));
  };
}

/// Those that report a singular matrix themselves are left to PyTorch.
static AtenRule unlessChecking(Value (*rule)(AtenCall &)) {
  return [=](AtenCall &call) {
    return call.flag("check_errors") ? call.decline("it has 'check_errors'")
                                     : rule(call);
  };
}

void graft::addLinearSystemRules(AtenRules &rules) {
  rules.add("_linalg_check_errors", [](AtenCall &call) {
    StringRef name = call.string("api_name");
    call.expect(call.tensor("info") == 0,
                (name + (name.contains("cholesky")
                             ? ": the input is not positive-definite"
                             : ": the input matrix is singular"))
                    .str(),
                kError);
    return Value();
  });
  rules.add("linalg_lu_factor_ex", unlessChecking([](AtenCall &call) {
              Matrices m(call);
              Factors factors =
                  m.factor(m.get("A"), call.number("pivot", 1) != 0);
              giveFactors(call, factors, 0);
              return call.finish(factors.packed);
            }));
  rules.add("linalg_lu", [](AtenCall &call) {
    Matrices m(call);
    return unpack(call, m.factor(m.get("A"), call.number("pivot", 1) != 0));
  });
  rules.add("lu_unpack", [](AtenCall &call) {
    return unpack(call, getGiven(call, "LU_data", "LU_pivots"));
  });
  rules.add("linalg_lu_solve", solveFactored);
  rules.add("_linalg_solve_ex", unlessChecking(solveSystem));
  rules.add("linalg_inv_ex", unlessChecking([](AtenCall &call) {
              Matrices m(call);
              Factors factors = m.factor(m.get("A"));
              call.give(1, m.findFirst(m.getDiagonal(factors.packed) == 0));
              return call.finish(
                  m.solve(factors, m.getIdentity(factors.packed)));
            }));
  rules.add("_linalg_det", [](AtenCall &call) {
    auto [diagonal, signs] = getDeterminant(call, 1);
    return call.finish(reduceLast(call, Binary::Mul, diagonal * signs));
  });
  rules.add("_linalg_slogdet", [](AtenCall &call) {
    auto [diagonal, signs] = getDeterminant(call, 2);
    call.give(1,
              reduceLast(call, Binary::Add,
                         diagonal.apply(UnaryKind::Abs).apply(UnaryKind::Log)));
    signs = signs.where(diagonal > 0, (-signs).where(diagonal < 0, 0));
    return call.finish(reduceLast(call, Binary::Mul, signs));
  });
  rules.add("linalg_solve_triangular", solveTriangular);
  rules.add("triangular_solve", [](AtenCall &call) {
    Matrices m(call);
    Value a = m.get("A");
    bool turns = call.flag("transpose");
    if (call.isResultUsed(1))
      call.give(1, call.broadcast(a, call.getResultShape(1)));
    return call.finish(m.substitute(turns ? call.transpose(a) : a,
                                    m.get("self"), call.flag("upper") != turns,
                                    call.flag("unitriangular")));
  });
  rules.add("linalg_cholesky_ex", factoringSymmetric(/*alwaysChecks=*/false));
  rules.add("cholesky", factoringSymmetric(/*alwaysChecks=*/true));
  rules.add("cholesky_solve", [](AtenCall &call) {
    return solveSymmetric(call, "input2", Matrices(call).get("self"));
  });
  rules.add("cholesky_inverse", [](AtenCall &call) {
    Matrices m(call);
    return solveSymmetric(call, "self", m.getIdentity(m.get("self")));
  });
}

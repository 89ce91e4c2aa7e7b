//===- KeyRange.cpp - The keys that a kernel attends to -------------------===//

#include "graft/Codegen/Emit/KeyRange.h"
#include "graft/Conversion/ScalarMath.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace graft;

static AttentionOpInterface getOp(ElementEmitter &b) {
  return cast<AttentionOpInterface>(b.kernel.dominant);
}

static IndexExpr countKeys(ElementEmitter &b) {
  return getShape(getOp(b).getKey()).end()[-2];
}

KeyRange KeyRange::read(ElementEmitter &b, ArrayRef<IndexExpr> index) {
  Value range = getOp(b).getKeyRange();
  if (!range)
    return {b.index(0, b.getI32Type()), b.index(countKeys(b), b.getI32Type())};
  auto readEdge = [&](int64_t side) {
    Shape position(index);
    position.push_back(side);
    return b.read(range, position);
  };
  return {readEdge(0), readEdge(1)};
}

KeyRange KeyRange::getEmpty(ElementEmitter &b) {
  return {b.constant(b.getI32Type(), INT32_MAX), b.constant(b.getI32Type(), 0)};
}

KeyRange KeyRange::join(ElementEmitter &b, const KeyRange &other) const {
  return {b.apply<arith::MinSIOp>({begin, other.begin}),
          b.apply<arith::MaxSIOp>({end, other.end})};
}

Value KeyRange::contains(ElementEmitter &b, const IndexExpr &key) const {
  unsigned width = std::max(b.getWidth(key), getLaneCount(begin));
  Value position = b.splat(b.index(key, b.getI32Type()), width);
  auto isBelow = [&](arith::CmpIPredicate kind, Value edge) -> Value {
    return arith::CmpIOp::create(b, kind, position, b.splat(edge, width));
  };
  return b.both(isBelow(arith::CmpIPredicate::sge, begin),
                isBelow(arith::CmpIPredicate::slt, end));
}

KeyRange KeyRange::findQueries(ElementEmitter &b, ArrayRef<IndexExpr> batch,
                               const IndexExpr &firstKey, int64_t keys,
                               const IndexExpr &first, int64_t stride) {
  KeyRange none = getEmpty(b);
  IndexExpr queries = getShape(getOp(b).getQuery()).end()[-2];
  auto integer = [&](const IndexExpr &value) {
    return b.index(value, b.getI32Type());
  };
  auto found =
      b.loop(queries.ceilDiv(stride), {none.begin, none.end},
             [&](const IndexExpr &round, ValueRange before) {
               Shape index(batch);
               index.push_back(b.clamp(round * stride + first, queries));
               KeyRange own = read(b, index);
               Value meets = b.both(
                   arith::CmpIOp::create(b, arith::CmpIPredicate::slt,
                                         own.begin, integer(firstKey + keys)),
                   arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, own.end,
                                         integer(firstKey)));
               KeyRange joined = KeyRange{before[0], before[1]}.join(
                   b, {integer(index.back()), integer(index.back() + 1)});
               return LoopBuilder::Values{
                   b.apply<arith::SelectOp>({meets, joined.begin, before[0]}),
                   b.apply<arith::SelectOp>({meets, joined.end, before[1]})};
             });
  return {found[0], found[1]};
}

std::pair<IndexExpr, IndexExpr> KeyRange::bind(ElementEmitter &b) const {
  return bind(b, countKeys(b));
}

std::pair<IndexExpr, IndexExpr> KeyRange::bind(ElementEmitter &b,
                                               const IndexExpr &keys) const {
  if (!getOp(b).getKeyRange())
    return {0, keys};
  auto clamp = [&](Value edge, Value least) {
    return b.apply<arith::MinSIOp>(
        {b.apply<arith::MaxSIOp>({b.resize(edge, least.getType()), least}),
         b.index(keys)});
  };
  Value first = clamp(begin, b.index(0)), last = clamp(end, first);
  return {b.bind(first, keys + 1), b.bind(last, keys + 1)};
}

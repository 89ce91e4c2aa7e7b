//===- Draws.cpp - The random bits of a function --------------------------===//

#include "Draws.h"

using namespace mlir;
using namespace graft;

Draws::Draws(func::FuncOp function) : function(function) {
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), attr::kSeed))
      seed = argument;
  function.walk(
      [&](BinaryOp op) { streams += op.getKind() == BinaryKind::Philox; });
}

static BlockArgument addSeed(func::FuncOp function) {
  Builder b(function);
  auto path =
      PathAttr::get(b.getContext(), llvm::cantFail(Path::parse("graph.seed")));
  (void)function.insertArgument(
      function.getNumArguments(), getTensorType({}, b.getI64Type()),
      b.getDictionaryAttr(
          {{attr::kOrigin, ArgumentAttr::get(b.getContext(), path)},
           {attr::kSeed, b.getUnitAttr()}}),
      b.getUnknownLoc());
  return function.getArguments().back();
}

/// Makes the loop carry the number of its round too.
static void countRounds(WhileOp loop) {
  TensorBuilder b(loop);
  SmallVector<Value> inits = loop.getInits();
  inits.push_back(b.size(0, b.getI64Type()));
  auto counted = WhileOp::create(b, ValueRange(inits).getTypes(), inits);
  for (auto [to, from] : llvm::zip(counted->getRegions(), loop->getRegions())) {
    to.takeBody(from);
    to.addArgument(inits.back().getType(), loop.getLoc());
  }
  Block &body = counted.getBodyRegion().front();
  b.setInsertionPoint(body.getTerminator());
  Value next = Formula(b, body.getArguments().back()) + 1;
  body.back().insertOperands(body.back().getNumOperands(), next);
  loop.replaceAllUsesWith(counted.getResults().drop_back());
  loop.erase();
}

Formula Draws::mix(const Formula &key, Value numbers) {
  // That leaves room for a million draws, of 2^43 elements each.
  constexpr int64_t kStreamLength = int64_t{1} << 43;
  return key.apply(BinaryKind::Philox,
                   key.like(numbers) + streams++ * kStreamLength);
}

Value Draws::getKey(TensorBuilder &b, Block *block) {
  Operation *parent = block->getParentOp();
  if (parent == function) {
    hasAddedSeed |= !seed;
    return seed = seed ? seed : addSeed(function);
  }
  Formula outer(b, getKey(b, parent->getBlock()));
  if (auto loop = dyn_cast<ForOp>(parent))
    return mix(outer, outer.like(loop.getCounter().getValue()));
  if (!isa<WhileOp>(parent))
    return outer;
  if (!counting.contains(block)) {
    for (Region &region : parent->getRegions())
      counting.insert(&region.front());
    countRounds(cast<WhileOp>(parent));
  }
  return mix(outer, block->getArguments().back());
}

Formula Draws::draw(TensorBuilder &b, ArrayRef<IndexExpr> shape) {
  Formula key(b, getKey(b, b.getInsertionBlock()));
  return mix(key, b.reshape(b.iota(IndexExpr::product(shape), 0), shape));
}

void Draws::finish() {
  if (hasAddedSeed && seed.use_empty())
    (void)function.eraseArgument(seed.getArgNumber());
}

//===- ConstantMasks.cpp - Stores whose lanes are known -------------------===//

#include "ConstantMasks.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

void graft::unmaskStores(Function &function) {
  for (Instruction &store : make_early_inc_range(instructions(function))) {
    Value *vector = nullptr, *address = nullptr;
    Constant *mask = nullptr;
    if (!match(&store, m_Intrinsic<Intrinsic::masked_store>(m_Value(vector),
                                                            m_Value(address),
                                                            m_Constant(mask))))
      continue;
    IRBuilder<> b(&store);
    APInt lanes = possiblyDemandedEltsInMask(mask);
    while (!lanes.isZero()) {
      unsigned first = lanes.countr_zero();
      unsigned count = bit_floor(lanes.lshr(first).countr_one());
      Value *run = count == 1
                       ? b.CreateExtractElement(vector, first)
                       : b.CreateShuffleVector(
                             vector, createSequentialMask(first, count, 0));
      Type *element = vector->getType()->getScalarType();
      b.CreateAlignedStore(run, b.CreateConstGEP1_32(element, address, first),
                           Align(1));
      lanes.clearBits(first, first + count);
    }
    store.eraseFromParent();
  }
}

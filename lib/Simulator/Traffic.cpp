//===- Traffic.cpp - Counts what a launch asks of memory ------------------===//

#include "Traffic.h"

#include <algorithm>

using namespace graft::sim;

static constexpr uint32_t kSectorBytes = 32, kBanks = 32, kBankBytes = 4;

void Traffic::addGlobal(uintptr_t address, uint32_t bytes, bool writes) {
  while (bytes) {
    uint32_t first = address % kSectorBytes;
    uint32_t count = std::min(bytes, kSectorBytes - first);
    sectors[writes][address / kSectorBytes] |= ~0U >> (kSectorBytes - count)
                                                          << first;
    address += count;
    bytes -= count;
  }
}

/// Shared memory serves at once as many lanes as could fill its banks.
void Traffic::addShared(const void *instruction, uint32_t thread,
                        uint32_t offset, uint32_t bytes) {
  constexpr uint32_t kWidest = 16;
  for (uint32_t end = offset + bytes; offset < end; offset += kWidest) {
    uint32_t words = std::max(std::min(bytes, kWidest) / kBankBytes, 1U);
    uint32_t visit = visits[{instruction, thread}]++;
    auto &pass = passes[{instruction, visit, thread / (kBanks / words)}];
    for (uint32_t word = 0; word < words; ++word)
      pass.push_back(offset / kBankBytes + word);
  }
}

/// Lanes that use one word do not conflict.
void Traffic::finishBlock() {
  for (auto &[key, words] : passes) {
    std::sort(words.begin(), words.end());
    words.erase(std::unique(words.begin(), words.end()), words.end());
    uint32_t load[kBanks] = {}, most = 0;
    for (uint32_t word : words)
      most = std::max(most, ++load[word % kBanks]);
    sharedPasses += most;
    bankConflicts += most - 1;
  }
  passes.clear();
  visits.clear();
}

void Traffic::addTo(KernelCounts &counts) const {
  ++counts.launches;
  for (const auto &touched : sectors) {
    counts.sectors += touched.size();
    for (auto [sector, used] : touched)
      counts.bytes += __builtin_popcount(used);
  }
  counts.sharedPasses += sharedPasses;
  counts.bankConflicts += bankConflicts;
}

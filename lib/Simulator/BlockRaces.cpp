//===- BlockRaces.cpp - Finds races between blocks ------------------------===//

#include "BlockRaces.h"

#include <algorithm>

using namespace graft;
using namespace graft::sim;

/// Stands for readers that no one moment follows.
static constexpr uint32_t kSeveral = UINT32_MAX;

BlockRaces::BlockRaces(std::vector<cuda::Range> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](const auto &lhs, const auto &rhs) {
    return lhs.begin < rhs.begin;
  });
  for (const cuda::Range &range : ranges) {
    auto begin = reinterpret_cast<uintptr_t>(range.begin);
    if (!range.writable || !range.bytes)
      continue;
    if (spans.empty() || spans.back().end <= begin)
      spans.push_back({begin, begin});
    spans.back().end = std::max(spans.back().end, begin + range.bytes);
  }
  // Pages that no access reaches, as in most of a cache, take no memory.
  for (Span &span : spans)
    span.bytes.reset(
        static_cast<Byte *>(std::calloc(span.end - span.begin, sizeof(Byte))));
}

void BlockRaces::beginBlock() {
  blockStart = ++now;
  threads.clear();
  acquired.clear();
  arriving.clear();
}

void BlockRaces::passBarrier() {
  ++now;
  acquired.insert(acquired.end(), arriving.begin(), arriving.end());
  arriving.clear();
}

void BlockRaces::fence(uint32_t thread) {
  Thread &own = threads[thread];
  own.fenced = now;
  arriving.insert(arriving.end(), own.found.begin(), own.found.end());
  own.found.clear();
}

bool BlockRaces::precedes(uint32_t moment) const {
  return !moment || (moment >= blockStart && moment <= now) ||
         std::any_of(acquired.begin(), acquired.end(), [&](auto range) {
           return moment >= range.first && moment < range.second;
         });
}

void BlockRaces::handOver(uint32_t thread, uintptr_t address) {
  Thread &own = threads[thread];
  if (auto entry = released.find(address); entry != released.end())
    own.found = entry->second;
  if (own.fenced)
    released[address].emplace_back(blockStart, own.fenced);
}

bool BlockRaces::add(uint32_t thread, uintptr_t address, uint32_t bytes,
                     bool writes, bool isStrong) {
  auto span = std::find_if(spans.begin(), spans.end(), [&](const Span &each) {
    return address >= each.begin && address + bytes <= each.end;
  });
  if (span == spans.end() || !span->bytes)
    return true;
  Byte *first = &span->bytes[address - span->begin];
  for (Byte *byte = first; byte != first + bytes; ++byte) {
    bool followsReads = precedes(byte->read);
    if ((!precedes(byte->written) && !(isStrong && byte->isStrong)) ||
        (writes && !followsReads))
      return false;
    if (writes)
      *byte = {now, isStrong, 0};
    else
      byte->read = followsReads ? now : kSeveral;
  }
  if (isStrong)
    handOver(thread, address);
  return true;
}

//===- TestData.cpp - Tensors for kernels to be timed on ------------------===//

#include "TestData.h"
#include "graft/Dialect/Graft/IR/Graft.h"
#include "graft/Target/Hardware.h"

#include <sys/mman.h>

using namespace mlir;
using namespace graft;
using namespace graft::tuning;

/// A prime. Its multiples take every remainder once before they repeat.
static constexpr uint64_t kScatter = 2654435761;

Buffer::Buffer(Type element, size_t bytes) : element(element), bytes(bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  size_t alignment = bytes < kHugePage ? kCacheLine : kHugePage;
  memory.reset(static_cast<char *>(
      std::aligned_alloc(alignment, llvm::alignTo(bytes + 1, alignment))));
  if (!memory)
    llvm::report_bad_alloc_error("no memory to measure a kernel in");
  if (alignment == kHugePage)
    madvise(data(), bytes, MADV_HUGEPAGE);
}

static APInt encode(FloatType type, double value) {
  APFloat number(value);
  bool isInexact = false;
  number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &isInexact);
  return number.bitcastToAPInt();
}

/// APFloat is too slow to be asked for each element of a result.
static std::vector<float> tabulate(const llvm::fltSemantics &half) {
  std::vector<float> values;
  for (uint64_t bits = 0; bits <= UINT16_MAX; ++bits)
    values.push_back(APFloat(half, APInt(16, bits)).convertToFloat());
  return values;
}

static double decode(FloatType type, const char *address) {
  auto load = [&](auto value) {
    std::memcpy(&value, address, sizeof(value));
    return value;
  };
  if (type.isF32() || type.isF64())
    return type.isF32() ? load(float()) : load(double());
  if (type.isFloat(8))
    return APFloat(type.getFloatSemantics(), APInt(8, load(uint8_t())))
        .convertToDouble();
  static const std::vector<float> halves = tabulate(APFloat::IEEEhalf()),
                                  bfloats = tabulate(APFloat::BFloat());
  return (type.isF16() ? halves : bfloats)[load(uint16_t())];
}

void Buffer::fill(int64_t bound) {
  // A prime, so that the rows of a matrix differ.
  constexpr uint64_t kDistinctFloats = 1021;
  constexpr double kSmallest = 1.0 / 64, kSpread = 1.0 / 8;
  if (!element.isIntOrFloat())
    return clear();
  auto real = dyn_cast<FloatType>(element);
  unsigned width = element.getIntOrFloatBitWidth();
  uint64_t period =
      real ? kDistinctFloats
           : std::min<uint64_t>(bound, uint64_t{1} << std::max(width - 1, 1u));
  size_t step = getElementBytes(element), done = 0;
  for (uint64_t at = 0; at < period && done < bytes; ++at, done += step) {
    uint64_t pick = at * kScatter % period;
    llvm::StoreIntToMemory(
        real ? encode(real, kSmallest + kSpread * pick / kDistinctFloats)
             : APInt(8 * step, pick),
        reinterpret_cast<uint8_t *>(data() + done), step);
  }
  for (; done < bytes; done *= 2)
    std::memcpy(data() + done, data(), std::min(done, bytes - done));
}

void Buffer::clear() { std::memset(data(), 0, bytes); }

Buffer Buffer::copy() const {
  Buffer other(element, bytes);
  std::memcpy(other.data(), data(), bytes);
  return other;
}

bool Buffer::isCloseTo(const Buffer &expected) const {
  if (std::memcmp(data(), expected.data(), bytes) == 0)
    return true;
  auto real = dyn_cast<FloatType>(element);
  if (!real || !isElementType(real))
    return false;
  double largest = 0, error = 0;
  for (size_t at = 0, step = getElementBytes(real); at < bytes; at += step) {
    double found = decode(real, data() + at);
    double wanted = decode(real, expected.data() + at);
    if (std::isfinite(found) && std::isfinite(wanted)) {
      largest = std::max(largest, std::abs(wanted));
      error = std::max(error, std::abs(found - wanted));
    } else if (found != wanted && !(std::isnan(found) && std::isnan(wanted))) {
      return false;
    }
  }
  // A half type is rounded once, from a sum in f32. Wider types gather errors.
  int lastPlaces = real.getWidth() == 16 ? 4 : 1024;
  return error <=
         largest * std::ldexp(lastPlaces,
                              -static_cast<int>(real.getFPMantissaWidth()));
}

WeightStream::WeightStream(size_t modelBytes) {
  cycleBytes = llvm::alignTo(std::min(modelBytes, kMaxCycleBytes), kCacheLine);
}

bool WeightStream::supplies(Type element) {
  return isa<FloatType>(element) || element.isInteger(8);
}

void WeightStream::reserve(Type element, size_t bytes) {
  Buffer &buffer = byType[element].buffer;
  if (buffer.data() && buffer.size() >= bytes)
    return;
  buffer = Buffer(element, std::max(bytes, cycleBytes));
  buffer.fill(INT8_MAX);
}

char *WeightStream::take(Type element, size_t bytes) {
  auto &[buffer, next] = byType[element];
  assert(bytes <= buffer.size() && "the weight was not reserved");
  size_t start = next + bytes <= buffer.size() ? next : 0;
  next = llvm::alignTo(start + bytes, kCacheLine);
  return buffer.data() + start;
}

void WeightStream::rewind() {
  for (Supply &supply : llvm::make_second_range(byType))
    supply.next = 0;
}

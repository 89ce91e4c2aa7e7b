//===- Array.cpp - A tensor and its memory --------------------------------===//

#include "Array.h"
#include "../Error.h"
#include "../Types.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <numeric>
#include <sys/mman.h>

using namespace graft::runtime;

bool graft::runtime::isFloat(int32_t dtype) {
  return dtype >= GRAFT_FLOAT16 && dtype <= GRAFT_FLOAT64;
}

Array Array::describe(int32_t dtype, const std::vector<int64_t> &sizes,
                      const std::vector<int64_t> &order) {
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  if (sizes.size() > kMaxRank)
    fail(GRAFT_ERROR_FILE, "a tensor has ", sizes.size(),
         " dimensions, but the limit is ", kMaxRank);
  Array array{dtype, sizes, std::vector<int64_t>(sizes.size()), nullptr, {}};
  int64_t stride = 1;
  for (size_t rank = sizes.size(); rank-- > 0;) {
    size_t dim = order.size() == sizes.size() ? order[rank] : rank;
    array.strides.at(dim) = stride;
    if (sizes[dim] < 0 || sizes[dim] > kMaxElements / stride)
      fail(GRAFT_ERROR_FILE, "no tensor can have the shape ",
           formatList(sizes.data(), sizes.size()));
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return array;
}

Array Array::allocate(int32_t dtype, const std::vector<int64_t> &sizes,
                      const std::vector<int64_t> &order) {
  static constexpr std::align_val_t kAlignment{64};
  Array array = describe(dtype, sizes, order);
  void *memory = operator new(array.getBytes(), kAlignment);
  array.owner.reset(memory,
                    [](void *own) { operator delete(own, kAlignment); });
  array.data = static_cast<const char *>(memory);
  return array;
}

size_t Array::getCount() const {
  return std::accumulate(sizes.begin(), sizes.end(), size_t{1},
                         std::multiplies<>());
}

size_t Array::getBytes() const {
  size_t span = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    span += static_cast<size_t>(sizes[dim] - 1) * strides[dim];
  return getCount() ? span * getElementBytes(dtype) : 0;
}

GraftTensor Array::getTensor(int32_t device) const {
  return {const_cast<char *>(data),           sizes.data(), strides.data(),
          static_cast<int32_t>(sizes.size()), dtype,        device};
}

template <typename Value>
static Value read(const char *place) {
  Value value;
  std::memcpy(&value, place, sizeof(value));
  return value;
}

template <typename Value>
static void write(char *place, Value value) {
  std::memcpy(place, &value, sizeof(value));
}

static double readFloat(const char *place, int32_t dtype) {
  if (dtype == GRAFT_FLOAT16)
    return static_cast<float>(read<_Float16>(place));
  if (dtype != GRAFT_BFLOAT16)
    return dtype == GRAFT_FLOAT32 ? read<float>(place) : read<double>(place);
  uint32_t bits = uint32_t{read<uint16_t>(place)} << 16;
  return read<float>(reinterpret_cast<const char *>(&bits));
}

/// Half types round from f32, as in PyTorch.
static void writeFloat(char *place, int32_t dtype, double value) {
  auto single = static_cast<float>(value);
  if (dtype == GRAFT_FLOAT16)
    return write(place, static_cast<_Float16>(single));
  if (dtype != GRAFT_BFLOAT16)
    return dtype == GRAFT_FLOAT32 ? write(place, single) : write(place, value);
  auto bits = read<uint32_t>(reinterpret_cast<const char *>(&single));
  bits = std::isnan(single) ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1);
  write(place, static_cast<uint16_t>(bits >> 16));
}

/// The bytes before the element at a row-major position.
static size_t locate(const Array &array, size_t position) {
  size_t offset = 0;
  for (size_t dim = array.sizes.size(); dim-- > 0;) {
    offset += position % array.sizes[dim] * array.strides[dim];
    position /= array.sizes[dim];
  }
  return offset * getElementBytes(array.dtype);
}

bool Array::isBlank() const {
  constexpr size_t kMinBytes = size_t{1} << 16;
  size_t width = getElementBytes(dtype);
  return getBytes() == width && getCount() * width >= kMinBytes &&
         std::all_of(data, data + width, [](char byte) { return !byte; });
}

static Array mapZeros(Array array) {
  size_t bytes = array.getBytes();
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    fail(GRAFT_ERROR_MEMORY, "cannot allocate ", bytes, " bytes");
  // With large pages, the first row of each head would bring in a whole cache.
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  array.owner.reset(pages, [bytes](void *own) { munmap(own, bytes); });
  array.data = static_cast<const char *>(pages);
  return array;
}

void Array::discardPages() const {
  // The system refuses to discard pages that the process has locked.
  if (madvise(const_cast<char *>(data), getBytes(), MADV_DONTNEED) != 0)
    std::memset(const_cast<char *>(data), 0, getBytes());
}

Array Array::copyAs(int32_t type, const std::vector<int64_t> &order) const {
  if (isBlank())
    return mapZeros(describe(type, sizes, order));
  Array copy = allocate(type, sizes, order);
  size_t count = getCount(), length = sizes.empty() ? 1 : sizes.back();
  size_t bytes = getElementBytes(dtype);
  size_t fromStep = sizes.empty() ? 0 : strides.back() * bytes;
  size_t toStep =
      sizes.empty() ? 0 : copy.strides.back() * getElementBytes(type);
  for (size_t first = 0; first < count; first += length) {
    const char *from = data + locate(*this, first);
    char *to = const_cast<char *>(copy.data) + locate(copy, first);
    if (type == dtype && fromStep == bytes && toStep == bytes) {
      std::memcpy(to, from, length * bytes);
      continue;
    }
    for (size_t column = 0; column < length; ++column) {
      if (type == dtype)
        std::memcpy(to + column * toStep, from + column * fromStep, bytes);
      else
        writeFloat(to + column * toStep, type,
                   readFloat(from + column * fromStep, dtype));
    }
  }
  return copy;
}

std::string Array::format(size_t position) const {
  const char *place = data + locate(*this, position);
  std::ostringstream text;
  if (isFloat(dtype)) {
    text << readFloat(place, dtype);
  } else if (dtype == GRAFT_COMPLEX64) {
    text << read<std::complex<float>>(place);
  } else if (dtype == GRAFT_COMPLEX128) {
    text << read<std::complex<double>>(place);
  } else {
    uint64_t bits = 0;
    size_t bytes = getElementBytes(dtype), unused = 64 - 8 * bytes;
    std::memcpy(&bits, place, bytes);
    if (dtype >= GRAFT_INT8 && dtype <= GRAFT_INT64)
      text << (static_cast<int64_t>(bits << unused) >> unused);
    else
      text << bits;
  }
  return text.str();
}

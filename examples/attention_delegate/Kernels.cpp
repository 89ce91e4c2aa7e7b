//===- Kernels.cpp - Plain loops that stand in for a back end -------------===//

#include "Kernels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

using namespace attention;

static int64_t getElementBytes(int32_t dtype) {
  return dtype == GRAFT_BOOL ? 1 : dtype == GRAFT_FLOAT32 ? 4 : 8;
}

static int64_t countElements(const Index &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1},
                         std::multiplies<>());
}

static Index getRowMajorStrides(const Index &sizes) {
  Index strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return strides;
}

template <typename Visit>
static void forEachIndex(const Index &sizes, Visit visit) {
  Index index(sizes.size());
  for (int64_t left = countElements(sizes); left > 0; --left) {
    visit(index);
    for (size_t dim = sizes.size(); dim-- > 0;) {
      if (++index[dim] < sizes[dim])
        break;
      index[dim] = 0;
    }
  }
}

Tensor::Tensor(const GraftTensor &given)
    : dtype(given.dtype), sizes(given.sizes, given.sizes + given.rank),
      strides(given.strides ? Index(given.strides, given.strides + given.rank)
                            : getRowMajorStrides(sizes)),
      data(static_cast<char *>(given.data)) {}

Tensor::Tensor(int32_t dtype, Index extents)
    : dtype(dtype), sizes(std::move(extents)),
      strides(getRowMajorStrides(sizes)),
      storage(std::make_shared<std::vector<char>>(countElements(sizes) *
                                                  getElementBytes(dtype))),
      data(storage->data()) {}

char *Tensor::getAddress(const Index &index) const {
  return data + getElementBytes(dtype) *
                    std::inner_product(index.begin(), index.end(),
                                       strides.begin(), int64_t{0});
}

void attention::copy(const Tensor &source, const Tensor &target) {
  forEachIndex(source.sizes, [&](const Index &index) {
    std::copy_n(source.getAddress(index), getElementBytes(source.dtype),
                target.getAddress(index));
  });
}

Tensor attention::clone(const Tensor &source) {
  Tensor result(source.dtype, source.sizes);
  copy(source, result);
  return result;
}

Tensor attention::reshape(const Tensor &source, const Index &sizes) {
  Tensor result = source.strides == getRowMajorStrides(source.sizes)
                      ? source
                      : clone(source);
  result.sizes = sizes;
  result.strides = getRowMajorStrides(sizes);
  return result;
}

Tensor attention::permute(const Tensor &source, const int32_t *order) {
  Tensor result = source;
  for (size_t dim = 0; dim < source.sizes.size(); ++dim) {
    result.sizes[dim] = source.sizes[order[dim]];
    result.strides[dim] = source.strides[order[dim]];
  }
  return result;
}

Tensor attention::broadcast(const Tensor &source, const Index &sizes) {
  Tensor result = source;
  result.sizes = sizes;
  result.strides.assign(sizes.size(), 0);
  size_t added = sizes.size() - source.sizes.size();
  for (size_t dim = 0; dim < source.sizes.size(); ++dim)
    if (source.sizes[dim] != 1)
      result.strides[added + dim] = source.strides[dim];
  return result;
}

Tensor attention::iota(const Index &sizes, int32_t dim) {
  Index line(sizes.size(), 1);
  line[dim] = sizes[dim];
  Tensor result(GRAFT_INT64, line);
  auto *first = reinterpret_cast<int64_t *>(result.data);
  std::iota(first, first + sizes[dim], 0);
  return broadcast(result, sizes);
}

Tensor attention::lessOrEqual(const Tensor &lhs, const Tensor &rhs) {
  Tensor result(GRAFT_BOOL, lhs.sizes);
  forEachIndex(result.sizes, [&](const Index &index) {
    result.at<bool>(index) = lhs.at<int64_t>(index) <= rhs.at<int64_t>(index);
  });
  return result;
}

/// The product of two rows, given the first element of each.
static double dot(const Tensor &lhs, const Index &lhsStart, const Tensor &rhs,
                  const Index &rhsStart) {
  auto *left = reinterpret_cast<const float *>(lhs.getAddress(lhsStart));
  auto *right = reinterpret_cast<const float *>(rhs.getAddress(rhsStart));
  double sum = 0;
  for (int64_t at = 0; at < lhs.sizes.back(); ++at)
    sum +=
        double{left[at * lhs.strides.back()]} * right[at * rhs.strides.back()];
  return sum;
}

Tensor attention::linear(const Tensor &input, const Tensor &weight,
                         const Tensor *bias) {
  Index sizes = input.sizes;
  sizes.back() = weight.sizes[0];
  Tensor result(GRAFT_FLOAT32, sizes);
  forEachIndex(sizes, [&](const Index &index) {
    Index row = index;
    row.back() = 0;
    result.at<float>(index) = dot(input, row, weight, {index.back(), 0}) +
                              (bias ? bias->at<float>({index.back()}) : 0);
  });
  return result;
}

void attention::scatter(const Tensor &updates, const Tensor &target,
                        const Tensor *indices) {
  std::vector<std::pair<float *, float>> writes;
  forEachIndex(updates.sizes, [&](const Index &index) {
    Index position(target.sizes.size());
    for (size_t dim = 0; dim < position.size(); ++dim) {
      position[dim] = indices[dim].at<int64_t>(index);
      if (position[dim] < 0 || position[dim] >= target.sizes[dim])
        throw std::out_of_range("position " + std::to_string(position[dim]) +
                                " is outside a cache of " +
                                std::to_string(target.sizes[dim]));
    }
    writes.emplace_back(&target.at<float>(position), updates.at<float>(index));
  });
  for (auto [address, value] : writes)
    *address = value;
}

Tensor attention::attend(const Tensor &query, const Tensor &keys,
                         const Tensor &values, const Tensor &mask,
                         double scale) {
  Index rows(query.sizes.begin(), query.sizes.end() - 1), sizes = query.sizes;
  int64_t width = sizes.back() = values.sizes.back();
  Tensor result(GRAFT_FLOAT32, sizes);
  forEachIndex(rows, [&](const Index &index) {
    int64_t batch = index[0], head = index[1], row = index[2];
    int64_t group = head / (query.sizes[1] / keys.sizes[1]);
    std::vector<std::pair<int64_t, double>> scores;
    double greatest = -INFINITY, total = 0;
    for (Index at{batch, head, row, 0}; at[3] < keys.sizes[2]; ++at[3]) {
      if (!mask.at<bool>(at))
        continue;
      scores.emplace_back(at[3], scale * dot(query, {batch, head, row, 0}, keys,
                                             {batch, group, at[3], 0}));
      greatest = std::max(greatest, scores.back().second);
    }
    for (auto &[slot, score] : scores)
      total += score = std::exp(score - greatest);
    for (int64_t column = 0; column < width; ++column) {
      double sum = 0;
      for (auto [slot, score] : scores)
        sum += score / total * values.at<float>({batch, group, slot, column});
      result.at<float>({batch, head, row, column}) = sum;
    }
  });
  return result;
}

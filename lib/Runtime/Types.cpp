//===- Types.cpp - Element types and shapes, as bytes and as text ---------===//

#include "Types.h"
#include "graft/Artifact/Schema_generated.h"

#include <algorithm>

using namespace graft;

static bool isKnown(int32_t dtype) {
  return dtype >= 0 && dtype <= static_cast<int32_t>(artifact::DType::MAX);
}

size_t runtime::getElementBytes(int32_t dtype) {
  static const uint8_t bytes[] = {1, 1, 2, 4, 8,  1, 2, 4, 8, 2,
                                  2, 4, 8, 8, 16, 1, 1, 1, 1, 1};
  return isKnown(dtype) ? bytes[dtype] : 0;
}

std::string runtime::nameDType(int32_t dtype) {
  if (!isKnown(dtype))
    return "of an unsupported type";
  std::string name = EnumNameDType(static_cast<artifact::DType>(dtype));
  std::transform(name.begin(), name.end(), name.begin(), tolower);
  return name;
}

std::string runtime::formatList(const int64_t *values, size_t count) {
  std::string text = "[";
  for (size_t position = 0; position < count; ++position)
    text += (position ? ", " : "") + std::to_string(values[position]);
  return text + "]";
}

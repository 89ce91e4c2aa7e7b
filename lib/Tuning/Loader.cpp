//===- Loader.cpp - Loads code without throwing ---------------------------===//

#include "Loader.h"

#include <stdexcept>

using graft::runtime::SharedObject;

std::shared_ptr<SharedObject> graft::tuning::loadCode(std::string_view bytes,
                                                      std::string &problem) {
  try {
    return std::make_shared<SharedObject>(bytes.data(), bytes.size());
  } catch (const std::runtime_error &error) {
    problem = error.what();
    return nullptr;
  }
}

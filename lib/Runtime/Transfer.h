//===- Transfer.h - Moves arrays to a program's device and back -*- C++ -*-===//

#ifndef GRAFT_LIB_RUNTIME_TRANSFER_H
#define GRAFT_LIB_RUNTIME_TRANSFER_H

#include "Device.h"
#include "Files/Array.h"

namespace graft::runtime {

/// For the CPU, it hands each array back as it is.
class Transfer {
public:
  Transfer(const Plan &program, int32_t ordinal);

  bool isHost() const { return !device; }
  int32_t getTensorDevice() const {
    return device ? device->getTensorDevice() : GRAFT_HOST;
  }
  /// Gives memory to an array that has only its layout.
  Array allocate(Array layout) const;
  /// The `data` of the result is an address on the device.
  Array upload(const Array &array) const;
  /// Copies an array from the host over one of its layout that `upload` gave.
  void overwrite(const Array &placed, const Array &array) const;
  Array download(const Array &array) const;

private:
  std::shared_ptr<Device> device;
};

} // namespace graft::runtime

#endif // GRAFT_LIB_RUNTIME_TRANSFER_H

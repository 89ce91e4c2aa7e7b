//===- Processor.cpp - The CPU that code is compiled for ------------------===//

#include "Processor.h"
#include "graft/Codegen/Toolchain.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace llvm;
using graft::Processor;

mlir::FailureOr<Processor> Processor::get(StringRef arch,
                                          mlir::Location location) {
  static const bool unavailable =
      InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  Triple triple(sys::getProcessTriple());
  std::string error;
  const Target *target =
      unavailable ? nullptr : TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return mlir::emitError(location, "LLVM cannot compile for this machine: ")
           << error;

  SubtargetFeatures features;
  if (arch == "native") {
    arch = sys::getHostCPUName();
    for (const auto &[name, enabled] : sys::getHostCPUFeatures())
      features.AddFeature(name, enabled);
  }
  std::unique_ptr<MCSubtargetInfo> generic(
      target->createMCSubtargetInfo(triple, "", ""));
  auto is64Bit = [&] {
    std::unique_ptr<MCSubtargetInfo> named(
        target->createMCSubtargetInfo(triple, arch, features.getString()));
    return !triple.isX86() || named->checkFeatures("+64bit");
  };
  if (!generic->isCPUStringValid(arch) || !is64Bit())
    return mlir::emitError(location, "'")
           << arch << "' is no " << triple.getArchName()
           << " processor that LLVM knows";

  Processor processor;
  processor.machine.reset(target->createTargetMachine(
      triple, arch, features.getString(), TargetOptions(), Reloc::PIC_));
  const MCSubtargetInfo &info = *processor.machine->getMCSubtargetInfo();
  processor.family =
      find_if(getCpuFamilies(triple.isX86()), [&](const CpuFamily &each) {
        return each.features.empty() || info.checkFeatures(each.features);
      });
  return processor;
}

std::string graft::describeHostProcessor() {
  SmallVector<std::string> names;
  for (const auto &[name, enabled] : sys::getHostCPUFeatures())
    if (enabled)
      names.push_back(name.str());
  sort(names);
  return (sys::getHostCPUName() + " " + join(names, ",")).str();
}

std::string Processor::getFeatures() const {
  return join(
      map_range(
          machine->getMCSubtargetInfo()->getEnabledProcessorFeatures(),
          [](const SubtargetFeatureKV &each) { return StringRef(each.Key); }),
      ",");
}

unsigned Processor::getLanes(mlir::Type element) const {
  return family->vectorBytes / std::max(4u, getElementBytes(element));
}

std::optional<std::string> Processor::getByteProduct(unsigned lanes) const {
  if (family->int8DotDepth != 4 || lanes * 4 != family->vectorBytes)
    return std::nullopt;
  return "llvm.x86.avx512.vpdpbusd." + std::to_string(32 * lanes);
}

int64_t Processor::getIntegerTileColumns(const IndexExpr &columns) const {
  int64_t lanes = family->vectorBytes / 4;
  return columns.ceilDiv(lanes) == 1 ? lanes : 2 * lanes;
}

int64_t Processor::getTileRows(int64_t vectors) const {
  // Each row has its own address, and more would only crowd the cache.
  return std::min<int64_t>((family->vectorRegisters - 1) / vectors - 1,
                           vectors == 1 ? 12 : 8);
}

int64_t Processor::getTileColumns(mlir::Type element,
                                  const IndexExpr &columns) const {
  int64_t lanes = getLanes(element), usual = family->vectorRegisters / 8;
  int64_t needed = columns.ceilDiv(lanes).getConstant().value_or(usual);
  // The last panel is padded, and a narrow one loads more for each product.
  auto getCost = [&](int64_t vectors) {
    double penalty = vectors == usual ? 1 : vectors == 1 ? 1.3 : 1.06;
    return static_cast<double>(alignTo(needed, vectors)) * penalty;
  };
  int64_t best = usual;
  for (int64_t vectors = usual + 1; vectors > 0; --vectors)
    if (getCost(vectors) < getCost(best))
      best = vectors;
  return best * lanes;
}

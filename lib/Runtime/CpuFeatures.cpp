//===- CpuFeatures.cpp - Whether this processor can run a program ---------===//

#include "CpuFeatures.h"
#include "Error.h"

#include <cstring>
#include <elf.h>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

using namespace graft::runtime;

#ifdef __x86_64__
static constexpr Elf64_Half kMachine = EM_X86_64;

/// Of the extensions that LLVM may use in a kernel, by its names for them.
static std::vector<const char *> findMissingFeatures() {
  enum Register : uint8_t { A, B, C, D };
  // The registers that the system must save, as bits of XCR0.
  constexpr unsigned kYmm = 0x6, kZmm = 0xe6, kAmd = 0x80000001;
  static constexpr struct {
    const char *name;
    unsigned leaf, subleaf;
    Register where;
    unsigned bit, state;
  } features[] = {{"sse3", 1, 0, C, 0, 0},
                  {"ssse3", 1, 0, C, 9, 0},
                  {"fma", 1, 0, C, 12, kYmm},
                  {"sse4.1", 1, 0, C, 19, 0},
                  {"sse4.2", 1, 0, C, 20, 0},
                  {"movbe", 1, 0, C, 22, 0},
                  {"popcnt", 1, 0, C, 23, 0},
                  {"avx", 1, 0, C, 28, kYmm},
                  {"f16c", 1, 0, C, 29, kYmm},
                  {"bmi", 7, 0, B, 3, 0},
                  {"avx2", 7, 0, B, 5, kYmm},
                  {"bmi2", 7, 0, B, 8, 0},
                  {"avx512f", 7, 0, B, 16, kZmm},
                  {"avx512dq", 7, 0, B, 17, kZmm},
                  {"avx512ifma", 7, 0, B, 21, kZmm},
                  {"avx512cd", 7, 0, B, 28, kZmm},
                  {"avx512bw", 7, 0, B, 30, kZmm},
                  {"avx512vl", 7, 0, B, 31, kZmm},
                  {"avx512vbmi", 7, 0, C, 1, kZmm},
                  {"avx512vbmi2", 7, 0, C, 6, kZmm},
                  {"gfni", 7, 0, C, 8, 0},
                  {"avx512vnni", 7, 0, C, 11, kZmm},
                  {"avx512bitalg", 7, 0, C, 12, kZmm},
                  {"avx512vpopcntdq", 7, 0, C, 14, kZmm},
                  {"avx512fp16", 7, 0, D, 23, kZmm},
                  {"avxvnni", 7, 1, A, 4, kYmm},
                  {"avx512bf16", 7, 1, A, 5, kZmm},
                  {"avxifma", 7, 1, A, 23, kYmm},
                  {"avxneconvert", 7, 1, D, 5, kYmm},
                  {"avx10.1", 7, 1, D, 19, kZmm},
                  {"egpr", 7, 1, D, 21, 0},
                  {"lzcnt", kAmd, 0, C, 5, 0},
                  {"sse4a", kAmd, 0, C, 6, 0},
                  {"xop", kAmd, 0, C, 11, kYmm},
                  {"fma4", kAmd, 0, C, 16, kYmm},
                  {"tbm", kAmd, 0, C, 21, 0}};
  auto has = [](unsigned leaf, unsigned subleaf, Register where, unsigned bit) {
    unsigned words[4] = {};
    __get_cpuid_count(leaf, subleaf, &words[A], &words[B], &words[C],
                      &words[D]);
    return words[where] >> bit & 1;
  };
  unsigned saved = 0;
  if (constexpr unsigned kOsXsave = 27; has(1, 0, C, kOsXsave))
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  std::vector<const char *> missing;
  for (const auto &[name, leaf, subleaf, where, bit, state] : features)
    if (!has(leaf, subleaf, where, bit) || (saved & state) != state)
      missing.push_back(name);
  return missing;
}
#else
static constexpr Elf64_Half kMachine = EM_AARCH64;

static std::vector<const char *> findMissingFeatures() {
  std::vector<const char *> missing;
  auto require = [&](const char *name, unsigned long word, unsigned bit) {
    if (!(getauxval(word) >> bit & 1))
      missing.push_back(name);
  };
  require("fullfp16", AT_HWCAP, 10);
  require("dotprod", AT_HWCAP, 20);
  require("sve", AT_HWCAP, 22);
  require("sve2", AT_HWCAP2, 1);
  require("bf16", AT_HWCAP2, 14);
  return missing;
}
#endif

void graft::runtime::checkProcessor(const Plan &program) {
  static const std::vector<const char *> missing = findMissingFeatures();
  Elf64_Ehdr header{};
  if (program.code.size() >= sizeof(header))
    std::memcpy(&header, program.code.data(), sizeof(header));
  if (header.e_machine != kMachine)
    fail(GRAFT_ERROR_DEVICE, "the program was compiled for '", program.arch,
         "', another kind of processor than this one");
  std::string lacking, needed = "," + program.features + ",";
  for (const char *name : missing)
    if (needed.find("," + std::string(name) + ",") != std::string::npos)
      lacking += (lacking.empty() ? "" : ", ") + std::string(name);
  if (!lacking.empty())
    fail(GRAFT_ERROR_DEVICE, "the program was compiled for '", program.arch,
         "', and this processor lacks ", lacking,
         "; compile it here, or with an arch that both have");
}

//===- Ptxas.cpp - Runs NVIDIA's assembler --------------------------------===//

#include "Ptxas.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace {
struct TemporaryFile {
  Error create(StringRef suffix) {
    if (std::error_code code =
            sys::fs::createTemporaryFile("graft", suffix, path))
      return createStringError("cannot create a temporary file: " +
                               code.message());
    remover.setFile(path);
    return Error::success();
  }
  std::string read() const {
    auto contents = MemoryBuffer::getFile(path);
    return contents ? (*contents)->getBuffer().str() : "";
  }

  SmallString<128> path;
  FileRemover remover;
};
} // namespace

static Expected<std::string> assemble(StringRef program, StringRef arch,
                                      StringRef ptx, std::string &report) {
  TemporaryFile input, output, log;
  for (auto [file, suffix] :
       {std::pair{&input, "ptx"}, {&output, "cubin"}, {&log, "log"}})
    if (Error error = file->create(suffix))
      return error;
  if (Error error = writeToOutput(input.path, [&](raw_ostream &os) {
        os << ptx;
        return Error::success();
      }))
    return error;
  StringRef command[] = {program,    "-v", "-arch",     arch,
                         input.path, "-o", output.path, "-lineinfo"};
  std::string problem;
  int status =
      sys::ExecuteAndWait(program, command, std::nullopt,
                          {std::nullopt, log.path.str(), log.path.str()},
                          /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  report = log.read();
  if (!status)
    return output.read();
  input.remover.releaseFile();
  std::string line;
  raw_string_ostream os(line);
  interleave(
      command, os,
      [&](StringRef word) { sys::printArg(os, word, /*Quote=*/false); }, " ");
  return createStringError("ptxas failed; to repeat that, run '" + line +
                           "'\n" + problem + report);
}

/// The report has a line that names each function, and then one of its stack.
static bool relaxSpillingKernels(StringRef report, std::string &ptx) {
  bool changed = false;
  StringRef name;
  for (StringRef line : split(report, '\n')) {
    if (line.contains("spill stores") &&
        !line.contains(" 0 bytes spill stores")) {
      size_t body = ptx.find("\n{", ptx.find((".entry " + name + "(").str()));
      if (body != std::string::npos) {
        ptx.insert(body, "\n.minnctapersm 1");
        changed = true;
      }
    }
    name = line.split("Function properties for ").second.trim();
  }
  return changed;
}

Expected<std::string> graft::runPtxas(StringRef program, StringRef arch,
                                      std::string &ptx) {
  std::string report;
  Expected<std::string> cubin = assemble(program, arch, ptx, report);
  if (cubin && relaxSpillingKernels(report, ptx))
    return assemble(program, arch, ptx, report);
  return cubin;
}

//===- Fuzz.cpp - Feeds libFuzzer's bytes to one of the parsers -----------===//
//
// GRAFT_FUZZ names the parser. Each may refuse its input, and must otherwise
// give something that is safe to use.
//
//===----------------------------------------------------------------------===//

#include "Embedded.h"
#include "Error.h"
#include "Files/Npy.h"
#include "Files/Safetensors.h"
#include "PackedWeights.h"
#include "Signature.h"
#include "graft/Artifact/Header.h"
#include "graft/Support/Selector.h"

#include <cstring>

using namespace graft;
using std::string_view;

static void require(bool holds) {
  if (!holds)
    std::abort();
}

static void fuzzPath(string_view text) {
  std::optional<Path> path = llvm::expectedToOptional(Path::parse(text));
  if (!path)
    return;
  std::optional<Path> again =
      llvm::expectedToOptional(Path::parse(path->str()));
  require(again && *again == *path);
  require(!path->getPythonExpression().empty() &&
          again->getIdentifier() == path->getIdentifier() &&
          again->getStateDictKey() == path->getStateDictKey());
}

/// The input is a selector, and then on a second line a path to match.
static void fuzzSelector(string_view text) {
  auto [first, second] = llvm::StringRef(text).split('\n');
  auto selector = llvm::expectedToOptional(Selector::parse(first));
  auto path = llvm::expectedToOptional(Path::parse(second));
  if (selector && path)
    selector->matches(path->getSteps(), "Linear");
}

static void fuzzArtifact(string_view bytes) {
  std::vector<uint8_t> file(bytes.begin(), bytes.end());
  // With a wrong size or checksum, nothing past the header would be tried.
  if (artifact::Header header{}; file.size() >= sizeof(header)) {
    std::memcpy(&header, file.data(), sizeof(header));
    header.size = file.size() - sizeof(header);
    header.checksum =
        artifact::computeChecksum(file.data() + sizeof(header), header.size);
    std::memcpy(file.data(), &header, sizeof(header));
  }
  auto program = runtime::readProgram(file.data(), file.size());
  runtime::listConstants(*program);
  for (size_t input = 0; input < program->inputs.size(); ++input)
    runtime::findEmbedded(*program, *program, input);
  for (const auto &argument : runtime::Signature(*program).arguments)
    require(!argument.input || *argument.input < program->inputs.size());
}

static void fuzzSafetensors(string_view bytes) {
  if (!bytes.empty() && bytes.front() == '{')
    runtime::parseShardIndex(bytes);
  for (const auto &[name, stored] : runtime::parseSafetensors(bytes))
    if (const runtime::Array &array = stored.array;
        array.dtype != runtime::kUnknownType)
      array.copyAs(runtime::isFloat(array.dtype) ? GRAFT_BFLOAT16
                                                 : array.dtype);
}

static void fuzzNpy(string_view bytes) {
  runtime::Array array = runtime::parseNpy(bytes);
  std::string file = runtime::formatNpy(array);
  runtime::Array again = runtime::parseNpy(file);
  require(again.sizes == array.sizes && again.dtype == array.dtype);
  if (size_t count = array.getCount())
    require(again.format(count / 2) == array.format(count / 2));
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const std::map<string_view, void (*)(string_view)> parsers = {
      {"path", fuzzPath},
      {"selector", fuzzSelector},
      {"artifact", fuzzArtifact},
      {"safetensors", fuzzSafetensors},
      {"npy", fuzzNpy}};
  static const char *const name = std::getenv("GRAFT_FUZZ");
  try {
    parsers.at(name ? name : "")({reinterpret_cast<const char *>(data), size});
  } catch (const runtime::Error &refusal) {
    require(*refusal.what());
  }
  return 0;
}

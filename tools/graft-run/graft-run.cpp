//===- graft-run.cpp - Runs, times or describes a .graft file -------------===//

#include "Delegates.h"
#include "Describe.h"
#include "Files/MappedFile.h"
#include "Files/Npy.h"
#include "Options.h"
#include "Runner.h"
#include "Types.h"
#include "graft/Support/ReplaceFile.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

using namespace graft::runtime;
namespace fs = std::filesystem;
using Entries = std::vector<std::shared_ptr<const Plan>>;

static std::shared_ptr<const ProgramFile> readFile(const std::string &path) {
  return parseFile(path, MappedFile(path), [](std::string_view bytes) {
    return readProgram(reinterpret_cast<const uint8_t *>(bytes.data()),
                       bytes.size());
  });
}

/// The entry point, and its variants for other sizes.
static Entries chooseVariants(const Entries &all, const std::string &given) {
  std::string name = given.empty() ? all.front()->name : given, names;
  Entries variants;
  for (const auto &entry : all) {
    if (entry->name.substr(0, entry->name.find('.')) == name)
      variants.push_back(entry);
    if (entry->name.find('.') == std::string::npos)
      names += (names.empty() ? "" : ", ") + entry->name;
  }
  if (variants.empty())
    fail(GRAFT_ERROR_ARGUMENT, "the program has no entry point '", name,
         "', only ", names);
  return variants;
}

static NamedArray readInput(const std::string &text) {
  std::error_code ignored;
  size_t split = fs::exists(text, ignored) ? std::string::npos : text.find('=');
  bool isNamed = split != std::string::npos;
  std::string path = isNamed ? text.substr(split + 1) : text;
  MappedFile file(path);
  Array array = parseFile(path, file, parseNpy);
  if (!array.owner)
    array.owner = file.owner;
  return {isNamed ? text.substr(0, split) : "", array};
}

static void report(const Runner &runner, const std::string &prefix,
                   const std::string &folder) {
  constexpr size_t kShown = 8;
  if (std::error_code ignored; !folder.empty())
    fs::create_directories(folder, ignored);
  for (const auto &[name, outcome] : runner.getResults()) {
    std::string label = prefix + name;
    const Array *array = std::get_if<Array>(&outcome);
    if (!array) {
      std::cout << label << ": " << std::get<std::string>(outcome) << '\n';
      continue;
    }
    std::cout << label << ": " << nameDType(array->dtype) << ' '
              << formatList(array->sizes.data(), array->sizes.size());
    for (size_t at = 0; at < std::min(array->getCount(), kShown); ++at)
      std::cout << ' ' << array->format(at);
    std::cout << (array->getCount() > kShown ? " ...\n" : "\n");
    if (folder.empty())
      continue;
    if (auto problem = graft::replaceFile(fs::path(folder) / (label + ".npy"),
                                          formatNpy(*array)))
      fail(GRAFT_ERROR_FILE, *problem);
  }
}

static void timeCalls(Runner &runner, int32_t calls) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(calls);
  for (double &time : times) {
    Clock::time_point start = Clock::now();
    runner.run();
    time =
        std::chrono::duration<double, std::milli>(Clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  std::cout << calls << " calls: median " << times[times.size() / 2]
            << " ms, best " << times.front() << " ms\n";
}

/// Calls the first variant that takes the inputs.
static std::unique_ptr<Runner> call(const ProgramFile &file,
                                    const Entries &variants, Weights &weights,
                                    const std::vector<std::string> &files,
                                    int32_t threads, int64_t seed) {
  std::vector<NamedArray> inputs(files.size());
  std::transform(files.begin(), files.end(), inputs.begin(), readInput);
  std::exception_ptr refusal;
  for (const auto &variant : variants) {
    auto runner =
        std::make_unique<Runner>(file, variant, weights, inputs, threads, seed);
    try {
      runner->run();
      return runner;
    } catch (const Error &error) {
      if (error.status != GRAFT_ERROR_ARGUMENT)
        throw;
      refusal = refusal ? refusal : std::current_exception();
    }
  }
  std::rethrow_exception(refusal);
}

static void run(const Options &options) {
  std::shared_ptr<const ProgramFile> file = readFile(options.program);
  Entries entries;
  for (const Plan *entry : file->getEntries())
    entries.emplace_back(file, entry);
  if (options.describes) {
    for (const auto &entry : entries)
      describe(*entry, std::cout);
    return;
  }
  std::vector<Entries> variants;
  for (const Options::Call &each : options.sequence) {
    variants.push_back(chooseVariants(entries, each.entry));
    // What the program lacks here matters more than any fault of the inputs.
    loadDelegates(*variants.back().front());
  }
  Weights weights(*variants.front().front(), 0, options.weights);
  for (size_t number = 0; number < variants.size(); ++number) {
    std::unique_ptr<Runner> runner = call(
        *file, variants[number], weights, options.sequence[number].inputs,
        options.threads, static_cast<int64_t>(options.seed + uint64_t{number}));
    report(*runner, number ? "call" + std::to_string(number) + "." : "",
           options.output);
    if (options.calls && number + 1 == variants.size())
      timeCalls(*runner, options.calls);
  }
}

int main(int argc, char **argv) {
  try {
    run(Options(argc, argv));
    return std::cout.flush() ? 0 : 1;
  } catch (const std::exception &error) {
    std::cerr << "graft-run: error: " << error.what() << '\n';
    return 1;
  }
}

//===- Options.cpp - The command line of graft-run ------------------------===//

#include "Options.h"
#include "Error.h"

#include <charconv>
#include <getopt.h>
#include <iostream>
#include <random>

using namespace graft::runtime;

static constexpr const char *kUsage =
    R"(usage: graft-run PROGRAM.graft [OPTIONS]

  --weights PATH           a safetensors file, an index of shards, or a folder
  --input [NAME=]FILE.npy  the next input, or the one of that name
  --output FOLDER          write the results there, as result0.npy and so on
  --entry NAME             the entry point; by default the first
  --then NAME              next call that entry point, on the same state and
                           the inputs that follow
  --time CALLS             repeat the last call that many times, and time it
  --threads COUNT          the most threads on the CPU
  --seed NUMBER            the seed of a program that draws random numbers
  --describe               list the entry points and their inputs; run nothing

A program holds native code, so trust it as you would a shared library.
)";

static int32_t parseCount(const char *flag, const std::string &text,
                          int32_t most) {
  int32_t count = 0;
  const char *end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 ||
      count > most)
    fail(GRAFT_ERROR_ARGUMENT, flag, " takes a number from 1 to ", most,
         ", not '", text, "'");
  return count;
}

static int64_t parseSeed(const std::string &text) {
  int64_t seed = 0;
  const char *end = text.data() + text.size();
  if (auto [rest, error] = std::from_chars(text.data(), end, seed);
      rest != end || error != std::errc())
    fail(GRAFT_ERROR_ARGUMENT, "--seed takes an integer of 64 bits, not '",
         text, "'");
  return seed;
}

[[noreturn]] static void showUsage(int status) {
  (status ? std::cerr : std::cout) << kUsage;
  std::exit(status);
}

Options::Options(int argc, char **argv) : seed(std::random_device()()) {
  static const option flags[] = {{"weights", required_argument, nullptr, 'w'},
                                 {"input", required_argument, nullptr, 'i'},
                                 {"output", required_argument, nullptr, 'o'},
                                 {"entry", required_argument, nullptr, 'e'},
                                 {"then", required_argument, nullptr, 'n'},
                                 {"time", required_argument, nullptr, 't'},
                                 {"threads", required_argument, nullptr, 'j'},
                                 {"seed", required_argument, nullptr, 's'},
                                 {"describe", no_argument, nullptr, 'd'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {}};
  for (int flag; (flag = getopt_long(argc, argv, "h", flags, nullptr)) != -1;) {
    if (flag == 'w')
      weights = optarg;
    else if (flag == 'i')
      sequence.back().inputs.emplace_back(optarg);
    else if (flag == 'o')
      output = optarg;
    else if (flag == 'e')
      sequence.back().entry = optarg;
    else if (flag == 'n')
      sequence.push_back({optarg, {}});
    else if (flag == 't')
      calls = parseCount("--time", optarg, 100'000'000);
    else if (flag == 'j')
      threads = parseCount("--threads", optarg, 1024);
    else if (flag == 's')
      seed = parseSeed(optarg);
    else if (flag == 'd')
      describes = true;
    else
      showUsage(flag == 'h' ? 0 : 2);
  }
  if (optind + 1 != argc)
    showUsage(2);
  program = argv[optind];
}

//===- Options.h - The command line of graft-run ----------------*- C++ -*-===//

#ifndef GRAFT_TOOLS_GRAFT_RUN_OPTIONS_H
#define GRAFT_TOOLS_GRAFT_RUN_OPTIONS_H

#include <cstdint>
#include <string>
#include <vector>

namespace graft::runtime {

struct Options {
  /// Ends the process if it is asked for help, or is used wrongly.
  Options(int argc, char **argv);

  struct Call {
    std::string entry;
    std::vector<std::string> inputs;
  };

  std::string program, weights, output;
  /// The first call, and one for each `--then`.
  std::vector<Call> sequence{Call()};
  int32_t calls = 0, threads = 0;
  /// A fresh one unless it is given.
  int64_t seed;
  bool describes = false;
};

} // namespace graft::runtime

#endif // GRAFT_TOOLS_GRAFT_RUN_OPTIONS_H

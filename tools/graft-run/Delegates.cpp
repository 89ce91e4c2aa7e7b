//===- Delegates.cpp - Finds the delegates that a program calls -----------===//

#include "Delegates.h"
#include "Error.h"
#include "Installation.h"

#include <dlfcn.h>
#include <set>

using namespace graft::runtime;

static GraftDelegate load(const std::string &name) {
  const char *variable = std::getenv("GRAFT_DELEGATE_PATH");
  std::istringstream folders(variable ? variable : "");
  std::string file = "libGraftDelegate-" + name + ".so", folder;
  std::filesystem::path path = getLibraryFolder() / file;
  while (std::getline(folders, folder, ':')) {
    if (std::filesystem::path own = std::filesystem::path(folder) / file;
        !folder.empty() && exists(own)) {
      path = own;
      break;
    }
  }
  if (!exists(path))
    fail(GRAFT_ERROR_DELEGATE, "this program needs the delegate '", name,
         "': put ", file,
         " in a folder of GRAFT_DELEGATE_PATH. If it is a "
         "Python delegate, the program needs Python and PyTorch");
  void *library = dlopen(path.c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, "graftGetDelegate") : nullptr;
  if (!entry)
    fail(GRAFT_ERROR_DELEGATE, "cannot load the delegate '", name,
         "': ", dlerror());
  return *reinterpret_cast<decltype(&graftGetDelegate)>(entry)();
}

std::vector<GraftDelegate> graft::runtime::loadDelegates(const Plan &entry) {
  std::vector<GraftDelegate> delegates;
  std::set<std::string> seen;
  for (const auto &step : entry.steps) {
    const artifact::CallT *call = step->action.AsCall();
    if (!call || !seen.insert(call->delegate).second)
      continue;
    if (call->delegate == kPyTorchDelegate)
      refusePyTorchRegion(*step);
    delegates.push_back(load(call->delegate));
    delegates.back().name = call->delegate.c_str();
  }
  return delegates;
}

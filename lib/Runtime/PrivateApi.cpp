//===- PrivateApi.cpp - The rules of checkpoints, for Python --------------===//
//
// Only python/graft/_program/_private_api.py calls these. It ships with the
// library, so they are in no header and may change in any release.
//
// Descriptions cross as JSON. A `reply` lasts until its thread's next call.
//
//===----------------------------------------------------------------------===//

#include "Api.h"
#include "Files/Safetensors.h"
#include "Matching.h"

#include <nlohmann/json.hpp>

#include <set>

using namespace graft::runtime;
using Json = nlohmann::json;

static const char *keepReply(const Json &json) {
  thread_local std::string reply;
  reply = json.dump();
  return reply.c_str();
}

static Candidate readCandidate(const Json &json) {
  using Form = Candidate::Form;
  static const std::map<std::string, Form> forms = {
      {"dense", Form::Dense},
      {"sparse", Form::Sparse},
      {"dataless", Form::Dataless},
      {"dict", Form::Dict},
      {"other", Form::Other}};
  return {forms.at(json.at("form")), json.value("type", ""),
          json.value("dtype", kUnknownType),
          json.value("sizes", std::vector<int64_t>())};
}

extern "C" {

/// Replies with each key's `type`, `dtype`, `sizes`, `address` and `bytes`. The
/// memory is read-only, and lasts until the checkpoint is closed.
GRAFT_API GraftStatus graftPrivateOpenCheckpoint(const char *path,
                                                 RewriteIndex rewriteIndex,
                                                 Checkpoint **checkpoint,
                                                 const char **reply) {
  return report(
      {path, static_cast<void *>(checkpoint), static_cast<void *>(reply)}, [&] {
        *checkpoint = new Checkpoint(openCheckpoint(path, rewriteIndex));
        Json tensors = Json::object();
        for (const auto &[key, stored] : **checkpoint)
          tensors[key] = {
              {"type", stored.type},
              {"dtype", stored.array.dtype},
              {"sizes", stored.array.sizes},
              {"address", reinterpret_cast<uintptr_t>(stored.array.data)},
              {"bytes", stored.bytes}};
        *reply = keepReply(tensors);
      });
}

GRAFT_API void graftPrivateCloseCheckpoint(Checkpoint *checkpoint) {
  delete checkpoint;
}

/// The request has `given`, a list of candidates, each with its `key`, and
/// `lacking`, the paths that have no value yet. The reply gives for each path a
/// position in `given`, and `haveSameValues` takes two such positions.
GRAFT_API GraftStatus graftPrivateMatchWeights(
    const GraftProgram *program, const char *request,
    int (*haveSameValues)(size_t lhs, size_t rhs, int32_t dtype),
    const char **reply) {
  return report({program, request, static_cast<void *>(reply)}, [&] {
    Json fields = Json::parse(request);
    Candidates given;
    std::map<std::string, size_t> positions;
    size_t position = 0;
    for (const Json &each : fields.at("given")) {
      given[each.at("key")] = readCandidate(each);
      positions[each.at("key")] = position++;
    }
    std::set<std::string> lacking = fields.at("lacking");
    std::vector<StateTensor> state = listState(*program->first);
    for (StateTensor &tensor : state)
      tensor.hasValue = !lacking.count(tensor.argument.path);

    auto compare = [&](const std::string &lhs, const std::string &rhs,
                       int32_t dtype) {
      return haveSameValues(positions.at(lhs), positions.at(rhs), dtype) != 0;
    };
    Json found = Json::object();
    for (const auto &[path, key] : matchWeights(state, given, compare))
      found[path] = positions.at(key);
    *reply = keepReply(found);
  });
}

} // extern "C"

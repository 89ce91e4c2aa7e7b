//===- PrivateApi.cpp - What Python needs beyond the C API ----------------===//
//
// Only python/graft/_runtime/_private_api.py calls these. It ships with the
// library, so they are in no header and may change in any release.
//
// Descriptions cross as JSON. A `reply` lasts until its thread's next call.
//
//===----------------------------------------------------------------------===//

#include "Api.h"
#include "Embedded.h"
#include "Instance.h"
#include "Matching.h"
#include "PackedWeights.h"
#include "Recorder.h"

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

static Json describeMemory(const Array &array) {
  return {{"address", reinterpret_cast<uintptr_t>(array.data)},
          {"bytes", array.getBytes()}};
}

static Json describeBuffer(const graft::artifact::BufferT &buffer) {
  Json bindings = Json::array();
  for (const graft::artifact::Binding &each : buffer.bindings)
    bindings.push_back({each.scale(), each.offset(), each.symbol(), each.dim(),
                        EnumNameSource(each.source())});
  return {{"dtype", buffer.dtype},
          {"sizes", buffer.sizes},
          {"strides", buffer.strides},
          {"bindings", bindings}};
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

/// The request has `given`, a list of candidates, each with its `key`;
/// `lacking`, the paths that have no value yet; and `packed`, those that need
/// none. The reply gives for each path a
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
    std::set<std::string> packed = fields.at("packed");
    std::vector<StateTensor> state = listState(*program->first);
    for (StateTensor &tensor : state) {
      tensor.hasValue = !lacking.count(tensor.argument.path);
      tensor.isSought = !packed.count(tensor.argument.path);
    }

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

/// Replies for each input with null, or with the `address` and `bytes` of what
/// the file embeds: the whole tensor, or the one element that fills it.
GRAFT_API GraftStatus graftPrivateListEmbedded(const GraftProgram *program,
                                               const char **reply) {
  return report({program, static_cast<void *>(reply)}, [&] {
    Json found = Json::array();
    for (size_t input = 0; input < program->plan->inputs.size(); ++input) {
      auto array = findEmbedded(*program->first, *program->plan, input);
      found.push_back(array ? describeMemory(*array) : Json());
    }
    *reply = keepReply(found);
  });
}

/// Replies with the file's `checksum`, and in `constants` with the entry point
/// and the step that give each key of saved weights.
GRAFT_API GraftStatus graftPrivateListConstants(const GraftProgram *program,
                                                const char **reply) {
  return report({program, static_cast<void *>(reply)}, [&] {
    Json constants = Json::object();
    for (const auto &[key, constant] : listConstants(*program->first))
      constants[key] = Json::array({constant.entry->name, constant.step});
    *reply = keepReply(
        {{"checksum", program->first->checksum}, {"constants", constants}});
  });
}

/// The request has each key's `dtype`, `sizes` and `address`. That memory must
/// outlast the instances that are given the result as a GRAFT_PACKED input.
GRAFT_API GraftStatus graftPrivateOpenPacked(const GraftProgram *program,
                                             const char *request,
                                             PackedWeights **packed) {
  return report({program, request, static_cast<void *>(packed)}, [&] {
    Json fields = Json::parse(request);
    Checkpoint checkpoint;
    for (const auto &[key, each] : fields.items()) {
      Array &array = checkpoint[key].array =
          Array::describe(each.at("dtype"), each.at("sizes"));
      auto address = each.at("address").get<uintptr_t>();
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      array.data = reinterpret_cast<const char *>(address);
    }
    *packed = new PackedWeights(*program->first, checkpoint);
  });
}

GRAFT_API void graftPrivateClosePacked(PackedWeights *packed) { delete packed; }

/// Replies with the parts of Schema.fbs that say what sizes a call takes and
/// gives. A table or a struct is the list of its fields.
GRAFT_API GraftStatus graftPrivateDescribeSizes(const GraftProgram *program,
                                                const char **reply) {
  return report({program, static_cast<void *>(reply)}, [&] {
    const Plan &plan = *program->plan;
    Json sizes = {{"reported", plan.reported}};
    for (const char *key : {"nodes", "symbols", "guards", "inputs", "outputs"})
      sizes[key] = Json::array();
    for (const graft::artifact::Node &node : plan.nodes)
      sizes["nodes"].push_back(
          {node.lhs(), node.rhs(), EnumNameOperator(node.op())});
    for (const auto &symbol : plan.symbols)
      sizes["symbols"].push_back({symbol->min, symbol->max});
    for (const auto &guard : plan.guards)
      sizes["guards"].push_back({guard->margin, guard->text});
    for (const auto &input : plan.inputs)
      sizes["inputs"].push_back(describeBuffer(*plan.buffers[input->buffer]));
    for (const auto &buffer : plan.buffers)
      if (buffer->storage == graft::artifact::Storage::Output)
        sizes["outputs"][buffer->position] = describeBuffer(*buffer);
    *reply = keepReply(sizes);
  });
}

/// `release` takes the position of an input whose memory the call under way no
/// longer needs. Work that is queued on the call's stream may still read it.
GRAFT_API GraftStatus graftPrivateReturnInputs(GraftInstance *instance,
                                               Loans::Release release) {
  return report({instance}, [&] { instance->returnInputs(release); });
}

GRAFT_API GraftStatus graftPrivateOpenRecorder(const GraftProgram *program,
                                               int32_t device,
                                               Recorder **recorder) {
  return report({program, static_cast<void *>(recorder)},
                [&] { *recorder = new Recorder(*program->plan, device); });
}

GRAFT_API void graftPrivateCloseRecorder(Recorder *recorder) {
  delete recorder;
}

/// `work` makes its calls on the stream that it is given, and gives zero unless
/// it fails.
GRAFT_API GraftStatus graftPrivateRecord(const Recorder *recorder, void *stream,
                                         int (*work)(void *stream),
                                         Recording **recording) {
  return report({recorder, static_cast<void *>(recording)}, [&] {
    auto call = [&](void *captured) {
      if (work(captured))
        fail(GRAFT_ERROR_ARGUMENT, "a call could not be recorded");
    };
    *recording = recorder->record(stream, call).release();
  });
}

GRAFT_API GraftStatus graftPrivateReplay(const Recording *recording,
                                         void *stream) {
  return report({recording}, [&] { recording->replay(stream); });
}

GRAFT_API void graftPrivateCloseRecording(Recording *recording) {
  delete recording;
}

GRAFT_API GraftStatus graftPrivateDownload(const Recorder *recorder,
                                           void *stream, void *to, void *from,
                                           size_t bytes) {
  return report({recorder, to, from},
                [&] { recorder->download(stream, to, from, bytes); });
}

} // extern "C"

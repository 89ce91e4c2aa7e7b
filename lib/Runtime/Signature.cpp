//===- Signature.cpp - A program's calling convention, from its JSON ------===//

#include "Signature.h"
#include "Error.h"

#include <nlohmann/json.hpp>

using namespace graft::runtime;
using Json = nlohmann::json;

static std::string toText(const Json &value) {
  if (value.is_object())
    return value.at("text");
  return value.is_string() ? value.get<std::string>() : value.dump();
}

static Signature::Argument readArgument(const Json &json, const Plan &program) {
  Signature::Argument argument{
      json.at("kind"),
      json.at("origin"),
      json.at("paths").at(0),
      json.at("keys"),
      json.value("other_keys", std::vector<std::string>()),
      json.at("persistent"),
      std::nullopt,
      {},
      json.value("order", std::vector<int64_t>()),
      toText(json.value("constant", Json())),
      json.value("seed", false)};
  if (json.contains("input"))
    argument.input = json["input"];
  if (argument.input >= program.inputs.size() || argument.keys.empty())
    fail(GRAFT_ERROR_ARTIFACT, "the program's signature names no input");
  for (const Json &size : json.value("sizes", Json::array()))
    argument.sizes.push_back(toText(size));
  return argument;
}

static Signature::Result readResult(const Json &json) {
  Signature::Result result{json.at("kind"), 0, std::nullopt,
                           toText(json.value("constant", Json()))};
  for (const char *key : {"output", "position", "reported"})
    result.number = json.value(key, result.number);
  if (auto view = json.find("view"); view != json.end())
    result.view = {view->at("sizes"), view->at("strides"), view->at("offset")};
  return result;
}

Signature::Signature(const Plan &program) {
  try {
    Json json = Json::parse(program.signature);
    for (const Json &each : json.at("arguments"))
      arguments.push_back(readArgument(each, program));
    for (const Json &each : json.at("results"))
      results.push_back(readResult(each));
  } catch (const Json::exception &error) {
    fail(GRAFT_ERROR_ARTIFACT,
         "the program's signature is malformed: ", error.what());
  }
}

//===- Delegates.cpp - The delegates that the command line names ----------===//

#include "Delegates.h"
#include "graft/Delegates/NativeDelegate.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

using namespace mlir;
using namespace graft;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kPrefix = "libGraftDelegate-", kSuffix = ".so";

/// A selector may hold a comma, so only one ahead of a word and `=` splits.
static SmallVector<StringRef> splitFields(StringRef text) {
  SmallVector<StringRef> fields;
  size_t begin = 0;
  for (size_t at = 0; (at = text.find(',', at)) != StringRef::npos; ++at) {
    StringRef rest = text.drop_front(at + 1).drop_while([](char each) {
      return llvm::isAlpha(each) || each == '_' || each == '-';
    });
    if (rest.starts_with('='))
      fields.push_back(text.slice(std::exchange(begin, at + 1), at));
  }
  fields.push_back(text.drop_front(begin));
  return fields;
}

/// The file in GRAFT_DELEGATE_PATH, or else its bare name, which stands for one
/// of Graft's own.
static std::string findLibrary(StringRef name) {
  std::string file = (kPrefix + name + kSuffix).str();
  SmallString<128> found(
      llvm::sys::Process::FindInEnvPath("GRAFT_DELEGATE_PATH", file)
          .value_or(""));
  return found.empty() || fs::make_absolute(found) ? file : found.str().str();
}

static llvm::Expected<DelegateAttr> parse(StringRef text, bool freeze,
                                          Builder builder) {
  auto refuse = [&](const Twine &problem) {
    return llvm::createStringError("--delegate is '" + text + "', but " +
                                   problem);
  };
  SmallVector<StringRef> fields = splitFields(text);
  StringRef name = fields.front();
  std::optional<SmallString<128>> library;
  if (name.contains('/') || name.ends_with(kSuffix)) {
    library = name;
    name = llvm::sys::path::stem(name);
    name.consume_front(kPrefix);
  }
  SmallVector<StringRef> modules;
  unsigned minSize = 1;
  for (StringRef field : llvm::drop_begin(fields)) {
    auto [key, value] = field.split('=');
    if (key == "library")
      library = value;
    else if (key == "modules")
      modules.push_back(value);
    else if (key != "min_region_size")
      return refuse("its options are library, modules and min_region_size");
    else if (!llvm::to_integer(value, minSize, 10) || !minSize)
      return refuse("min_region_size must be an integer of at least 1");
  }
  if (name.empty() || name == "graft" || name == kPyTorchDelegate)
    return refuse("a delegate cannot be named '" + name + "'");
  if (library &&
      (fs::make_absolute(*library) || !fs::is_regular_file(*library)))
    return refuse("there is no file '" + *library + "'");
  auto delegate = DelegateAttr::get(
      builder.getContext(), name,
      builder.getStringAttr(library ? library->str().str() : findLibrary(name)),
      modules.empty() ? ArrayAttr() : builder.getStrArrayAttr(modules), minSize,
      /*mutates=*/freeze, /*released=*/DenseI64ArrayAttr());
  if (!StringRef(NativeDelegate::findFile(delegate)).contains('/'))
    return refuse("there is no such delegate: put " + kPrefix + name + kSuffix +
                  " in a folder of GRAFT_DELEGATE_PATH");
  return delegate;
}

llvm::Expected<std::string> graft::applyDelegates(ModuleOp module,
                                                  ArrayRef<std::string> flags,
                                                  bool freeze) {
  if (flags.empty())
    return "";
  Builder builder(module);
  SmallVector<Attribute> given;
  for (StringRef flag : flags) {
    llvm::Expected<DelegateAttr> delegate = parse(flag, freeze, builder);
    if (!delegate)
      return delegate.takeError();
    given.push_back(*delegate);
  }
  SmallVector<func::FuncOp> programs = getPrograms(module);
  if (programs.empty() || llvm::any_of(programs, isPrepared))
    return llvm::createStringError(
        "--delegate needs a program that has not been prepared yet");
  for (func::FuncOp program : programs) {
    SmallVector<Attribute> table;
    for (DelegateAttr delegate : getDelegates(program))
      if (!delegate.getLibrary())
        table.push_back(delegate);
    table.append(given);
    program->setAttr(attr::kDelegates, builder.getArrayAttr(table));
    if (failed(verifyDelegates(program, builder.getArrayAttr(table))))
      return llvm::createStringError("each --delegate needs a name of its own");
  }
  return llvm::formatv("{0}", builder.getArrayAttr(given)).str();
}

//===- Source.cpp - Opens the IR that a tool is given ---------------------===//

#include "graft/Pipelines/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

using namespace llvm;

/// Finds what MLIR's parser would not survive, or would not explain.
static Error checkText(StringRef path, StringRef text) {
  constexpr size_t kMaxDepth = 512;
  auto refuse = [&](size_t at, const Twine &problem) {
    return createStringError(path + ":" +
                             Twine(text.take_front(at).count('\n') + 1) + ": " +
                             problem);
  };
  const UTF8 *start = text.bytes_begin();
  bool isUtf8 = isLegalUTF8String(&start, text.bytes_end()) &&
                !text.take_front(2).contains('\0');
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n'; ++at)
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (!isUtf8 && (!c || !isASCII(c))) {
      // Strings and comments, which were skipped above, may hold any bytes.
      return refuse(at, "the file is not UTF-8 text; save it as UTF-8");
    } else if (text.substr(at).starts_with("->")) {
      ++at;
    } else if (StringRef(")]}>").contains(c)) {
      depth -= depth > 0;
    } else if (StringRef("([{<").contains(c) && ++depth > kMaxDepth) {
      return refuse(at, "brackets nest deeper than the limit of " +
                            Twine(kMaxDepth));
    }
  }
  return Error::success();
}

Expected<std::unique_ptr<MemoryBuffer>> graft::openSource(StringRef path) {
  std::string problem, converted;
  std::unique_ptr<MemoryBuffer> file = mlir::openInputFile(path, &problem);
  if (!file)
    return createStringError(problem);
  if (mlir::isBytecode(*file))
    return file;
  StringRef text = file->getBuffer();
  ArrayRef<char> bytes(text.data(), text.size());
  // PowerShell's redirection writes UTF-16.
  if (hasUTF16ByteOrderMark(bytes) &&
      convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  text.consume_front("\xef\xbb\xbf");
  if (Error error = checkText(file->getBufferIdentifier(), text))
    return error;
  if (text.data() == file->getBufferStart())
    return file;
  return MemoryBuffer::getMemBufferCopy(text, file->getBufferIdentifier());
}

//===- Npy.cpp - NumPy's files of one array -------------------------------===//

#include "Npy.h"
#include "../Error.h"
#include "../Types.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>
#include <optional>

using namespace graft::runtime;
using std::string_view;

static constexpr string_view kMagic = "\x93NUMPY";
static constexpr size_t kMaxHeaderBytes = 1 << 16;
/// In the order of `GraftDType`.
static constexpr string_view kTypes[] = {"b1", "i1", "i2", "i4", "i8",
                                         "u1", "u2", "u4", "u8", "f2",
                                         "",   "f4", "f8", "c8", "c16"};

namespace {
/// Reads the Python dict that heads the file.
class Header {
public:
  explicit Header(string_view text) : rest(text) {
    expect("{");
    while (!consume("}")) {
      string_view key = readString();
      expect(":");
      if (key == "descr")
        type = readString();
      else if (key == "fortran_order")
        isFortran = consume("True") || (expect("False"), false);
      else if (key == "shape")
        sizes = readSizes();
      else
        fail(GRAFT_ERROR_FILE, "its header has the unknown key '", key, "'");
      consume(",");
    }
    if (type.empty() || !sizes)
      fail(GRAFT_ERROR_FILE, "its header lacks the type or the shape");
  }

  string_view type;
  bool isFortran = false;
  std::optional<std::vector<int64_t>> sizes;

private:
  bool consume(string_view token) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \n"), rest.size()));
    bool found = rest.substr(0, token.size()) == token;
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void expect(string_view token) {
    if (!consume(token))
      fail(GRAFT_ERROR_FILE, "its header is malformed: expected ", token);
  }

  string_view readString() {
    if (consume("["))
      fail(GRAFT_ERROR_FILE, "it holds records, not numbers");
    string_view quote = consume("\"") ? "\"" : (expect("'"), "'");
    string_view text = rest.substr(0, rest.find(quote));
    rest.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  std::vector<int64_t> readSizes() {
    std::vector<int64_t> list;
    expect("(");
    while (!consume(")")) {
      auto [end, error] = std::from_chars(
          rest.data(), rest.data() + rest.size(), list.emplace_back());
      if (error != std::errc())
        fail(GRAFT_ERROR_FILE, "its header is malformed: expected a size");
      rest.remove_prefix(end - rest.data());
      consume(",");
    }
    return list;
  }

  string_view rest;
};
} // namespace

static string_view take(string_view &bytes, size_t count, const char *what) {
  if (bytes.size() < count)
    fail(GRAFT_ERROR_FILE, "it is truncated: its ", what, " has ", bytes.size(),
         " of ", count, " bytes");
  string_view part = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return part;
}

static Array swapBytes(const Array &array) {
  Array copy = array.copyAs(array.dtype);
  size_t word =
      getElementBytes(array.dtype) / (array.dtype >= GRAFT_COMPLEX64 ? 2 : 1);
  char *data = const_cast<char *>(copy.data);
  for (size_t first = 0, end = copy.getBytes(); first < end; first += word)
    std::reverse(data + first, data + first + word);
  return copy;
}

Array graft::runtime::parseNpy(string_view bytes) {
  if (bytes.substr(0, kMagic.size()) != kMagic)
    fail(GRAFT_ERROR_FILE,
         bytes.empty() ? "it is empty" : "it is not a .npy file");
  int version = static_cast<uint8_t>(take(bytes, 8, "start")[kMagic.size()]);
  if (version < 1 || version > 3)
    fail(GRAFT_ERROR_FILE, "it has .npy version ", version, ", not 1, 2 or 3");
  uint32_t length = 0;
  string_view field = take(bytes, version == 1 ? 2 : 4, "header's length");
  std::memcpy(&length, field.data(), field.size());
  if (length > kMaxHeaderBytes)
    fail(GRAFT_ERROR_FILE, "its header has ", length,
         " bytes, but the limit is ", kMaxHeaderBytes);
  Header header(take(bytes, length, "header"));

  const string_view *type =
      std::find(std::begin(kTypes), std::end(kTypes), header.type.substr(1));
  if (type == std::end(kTypes) || type->empty())
    fail(GRAFT_ERROR_FILE, "its type '", header.type, "' is not supported");
  std::vector<int64_t> order(header.isFortran ? header.sizes->size() : 0);
  std::iota(order.rbegin(), order.rend(), 0);
  Array array = Array::describe(static_cast<int32_t>(type - kTypes),
                                *header.sizes, order);
  array.data = take(bytes, array.getBytes(), "data").data();
  if (!bytes.empty())
    fail(GRAFT_ERROR_FILE, "it has ", bytes.size(), " bytes after its data");
  return header.type.front() == '>' ? swapBytes(array) : array;
}

std::string graft::runtime::formatNpy(const Array &array) {
  constexpr size_t kAlignment = 64, kPrefix = 10;
  if (static_cast<size_t>(array.dtype) >= std::size(kTypes))
    fail(GRAFT_ERROR_FILE, "NumPy has no ", nameDType(array.dtype));
  Array dense =
      array.copyAs(array.dtype == GRAFT_BFLOAT16 ? GRAFT_FLOAT32 : array.dtype);
  std::string header = "{'descr': '<" + std::string(kTypes[dense.dtype]) +
                       "', 'fortran_order': False, 'shape': (";
  for (int64_t size : dense.sizes)
    header += std::to_string(size) + ", ";
  header += ")}";
  header.append(kAlignment - 1 - (kPrefix + header.size()) % kAlignment, ' ');
  header += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size()),
           static_cast<char>(header.size() >> 8)};
  return file.append(header).append(dense.data, dense.getBytes());
}

//===- GraftAttrs.cpp - Syntax and verifiers of attributes ----------------===//

#include "graft/Dialect/Graft/IR/Graft.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace graft;

//===----------------------------------------------------------------------===//
// Size expressions
//===----------------------------------------------------------------------===//

static FailureOr<IndexExpr> parseCall(AsmParser &parser, StringRef name,
                                      SMLoc location) {
  FailureOr<IndexExpr> lhs, rhs;
  if (parser.parseLParen() || failed(lhs = parseIndexExpr(parser)) ||
      parser.parseComma() || failed(rhs = parseIndexExpr(parser)) ||
      parser.parseRParen())
    return failure();
  if (name == "min" || name == "max")
    return name == "min" ? IndexExpr::min(*lhs, *rhs)
                         : IndexExpr::max(*lhs, *rhs);
  if (rhs->getConstant().value_or(1) <= 0)
    return parser.emitError(location, "a divisor must be positive");
  return name == "mod" ? lhs->mod(*rhs) : lhs->floorDiv(*rhs);
}

static FailureOr<IndexExpr> parseFactor(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalLParen())) {
    FailureOr<IndexExpr> inner = parseIndexExpr(parser);
    if (failed(inner) || parser.parseRParen())
      return failure();
    return inner;
  }
  int64_t constant = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(constant);
      parsed.has_value())
    return failed(*parsed) ? FailureOr<IndexExpr>() : IndexExpr(constant);
  StringRef name;
  if (succeeded(parser.parseOptionalKeyword(&name))) {
    if (llvm::is_contained({"floordiv", "mod", "min", "max"}, name))
      return parseCall(parser, name, location);
    unsigned id = 0;
    if (name.consume_front("s") && !name.getAsInteger(10, id))
      return IndexExpr::symbol(id);
  }
  return parser.emitError(location, "expected an integer, a symbol such as "
                                    "'s0', or floordiv, mod, min or max");
}

/// Multiplying sums out could otherwise take exponential time.
static LogicalResult checkTerms(AsmParser &parser, size_t count) {
  constexpr size_t kMaxTerms = 1024;
  if (count <= kMaxTerms)
    return success();
  return parser.emitError(parser.getCurrentLocation())
         << "a size has more terms than the limit of " << kMaxTerms;
}

static FailureOr<IndexExpr> parseProduct(AsmParser &parser) {
  IndexExpr product = 1;
  do {
    while (succeeded(parser.parseOptionalMinus()))
      product = product * -1;
    FailureOr<IndexExpr> factor = parseFactor(parser);
    if (failed(factor) ||
        failed(checkTerms(parser, product.getTerms().size() *
                                      factor->getTerms().size())))
      return failure();
    product = product * *factor;
  } while (succeeded(parser.parseOptionalStar()));
  return product;
}

FailureOr<IndexExpr> graft::parseIndexExpr(AsmParser &parser) {
  IndexExpr sum;
  for (int sign = 1;;) {
    FailureOr<IndexExpr> product = parseProduct(parser);
    if (failed(product))
      return failure();
    sum = sum + *product * sign;
    if (failed(checkTerms(parser, sum.getTerms().size())))
      return failure();
    if (succeeded(parser.parseOptionalPlus()))
      sign = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      sign = -1;
    else
      return sum;
  }
}

void graft::printIndexExpr(AsmPrinter &printer, const IndexExpr &expr) {
  printer << expr.str();
}

//===----------------------------------------------------------------------===//
// Paths and lists
//===----------------------------------------------------------------------===//

FailureOr<Path> graft::parsePath(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  std::string text;
  if (parser.parseString(&text))
    return failure();
  llvm::Expected<Path> path = Path::parse(text);
  if (!path)
    return parser.emitError(location, "invalid path: ")
           << llvm::toString(path.takeError());
  return *path;
}

void graft::printPath(AsmPrinter &printer, const Path &path) {
  printer.printString(path.str());
}

static ParseResult parsePaths(AsmParser &parser,
                              SmallVectorImpl<PathAttr> &paths) {
  do {
    FailureOr<Path> path = parsePath(parser);
    if (failed(path))
      return failure();
    paths.push_back(PathAttr::get(parser.getContext(), *path));
  } while (succeeded(parser.parseOptionalEqual()));
  return success();
}

static void printPaths(AsmPrinter &printer, ArrayRef<PathAttr> paths) {
  llvm::interleave(
      paths, printer,
      [&](PathAttr path) { printPath(printer, path.getValue()); }, " = ");
}

static ParseResult parseFlag(AsmParser &parser, bool &flag, StringRef keyword) {
  flag = succeeded(parser.parseOptionalComma());
  return flag ? parser.parseKeyword(keyword) : success();
}

static void printFlag(AsmPrinter &printer, bool flag, StringRef keyword) {
  if (flag)
    printer << ", " << keyword;
}

template <typename Element>
static ParseResult parseList(AsmParser &parser,
                             SmallVectorImpl<Element> &elements) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseCustomAttributeWithFallback(elements.emplace_back());
  });
}

template <typename Element>
static void printList(AsmPrinter &printer, ArrayRef<Element> elements) {
  printer << '[';
  llvm::interleaveComma(elements, printer, [&](Element element) {
    printer.printStrippedAttrOrType(element);
  });
  printer << ']';
}

#define GET_ATTRDEF_CLASSES
#include "graft/Dialect/Graft/IR/GraftAttrs.cpp.inc"

void GraftDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "graft/Dialect/Graft/IR/GraftAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Attributes with syntax or constraints of their own
//===----------------------------------------------------------------------===//

Attribute ModuleAttr::parse(AsmParser &parser, Type) {
  FailureOr<Path> path;
  std::string className;
  if (parser.parseLess() || failed(path = parsePath(parser)) ||
      parser.parseComma() || parser.parseString(&className))
    return {};
  unsigned call = 0;
  ModuleAttr parent;
  while (succeeded(parser.parseOptionalComma())) {
    bool isCall = succeeded(parser.parseOptionalKeyword("call"));
    if ((!isCall && parser.parseKeyword("parent", " or 'call'")) ||
        parser.parseEqual() ||
        (isCall ? parser.parseInteger(call) : parser.parseAttribute(parent)))
      return {};
  }
  if (parser.parseGreater())
    return {};
  MLIRContext *context = parser.getContext();
  return get(context, PathAttr::get(context, *path), className, call, parent);
}

void ModuleAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printPath(printer, getPath().getValue());
  printer << ", ";
  printer.printString(getClassName());
  if (getCall())
    printer << ", call = " << getCall();
  if (getParent())
    printer << ", parent = " << Attribute(getParent());
  printer << '>';
}

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  Shape values;
  auto parseValue = [&]() -> ParseResult {
    FailureOr<IndexExpr> value = parseIndexExpr(parser);
    if (succeeded(value))
      values.push_back(*value);
    return success(succeeded(value));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseValue))
    return {};
  return get(parser.getContext(), values);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValues(), printer, [&](const IndexExpr &value) {
    printIndexExpr(printer, value);
  });
  printer << '>';
}

LogicalResult
SizesAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                          function_ref<InFlightDiagnostic()> emitError) const {
  size_t dynamic = llvm::count_if(shape, ShapedType::isDynamic);
  if (!dynamic || dynamic != getValues().size())
    return emitError() << "#graft.sizes lists " << getValues().size()
                       << " sizes for a tensor with " << dynamic << " '?'";
  for (const IndexExpr &value : getValues())
    if (value.getConstant())
      return emitError() << "the size " << value.str()
                         << " is constant, so belongs in the shape";
  return success();
}

LogicalResult SymbolAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 int64_t min, int64_t max, int64_t) {
  if (min > max)
    return emitError() << "the range from " << min << " to " << max
                       << " is empty";
  return success();
}

LogicalResult DelegateAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   StringRef name, StringAttr,
                                   ArrayAttr modules, unsigned, bool,
                                   DenseI64ArrayAttr) {
  if (name.empty() || name == "graft")
    return emitError() << "a delegate needs a name of its own";
  if (modules && !llvm::all_of(modules, llvm::IsaPred<StringAttr>))
    return emitError() << "a delegate's modules must be selectors, as strings";
  return success();
}

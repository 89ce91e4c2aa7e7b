"""Every use of PyTorch's private API, so that a new version needs a look at this file alone."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import operator
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from types import CodeType
from typing import Any, TypeGuard
from unittest import mock

import sympy
import torch
import torch.fx.experimental._config
from torch import fx, nn
from torch._dispatch.python import enable_python_dispatcher
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import (
    ConstraintViolationError,
    GuardOnDataDependentSymNode,
    ShapeEnv,
    free_unbacked_symbols,
    statically_known_true,
)
from torch.utils import _pytree as pytree

from graft._support import _stack

Range = tuple[int | None, int | None]
Structure = pytree.TreeSpec
NeedsData = GuardOnDataDependentSymNode
# What the functions in a size raise for a value that no size could have.
UNDEFINED = (AssertionError, ZeroDivisionError)

_TORCH_FOLDER = torch.__file__.removesuffix("__init__.py")

# Containers.

flatten = pytree.tree_flatten
flatten_with_path = pytree.tree_flatten_with_path
dump_structure = pytree.treespec_dumps
load_structure = pytree.treespec_loads


def register_dataclasses(tree: Any) -> None:
    """Make PyTorch look inside the dataclasses in a tree, as it does inside lists and dicts."""
    for leaf in pytree.tree_leaves(tree):
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type | nn.Module):
            kind = type(leaf)
            if kind not in pytree.SUPPORTED_NODES:
                name = f"{kind.__module__}.{kind.__qualname__}"
                torch.export.register_dataclass(kind, serialized_type_name=name)
            register_dataclasses(leaf)


# Symbolic sizes.


def get_expr(size: int | torch.SymInt) -> sympy.Expr:
    """Return a size as an expression."""
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def get_condition(truth: bool | torch.SymBool) -> sympy.Basic:
    """Return a truth value as an expression."""
    return truth.node.expr if isinstance(truth, torch.SymBool) else sympy.S(truth)


def get_data_symbol(value: Any) -> sympy.Symbol | None:
    """Return a symbol of a number or a truth value that depends on data, if it does."""
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
    return next(iter(free_unbacked_symbols(value.node.expr)), None) if is_symbolic else None


def depends_on_data(expr: sympy.Basic) -> bool:
    """Tell whether an expression has a symbol that no input's size gives a value."""
    return bool(free_unbacked_symbols(expr))


def get_type(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Return the element type and the sizes, in a form that is compared without adding a guard."""
    return tensor.dtype, *(str(get_expr(size)) for size in tensor.shape)


def to_range(bounds: Any) -> Range:
    """Return the ends of a ValueRanges, with None for an open one."""
    low, high = (
        int(end) if isinstance(end, sympy.Integer) and abs(end) < 2**63 else None
        for end in (bounds.lower, bounds.upper)
    )
    return low, high


def get_range(like: torch.SymInt, expr: sympy.Expr) -> Range:
    """Return what the trace that `like` belongs to knows of an expression."""
    return to_range(like.node.shape_env.bound_sympy(expr))


def get_hint(like: torch.SymInt, expr: sympy.Expr) -> int | None:
    """Return the value that an expression had in the example, if it does not depend on data."""
    value = expr.xreplace(like.node.shape_env.backed_var_to_val)
    return int(value) if value.is_number else None


def get_size_guards(examples: Sequence[Any]) -> list[tuple[sympy.Basic, str]]:
    """Return what tracing assumed of the inputs' sizes, each with the line that made it."""
    sizes = [size for each in examples for size in getattr(each, "shape", [each])]
    like = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
    if like is None:
        return []
    environment = like.node.shape_env
    guards = [(environment.simplify(guard.expr), guard.sloc) for guard in environment.guards]
    return [
        (condition, _describe_source_line(where))
        for condition, where in guards
        if condition is not sympy.true
    ]


def _describe_source_line(where: Any) -> str:
    frame = where.framework_loc
    if isinstance(frame, str | None):
        return str(where.maybe_user_loc or frame or "")
    return f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"


def is_row_major(tensor: torch.Tensor) -> bool:
    """Tell whether the strides are exactly those of a new tensor, without adding a guard."""
    expected: Any = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride()), strict=True):
        # A size that may be zero enters a stride as max(1, size).
        plain = get_expr(stride).replace(
            lambda part: type(part).__name__ == "Max" and len(part.args) == 2 and 1 in part.args,
            lambda part: part.args[0] * part.args[1],
        )
        if sympy.expand(plain - get_expr(expected)) != 0 and not statically_known_true(
            stride == expected
        ):
            return False
        expected = expected * size
    return True


def is_dense(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor surely fills its memory, in any order of dimensions."""
    return is_row_major(tensor) or bool(is_non_overlapping_and_dense_or_false(tensor))


# Operators.


def get_schema(target: Any) -> Any:
    """Return the schema of an operator's overload, or None for any other callable."""
    return target._schema if isinstance(target, torch._ops.OpOverload) else None


def has_plain_default(argument: Any) -> bool:
    """Tell whether an argument's default can be passed back; that of an enumeration cannot."""
    return argument.default_value is not None and not re.search(
        "ScalarType|Layout|MemoryFormat", str(argument.real_type)
    )


def has_effect(node: fx.Node) -> bool:
    """Tell whether a node must run, and in its turn, even if its results are not used."""
    if node.target in (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop):
        owner: Any = node.graph.owning_module
        parts = [getattr(owner, str(x.target)) for x in node.all_input_nodes if x.op == "get_attr"]
        parts = [part for part in parts if isinstance(part, fx.GraphModule)]
        calls = (x for part in parts for x in part.graph.nodes if x.op == "call_function")
        return any(map(has_effect, calls))
    if is_higher_order(node.target):
        return True
    # An operator with no result is there for its effect, such as raising an error.
    if (schema := get_schema(node.target)) and not schema.returns:
        return True
    return node.is_impure() or is_random(node.target) or is_collective(node.target)


def is_higher_order(target: Any) -> bool:
    """Tell whether an operator takes functions. Its results share no memory with anything."""
    return isinstance(target, torch._ops.HigherOrderOperator)


def is_collective(target: Any) -> bool:
    """Tell whether an operator is one that all ranks must reach in the same order."""
    return getattr(target, "namespace", "") in (
        "_c10d_functional",
        "_c10d_functional_autograd",
        "_dtensor",
    )


def wait_for(results: Any) -> None:
    """Wait until a collective has written its results."""
    for tensor in filter(torch.is_tensor, flatten(results)[0]):
        torch.ops._c10d_functional.wait_tensor(tensor)


def find_operator(name: str) -> Callable[..., Any]:
    """Return the overload with a name such as `aten.add.Tensor`."""
    namespace, packet, overload = name.split(".")
    found: Callable[..., Any] = getattr(getattr(getattr(torch.ops, namespace), packet), overload)
    return found


# Beyond core ATen's own. Not every one that PyTorch has will do: many give operators that only
# its tracing knows, draw other random numbers, or skip eager's checks.
_FURTHER_DECOMPOSITIONS = (
    "_addmm_activation _batch_norm_with_update_functional _native_batch_norm_legit "
    "_native_batch_norm_legit_functional addmv batch_norm_backward dist grid_sampler_2d ldexp "
    "linalg_vector_norm narrow_copy native_batch_norm tril_indices triu_indices unbind_copy "
    "upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d "
    "upsample_nearest2d upsample_nearest3d upsample_trilinear3d _upsample_nearest_exact1d "
    "_upsample_nearest_exact2d _upsample_nearest_exact3d"
)


def get_decompositions(kept: frozenset[str], *, for_export: bool) -> Any:
    """Return the table that takes a graph to core ATen, but for the operators in `kept`."""
    from torch import _decomp

    table = (
        torch.export.default_decompositions() if for_export else _decomp.core_aten_decompositions()
    )
    packets = [getattr(torch.ops.aten, name) for name in _FURTHER_DECOMPOSITIONS.split()]
    table.update(_decomp.get_decompositions(packets))  # type: ignore[no-untyped-call]
    for name in kept:
        with contextlib.suppress(AttributeError):
            if find_operator(name) in table:
                del table[find_operator(name)]
    return table


@contextlib.contextmanager
def _tracing() -> Iterator[None]:
    """Trace alone, since PyTorch and Graft both set tracing up for the whole process.

    This keeps the operators that FX would drop for having no users. A random one advances the
    generator. In torch 2.11, linalg's checks count as pure.
    """
    from torch._dynamo.convert_frame import compile_lock
    from torch._inductor import config

    with compile_lock:
        impure = fx.node._side_effectful_functions | {torch.ops.aten._linalg_check_errors.default}
        with (
            config.patch(fallback_random=True),
            mock.patch.object(fx.node, "_side_effectful_functions", impure),
        ):
            yield


def _keep_model_frames(_tracer: Any, frames: traceback.StackSummary) -> traceback.StackSummary:
    first = next((at for at, frame in enumerate(frames) if frame.name == "forward"), len(frames))
    # `torch.cond` runs its arms as generated code.
    others = (*_stack.LIBRARIES, "<eval_with_key>")
    own = [
        frame
        for frame in frames[first + 1 :]
        if not frame.filename.startswith(others)
        and (frame.filename, frame.name) != ("<string>", "<lambda>")
    ]
    return traceback.StackSummary.from_list(frames[first : first + 1] + own)


def _format_target(base: str, target: str) -> str:
    """FX's own writes code that does not parse for a name that is a keyword or holds a quote."""
    for name in target.split("."):
        base = f"getattr({base}, {name!r})"
    return base


@contextlib.contextmanager
def _guarding_sizes() -> Iterator[None]:
    """Keep a trace that holds for only part of a declared range; its guards say for which.

    Each guard gets the model's line. Sizes of zero and one are not assumed away.
    """
    from torch.export import _trace, _unlift

    solve, find_frame = _trace.produce_guards_and_solve_constraints, ShapeEnv._get_user_frame  # type: ignore[attr-defined]

    def solve_leniently(**arguments: Any) -> None:
        with contextlib.suppress(ConstraintViolationError):
            solve(**arguments)

    def find_model_frame(environment: ShapeEnv) -> Any:
        return next(iter(_stack.get_model_frames()), None) or find_frame(environment)

    with (
        torch.fx.experimental._config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        mock.patch.object(_trace, "produce_guards_and_solve_constraints", solve_leniently),
        mock.patch.object(ShapeEnv, "_get_user_frame", find_model_frame),
        # Decomposing would trace that function, whose `max(1, size)` adds guards of its own.
        mock.patch.object(_unlift, "_ok_to_generate_guards_fn", lambda: False),
    ):
        yield


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """Set export up. Left alone, it records only the lines of functions named `forward`."""
    frames = mock.patch.object(fx.proxy.TracerBase, "_filter_traceback_frames", _keep_model_frames)
    names = mock.patch.object(fx.graph, "_format_target", _format_target)
    with _tracing(), _guarding_sizes(), frames, names, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*isinstance.treespec, LeafSpec", FutureWarning)
        yield


_model_context: ContextVar[object] = ContextVar("model_context", default=None)


@contextlib.contextmanager
def running_model() -> Iterator[None]:
    """Note the compile context of export itself, which later versions of PyTorch have."""
    token = _model_context.set(torch._guards.CompileContext.try_get())
    try:
        yield
    finally:
        _model_context.reset(token)


def is_traced_directly() -> bool:
    """Tell whether export is running the model's code, and not dynamo, as for `torch.cond`."""
    return (
        not torch.compiler.is_dynamo_compiling()
        and torch._guards.CompileContext.try_get() is _model_context.get()
    )


def get_calling_code() -> list[CodeType]:
    """Return the code of the innermost function outside Graft and PyTorch's function modes."""
    frame = inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith(_stack.LIBRARIES[1])
        or (
            frame.f_code.co_name in ("__torch_function__", "__bool__")
            and not _stack.is_users(frame)
        )
    ):
        frame = frame.f_back
    return [frame.f_code] if frame else []


@contextlib.contextmanager
def unwinding_modules() -> Iterator[None]:
    """Take the modules that an exception has left off export's stack, so that it can go on."""
    stack = torch.fx.experimental.proxy_tensor.get_proxy_mode().tracer.module_stack  # type: ignore[union-attr]
    depth = len(stack)
    try:
        yield
    finally:
        while len(stack) > depth:
            stack.popitem()


@contextlib.contextmanager
def deciding_on_data(decide: Callable[[torch.SymBool], bool]) -> Iterator[None]:
    """Have `decide` answer the model's own tests of `.item()` and of sizes that depend on data."""
    original = torch.SymBool.__bool__

    def to_bool(truth: torch.SymBool) -> bool:
        if (
            get_data_symbol(truth) is None
            or any(code.co_filename.startswith(_TORCH_FOLDER) for code in get_calling_code())
            or statically_known_true(truth)
            or statically_known_true(torch.sym_not(truth))  # type: ignore[no-untyped-call]
        ):
            return bool(original(truth))  # type: ignore[no-untyped-call]
        return decide(truth)

    with mock.patch.object(torch.SymBool, "__bool__", to_bool):
        yield


@contextlib.contextmanager
def noting_nonzero_sizes(note: Callable[[sympy.Symbol], None]) -> Iterator[None]:
    """Report each size that the model compares in a way that zero would change.

    The symbols of sizes are positive, so `x.numel() == 0` is false without leaving a guard.
    """

    def wrap(name: str, relation: type[sympy.Rel]) -> Any:
        original = getattr(torch.SymInt, name)

        def compare(size: torch.SymInt, other: Any) -> Any:
            is_own = not any(x.co_filename.startswith(_TORCH_FOLDER) for x in get_calling_code())
            if is_own and isinstance(other, int | torch.SymInt):
                sides = get_expr(size), get_expr(other)
                known = relation(*sides)
                for symbol in sides[0].free_symbols | sides[1].free_symbols:
                    at_zero = (side.subs(symbol, 0) for side in sides)
                    with contextlib.suppress(*UNDEFINED):
                        if known.is_Atom and symbol.is_positive and relation(*at_zero) != known:
                            note(symbol)
            return original(size, other)

        return compare

    names = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
    relations = (sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)
    with mock.patch.multiple(
        torch.SymInt, **dict(zip(names, map(wrap, names, relations), strict=True))
    ):
        yield


@contextlib.contextmanager
def propagating(like: torch.Tensor) -> Iterator[None]:
    """Run operators on the fake tensors of the trace that `like` belongs to."""
    mode = like.fake_mode  # type: ignore[attr-defined]
    dispatcher = enable_python_dispatcher()
    with mode, mode.shape_env.ignore_fresh_unbacked_symbols(), dispatcher, running_as_traced():
        yield


def decompose_with_ties(exported: ExportedProgram, table: Any) -> ExportedProgram:
    """Run decompositions, which fail if two inputs are one buffer and it is written.

    Every use moves to the buffer's first name. Its other names get copies for the time being.
    """
    nodes = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    first: dict[int, fx.Node] = {}
    tied: list[tuple[str, str, torch.Tensor]] = []
    for spec in exported.graph_signature.input_specs:
        if spec.kind.name not in ("BUFFER", "CONSTANT_TENSOR") or spec.target is None:
            continue
        home = "state_dict" if spec.target in exported.state_dict else "constants"
        tensor, node = getattr(exported, home)[spec.target], nodes[spec.arg.name]
        if first.setdefault(id(tensor), node) is not node:
            node.replace_all_uses_with(first[id(tensor)])
            node.meta["val"] = node.meta["val"].clone()
            tied.append((home, spec.target, tensor))
    if tied:
        exported.graph_module.recompile()

    def assign(program: ExportedProgram, make: Callable[[torch.Tensor], torch.Tensor]) -> None:
        for home, target, tensor in tied:
            getattr(program, home)[target] = make(tensor)

    assign(exported, torch.clone)
    try:
        decomposed: ExportedProgram = exported.run_decompositions(table)
    finally:
        assign(exported, lambda tensor: tensor)
    assign(decomposed, lambda tensor: tensor)
    return decomposed


def set_buffer(owner: nn.Module, name: str, tensor: torch.Tensor) -> None:
    """Bind a buffer without the hooks that export has on assignment."""
    owner._buffers[name] = tensor


def remove_effect_tokens(exported: ExportedProgram) -> ExportedProgram:
    """Unwrap the operators that have effects. Their order in the graph is all that Graft needs."""
    from torch.export._remove_effect_tokens_pass import _remove_effect_tokens

    return _remove_effect_tokens(exported)


def unwrap_effects(graph: fx.Graph) -> None:
    """Likewise in a graph of AOTAutograd's, whose caller passes None for each token."""
    wrapper = torch.ops.higher_order.with_effects
    for node in graph.find_nodes(op="call_function", target=wrapper):
        token, node.target, *args = node.args
        node.args, values = tuple(args), node.meta["val"][1:]
        has_one_result = len(values) == 1
        node.meta["val"], token.meta["val"] = values[0] if has_one_result else values, None
        for user in list(node.users):
            if user.args[1] and not has_one_result:
                user.args = node, user.args[1] - 1
                continue
            user.replace_all_uses_with(node if user.args[1] else token)
            graph.erase_node(user)


def inline_nested_regions(module: fx.GraphModule) -> None:
    """Put the body of each `nested_compile_region` in its place, where PyTorch has that pass."""
    with contextlib.suppress(ImportError):
        from torch._higher_order_ops.passes.inline_invoke_subgraph import inline_invoke_subgraph

        inline_invoke_subgraph(module)


def find_state_wrappers(graph: fx.Graph) -> tuple[list[fx.Node], list[fx.Node]]:
    """Return the calls that save the generator's state before an operator, and that restore it."""
    from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state

    return (
        graph.find_nodes(op="call_function", target=run_and_save_rng_state),
        graph.find_nodes(op="call_function", target=run_with_rng_state),
    )


# Memory.


def has_data(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor is neither on the meta device nor fake."""
    return not (tensor.is_meta or isinstance(tensor, FakeTensor))


def is_strided(value: Any) -> TypeGuard[torch.Tensor]:
    """Tell whether a value is a tensor that has a storage and strides."""
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor is of a subclass that keeps its elements elsewhere."""
    is_subclass = type(tensor) not in (torch.Tensor, nn.Parameter) and tensor.numel() > 0
    return is_subclass and tensor.data_ptr() == tensor.storage_offset() * tensor.itemsize


def get_fake_factory() -> Callable[[torch.Tensor, torch.device], torch.Tensor]:
    """Return a function that makes a fake tensor like another. All that it makes can meet."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)

    def make(like: torch.Tensor, device: torch.device) -> torch.Tensor:
        layout = like.shape, like.stride()
        with mode, torch.no_grad():
            return torch.empty_strided(*layout, dtype=like.dtype, device=device)

    return make


# A number that is equal for tensors, real or fake, which share their storage.
get_storage_id: Callable[[torch.Tensor], int] = torch._C._storage_address  # type: ignore[attr-defined]
# A number that most in-place writes raise. An inference tensor has none.
get_version: Callable[[torch.Tensor], int] = operator.attrgetter("_version")


def get_span(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """Return the elements from a tensor's first to its last."""
    if 0 in sizes:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def copy_with_strides(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return an aligned copy that has the same gaps and repeats."""
    span = get_span(tensor.shape, tensor.stride())
    memory = tensor.detach().as_strided((span,), (1,)).to(device, copy=True)
    return memory.as_strided(tensor.shape, tensor.stride())


def get_dim_order(tensor: torch.Tensor) -> list[int]:
    """Return the dimensions from outermost to innermost in the example, without adding a guard."""
    strides = [
        (get_hint(each, get_expr(each)) or 0) if isinstance(each, torch.SymInt) else each
        for each in tensor.stride()
    ]
    return sorted(range(tensor.ndim), key=lambda dim: -strides[dim])


def is_random(target: Any) -> bool:
    """Tell whether an operator may draw random numbers."""
    return torch.Tag.nondeterministic_seeded in getattr(target, "tags", ())


def wrap_memory(
    address: int | None,
    layout: tuple[list[int], list[int], torch.dtype],
    device: torch.device,
) -> torch.Tensor:
    """Return a tensor over memory that somebody else owns."""
    sizes, strides, dtype = layout
    span = get_span(sizes, strides)
    if not span or not address:
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
    storage = torch._C._construct_storage_from_data_pointer(address, device, span * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, sizes, strides)


def get_stream(device: torch.device) -> int:
    """Return the handle of PyTorch's current CUDA stream."""
    return int(torch._C._cuda_getCurrentRawStream(device.index))


@contextlib.contextmanager
def running_as_traced() -> Iterator[None]:
    """Run operators with no autograd and no autocast, which the trace has already applied."""
    with torch.no_grad(), torch._C._DisableAutocast():
        yield


_NO_RANGE = contextlib.nullcontext()


def naming_range(name: str) -> contextlib.AbstractContextManager[Any]:
    """Return a range for torch.profiler, which costs next to nothing while that is off."""
    is_on = torch.autograd.profiler._is_profiler_enabled
    return torch.profiler.record_function(name) if is_on else _NO_RANGE


# torch.compile.


@dataclasses.dataclass(frozen=True)
class Frame:
    """What dynamo knows of the frame that it compiles. It lasts only for the backend's call."""

    # The locals as "L" and the globals as "G".
    scopes: dict[str, dict[str, Any]]
    # For each placeholder, a Python expression over the scopes, and whether it is marked static.
    inputs: list[tuple[str, bool]]
    # For each name in an `nn_module_stack`, such an expression.
    modules: dict[str, str]


def _get_source_name(source: Any) -> str:
    return str(source.name() if callable(source.name) else source.name)


def inspect_frame(module: fx.GraphModule) -> Frame:
    """Return the sources of a graph that dynamo is handing over."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    inputs = []
    for node in module.graph.find_nodes(op="placeholder"):
        source = getattr(node.meta.get("grapharg"), "source", None)
        static = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
        inputs.append((_get_source_name(source) if source else node.name, bool(static)))
    try:
        output = InstructionTranslator.current_tx().output
    except AttributeError:
        return Frame({}, inputs, {})
    # A stack holds names that have lost their quotes, so find the sources that they came from.
    names = set()
    for guard in output.guards:
        source = guard.originating_source
        while source is not None:
            with contextlib.suppress(NotImplementedError):
                names.add(_get_source_name(source))
            source = getattr(source, "base", None)
    member = re.compile(r"\._(?:modules|parameters|buffers)\[(['\"])([^'\"\]]+)\1\]")
    modules = {member.sub(r".\2", name): name for name in sorted(names)}
    return Frame({"L": output.local_scope, "G": output.global_scope}, inputs, modules)


def get_real_input(placeholder: fx.Node) -> Any:
    """Return the value that dynamo saw for an input, while it is handing the graph over."""
    return getattr(placeholder.meta.get("grapharg"), "example", None)


def find_python_floats(module: fx.GraphModule) -> list[int]:
    """Return the positions of the inputs that dynamo has wrapped in tensors."""
    arguments = (node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder"))
    return [at for at, each in enumerate(arguments) if getattr(each, "pass_arg_as_tensor", False)]


def is_persistent(owner: nn.Module, name: str) -> bool:
    """Tell whether a buffer is in the state dict."""
    return name not in owner._non_persistent_buffers_set


def get_original_position(placeholder: fx.Node) -> int | None:
    """Return which of dynamo's inputs a placeholder of AOTAutograd's graph is, if just one."""
    described = placeholder.meta.get("desc")
    position: int | None = getattr(described, "idx", None)
    return position if type(described).__name__ == "PlainAOTInput" else None


def merges_inputs(graph: fx.Graph, count: int) -> bool:
    """Tell whether AOTAutograd has made one input of several of dynamo's, which overlap."""
    kept = set()
    for node in graph.find_nodes(op="placeholder"):
        described: Any = node.meta.get("desc")
        # A tensor subclass arrives as the tensors and sizes inside it.
        while type(described).__name__.startswith("Subclass"):
            described = described.base
        if type(described).__name__ == "PlainAOTInput":
            kept.add(described.idx)
    return not kept.issuperset(range(count))


def find_saved_results(graph: fx.Graph) -> list[int]:
    """Return the positions of the results that only the backward graph is given."""
    described = graph.output_node().meta.get("desc", ())
    return [at for at, each in enumerate(described) if "SavedForBackward" in type(each).__name__]


def writes_inputs_outside_graph() -> bool:
    """Tell, while AOTAutograd calls a compiler, whether it will itself copy results back."""
    context = torch._guards.TracingContext.try_get()
    metadata = context and context.fw_metadata
    return bool(metadata and metadata.mutated_inp_runtime_indices)


def run_aot_autograd(
    module: fx.GraphModule,
    examples: Sequence[Any],
    compile_forward: Callable[..., Any],
    compile_backward: Callable[..., Any],
    decompositions: Any,
) -> Callable[..., Any]:
    """Functionalize and differentiate a graph of dynamo's. The compilers give boxed functions."""
    from torch._dynamo.backends.common import aot_autograd

    def boxing(compiler: Callable[..., Any]) -> Callable[..., Any]:
        def compile_boxed(graph: fx.GraphModule, inputs: Any) -> Any:
            compiled = compiler(graph)
            compiled._boxed_call = True
            return compiled

        return compile_boxed

    backend = aot_autograd(
        fw_compiler=boxing(compile_forward),
        bw_compiler=boxing(compile_backward),
        decompositions=decompositions,
        keep_inference_input_mutations=True,
    )
    with _tracing():
        return backend(module, examples)


@contextlib.contextmanager
def outside_fake_mode() -> Iterator[None]:
    """Let real tensors be used while a trace is under way."""
    from torch.utils._python_dispatch import _disable_current_modes

    with _disable_current_modes():
        yield

"""Writes the page that lists operator support."""

import textwrap

import torch
from judging import COMPILED, FELL_BACK, UNTRACEABLE, WRONG

INTRODUCTION = """# Operator support

`./dev conformance --page docs/operators.md` writes this page. It calls each overload of core ATen
once, and each entry of PyTorch's `op_db` and `module_db` on up to {samples} of its {dtype} samples,
under `torch.compile` for `{target}` with torch {version}, and compares with eager. A module runs
forward, in evaluation mode, and through `graft.compile` if dynamo makes no single graph of it.

Gradients are those of a weighted sum of the results, on up to {training_samples} samples. A module
is then in training mode, and both graphs must compile. Each form of an optimizer in `optim_db`
takes three steps with up to {training_samples} of its settings, and its state is compared too.

| Verdict | Meaning |
|---|---|
| compiled | One graph with `fallback=False` gives eager's results on every sample |
| fell back | The results are right, but PyTorch computes some of them |
| untraceable | PyTorch's `aot_eager` or export fails on a sample too; Graft gets the rest |
| wrong | Any other difference, error or crash |

Integers, NaN and infinity must be equal. A float32 has a relative tolerance of 1e-4. Its absolute
tolerance is 1e-5 times the largest result, and is kept between 1e-5 and 1e-3. A gradient may
instead be that near to the one that eager gives in float64. For a layer norm of one element, Graft
gives the exact zero and eager in float32 does not.

Kernels draw other random numbers than eager. So an entry that draws counts as compiled if it gives
eager's shapes and types with `fallback=False`, and eager's values where PyTorch draws.
`test/python/test_random.py` tests the distributions.

With `--dtype bfloat16`, `float16` or `int64`, these differ from eager:

| Entry | Why |
|---|---|
| `topk`, `kthvalue` | Equal elements are common, and PyTorch does not say whose position it gives |
| `grid_sample` in a half type | Eager rounds the coordinates to that type, and Graft does not |
| `conv_transpose3d` in `float16` | Graft sums in `float32`, and is nearer the exact result |
| `soft_margin_loss` in `float16` | Its exponential overflows in eager, but not in `float32` |
"""
KINDS = (COMPILED, FELL_BACK, UNTRACEABLE, WRONG)


def write(groups, options):
    version = torch.__version__.partition("+")[0]
    lines = [INTRODUCTION.format(version=version, **vars(options))]
    lines += [f"| | entries | {' | '.join(KINDS)} |", "|---" * 6 + "|"]
    for title, group in groups.items():
        counts = (sum(each.kind == kind for each in group.values()) for kind in KINDS)
        lines.append(f"| {title} | {len(group)} | {' | '.join(map(str, counts))} |")
    for title, group in groups.items():
        for kind in KINDS:
            names = [name for name, verdict in group.items() if verdict.kind == kind]
            lines += [f"\n## {title}: {kind}\n"] if names else []
            if names and kind in (FELL_BACK, WRONG):
                lines += ["| Entry | Cause |", "|---|---|"]
                lines += [f"| `{name}` | `{group[name].detail}` |" for name in names]
            else:
                lines += textwrap.wrap(", ".join(f"`{name}`" for name in names), 105)
    return "\n".join(lines) + "\n"

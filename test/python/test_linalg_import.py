"""Linalg on tensors, as other tools write it, computes the same in Graft."""

import functools
import itertools
import math
import operator

import pytest
import torch
import torch.nn.functional as F
from agreement import on
from linalg_tools import compile_in_graft

import graft

PRELUDE = """
#same = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!x = tensor<4x6xf32>
!rows = tensor<4xf32>
"""


def reduction(body):
    return f"""(%x: !x, %start: !rows) -> !rows {{
      %0 = linalg.generic {{indexing_maps = [#same, #row],
                           iterator_types = ["parallel", "reduction"]}}
          ins(%x : !x) outs(%start : !rows) {{
      ^bb0(%a: f32, %sum: f32):
        %1 = {body} : f32
        linalg.yield %1 : f32
      }} -> !rows
      return %0 : !rows
    }}"""


def insert(x, part, rows, columns):
    x = x.clone()
    x[rows, columns] = part
    return x


# Each has a function without its name, the shapes of its arguments, and what it computes.
CASES = {
    "sum": (reduction("arith.addf %a, %sum"), [(4, 6), (4,)], lambda x, s: x.sum(1) + s),
    "product": (reduction("arith.mulf %sum, %a"), [(4, 6), (4,)], lambda x, s: x.prod(1) * s),
    "maximum of numbers": (
        reduction("math.log %a : f32\n%2 = arith.maxnumf %1, %sum").replace("yield %1", "yield %2"),
        [(4, 6), (4,)],
        lambda x, s: functools.reduce(torch.fmax, x.log().unbind(1), s),
    ),
    "dynamic matmul": (
        """(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
          %0 = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>)
                             outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
          return %0 : tensor<?x?xf32>
        }""",
        [(5, 7), (7, 3), (5, 3)],
        lambda a, b, c: a @ b + c,
    ),
    "contraction": (
        """(%a: tensor<2x3x4x5xf32>, %b: tensor<5x6x3x2xf32>, %c: tensor<6x3x4xf32>)
            -> tensor<6x3x4xf32> {
          %0 = linalg.contract indexing_maps = [affine_map<(k, b, m, l, n) -> (k, b, m, l)>,
                                                affine_map<(k, b, m, l, n) -> (l, n, b, k)>,
                                                affine_map<(k, b, m, l, n) -> (n, b, m)>]
              ins(%a, %b : tensor<2x3x4x5xf32>, tensor<5x6x3x2xf32>)
              outs(%c : tensor<6x3x4xf32>) -> tensor<6x3x4xf32>
          return %0 : tensor<6x3x4xf32>
        }""",
        [(2, 3, 4, 5), (5, 6, 3, 2), (6, 3, 4)],
        lambda a, b, c: torch.einsum("kbml,lnbk->nbm", a, b) + c,
    ),
    "channels last": (
        """(%x: tensor<1x9x9x2xf32>, %w: tensor<3x2x2x4xf32>, %c: tensor<1x3x7x4xf32>)
            -> tensor<1x3x7x4xf32> {
          %0 = linalg.conv_2d_nhwc_hwcf {strides = dense<[2, 1]> : tensor<2xi64>,
                                         dilations = dense<[1, 2]> : tensor<2xi64>}
              ins(%x, %w : tensor<1x9x9x2xf32>, tensor<3x2x2x4xf32>)
              outs(%c : tensor<1x3x7x4xf32>) -> tensor<1x3x7x4xf32>
          return %0 : tensor<1x3x7x4xf32>
        }""",
        [(1, 9, 9, 2), (3, 2, 2, 4), (1, 3, 7, 4)],
        lambda x, w, c: (
            F.conv2d(x.movedim(3, 1), w.permute(3, 2, 0, 1), None, (2, 1), 0, (1, 2))
            .movedim(1, 3)[:, :3]
            .add(c)
        ),
    ),
    "maps": (
        """(%x: !x) -> tensor<6x1x4xf32> {
          %e = tensor.empty() : tensor<6x1x4xf32>
          %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (2, (j - 4) mod 6)>, #same,
                                                affine_map<(i, j) -> (j, 0, i)>],
                               iterator_types = ["parallel", "parallel"]}
              ins(%x, %x : !x, !x) outs(%e : tensor<6x1x4xf32>) {
          ^bb0(%a: f32, %b: f32, %unused: f32):
            %1 = math.fma %a, %b, %b : f32
            %less = arith.cmpf ult, %1, %a : f32
            %2 = arith.select %less, %1, %b : f32
            linalg.yield %2 : f32
          } -> tensor<6x1x4xf32>
          return %0 : tensor<6x1x4xf32>
        }""",
        [(4, 6)],
        lambda x: (y := (a := x[2].roll(4)) * x + x).where(y < a, x).T[:, None],
    ),
    "slices": (
        """(%x: !x) -> (!x, !x) {
          %0 = tensor.extract_slice %x[1, 0] [2, 3] [1, 2] : !x to tensor<2x3xf32>
          %1 = tensor.insert_slice %0 into %x[2, 1] [2, 3] [1, 1] : tensor<2x3xf32> into !x
          %2 = tensor.insert_slice %0 into %x[0, 1] [2, 3] [3, 2] : tensor<2x3xf32> into !x
          return %1, %2 : !x, !x
        }""",
        [(4, 6)],
        lambda x: (
            insert(x, x[1:3, ::2], slice(2, 4), slice(1, 4)),
            insert(x, x[1:3, ::2], slice(0, 4, 3), slice(1, 6, 2)),
        ),
    ),
    "dynamic movement": (
        """(%x: tensor<?x6xf32>) -> tensor<?x4xf32> {
          %c0 = arith.constant 0 : index
          %c4 = arith.constant 4 : index
          %one = arith.constant 1.0 : f32
          %0 = tensor.pad %x low[0, 1] high[1, 1] {
          ^bb0(%i: index, %j: index):
            tensor.yield %one : f32
          } : tensor<?x6xf32> to tensor<?x8xf32>
          %1 = tensor.concat dim(0) %0, %0 : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x8xf32>
          %2 = tensor.collapse_shape %1 [[0, 1]] : tensor<?x8xf32> into tensor<?xf32>
          %count = tensor.dim %2, %c0 : tensor<?xf32>
          %rows = arith.divui %count, %c4 : index
          %3 = tensor.expand_shape %2 [[0, 1]] output_shape [%rows, 4]
              : tensor<?xf32> into tensor<?x4xf32>
          return %3 : tensor<?x4xf32>
        }""",
        [(3, 6)],
        lambda x: F.pad(x, (1, 1, 0, 1), value=1.0).repeat(2, 1).view(-1, 4),
    ),
    "reshapes to lists of sizes": (
        """(%x: tensor<?x6xf32>, %y: !x) -> (tensor<?x2xf32>, tensor<3x8xf32>) {
          %c0 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %rows = tensor.dim %x, %c0 : tensor<?x6xf32>
          %count = affine.apply affine_map<()[s0] -> (s0 * 3)>()[%rows]
          %sizes = tensor.from_elements %count, %c2 : tensor<2xindex>
          %fixed = arith.constant dense<[3, 8]> : tensor<2xi64>
          %0 = tensor.reshape %x(%sizes) : (tensor<?x6xf32>, tensor<2xindex>) -> tensor<?x2xf32>
          %1 = tensor.reshape %y(%fixed) : (!x, tensor<2xi64>) -> tensor<3x8xf32>
          return %0, %1 : tensor<?x2xf32>, tensor<3x8xf32>
        }""",
        [(5, 6), (4, 6)],
        lambda x, y: (x.view(15, 2), y.view(3, 8)),
    ),
    "literals": (
        """(%x: !rows) -> !rows {
          %scale = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : !rows
          %keeps = arith.constant dense<[true, false, false, true]> : tensor<4xi1>
          %other = arith.constant dense_resource<other> : !rows
          %0 = graft.binary mul %x, %scale : !rows
          %1 = arith.select %keeps, %0, %other : tensor<4xi1>, !rows
          return %1 : !rows
        }
        {-# dialect_resources: {builtin: {other: "0x04000000000000000000803F0000004000000000"}} #-}
        """,
        [(4,)],
        lambda x: torch.tensor([x[0], 1.0, 2.0, 4 * x[3]]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name, target, tmp_path):
    text, shapes, compute = CASES[name]
    args = [torch.randn(shape) for shape in shapes]
    program = compile_in_graft(f"{PRELUDE}func.func @forward{text}", tmp_path, target=target)
    torch.testing.assert_close(program(*on(target, args)), compute(*args), check_device=False)


@pytest.mark.parametrize(
    ("element", "extreme", "test", "beats"),
    [
        ("f32", "maximumf", "cmpf ogt", operator.gt),
        ("f32", "minimumf", "cmpf olt", operator.lt),
        ("i32", "maxsi", "cmpi sgt", operator.gt),
    ],
)
def test_the_position_of_an_extreme(element, extreme, test, beats, target, tmp_path):
    text = f"""{PRELUDE}!peaks = tensor<4x{element}>
    func.func @forward(%x: tensor<4x?x{element}>, %start: !peaks) -> tensor<4xi64> {{
      %none = arith.constant dense<-1> : tensor<4xi64>
      %0:2 = linalg.generic {{indexing_maps = [#same, #row, #row],
                             iterator_types = ["parallel", "reduction"]}}
          ins(%x : tensor<4x?x{element}>) outs(%start, %none : !peaks, tensor<4xi64>) {{
      ^bb0(%a: {element}, %peak: {element}, %at: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %1 = arith.{extreme} %a, %peak : {element}
        %beats = arith.{test}, %a, %peak : {element}
        %2 = arith.select %beats, %here, %at : i64
        linalg.yield %1, %2 : {element}, i64
      }} -> (!peaks, tensor<4xi64>)
      return %0#1 : tensor<4xi64>
    }}"""

    def find(row, peak):
        at = -1
        for here, each in enumerate(itertools.takewhile(lambda x: not math.isnan(x), row)):
            peak, at = (each, here) if beats(each, peak) else (peak, at)
        return at

    program = compile_in_graft(text, tmp_path, target=target)
    for length in 1, 3, 7, 40:
        x, start = torch.randint(-4, 5, (4, length)).int(), torch.tensor([-9, 0, 2, 9]).int()
        if element == "f32":
            x, start = x.float().where(torch.rand(4, length) > 0.1, torch.nan), start.float()
        expected = list(map(find, x.tolist(), start.tolist()))
        assert program(*on(target, [x, start])).tolist() == expected


def test_sizes_that_an_op_needs_equal_are_checked(tmp_path):
    program = compile_in_graft(f"func.func @forward{CASES['dynamic matmul'][0]}", tmp_path)
    with pytest.raises(graft.GraftError, match="arg1"):
        program(torch.ones(2, 3), torch.ones(4, 5), torch.ones(2, 5))

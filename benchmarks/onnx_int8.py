"""Quantizes an ONNX model for ONNX Runtime's dynamic int8, in each way that may be its fastest."""

import tempfile
from pathlib import Path
from unittest import mock

import onnx
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic
from onnxscript import ir
from onnxscript.rewriter import ort_fusions

_INTEGER_PRODUCTS = {"MatMulInteger", "ConvInteger"}


def _fold(source, target):
    """Only a product with a constant is quantized, so each weight's transpose must be folded."""
    quant_pre_process(source, target, skip_symbolic_shape=True)


def _fuse(source, target):
    """Use ONNX Runtime's own operators for the attention, norms and GELU of a transformer.

    The projections stay outside the attention, which cannot be quantized with a mask of floats.
    """
    with mock.patch.object(ort_fusions._core, "fuse_attention", return_value=0):
        model, _ = ort_fusions.optimize_for_ort(ir.load(source))
    ir.save(model, target)


def _quantize(source, prepare, target):
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        prepared, quantized = Path(folder, "prepared.onnx"), Path(folder, "quantized.onnx")
        prepare(source, prepared)
        model = onnx.load(prepared)
        # The quantizer transposes some weights, and then trips over their recorded shapes.
        del model.graph.value_info[:]
        # Signed weights with unsigned activations are what the processors' dot products take.
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(model, quantized, weight_type=QuantType.QInt8, extra_options=options)
        if _INTEGER_PRODUCTS.isdisjoint(x.op_type for x in onnx.load(quantized).graph.node):
            raise RuntimeError(f"ONNX Runtime quantized no product of {source.name}")
        quantized.replace(target)


def make_variants(path):
    """Return the quantized files, which are kept beside the exported one."""
    variants = {path.with_suffix(f".int8{x.__name__}.onnx"): x for x in (_fold, _fuse)}
    for target, prepare in variants.items():
        if not target.exists():
            _quantize(path, prepare, target)
    return list(variants)

"""Files that ONNX Runtime's own tools have quantized or optimized, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers as hf
from onnx import TensorProto, helper
from onnxruntime import quantization
from onnxruntime.transformers import optimizer
from torch import nn

from expressions import run_hexport, run_onnx
from onnx_graphs import assert_matches_runtime, graph, node, noise, port, runtime_outputs, save
from onnx_models import export
from references import relative_error

TARGETS = {"f32": ("--target", "cpu", "--precision", "f32"), "cpu": ("--target", "cpu"), "npu": ("--target", "iq-9075")}
MICROSOFT = {"domain": "com.microsoft"}


def operators_of(path):
    return {item.op_type for item in onnx.load(path).graph.node}


@pytest.fixture
def check_on(hexport, sdk, tmp_path):
    """Holds each target to its error, on the first sample, having calibrated on the others."""

    def check(model, samples, reference=run_onnx, **errors):
        (tmp_path / "data").mkdir(exist_ok=True)
        for index, sample in enumerate(samples[1:]):
            np.savez(tmp_path / f"data/{index}.npz", **sample)
        ((name, expected), *_) = reference(model, samples[0]).items()
        for target, error in errors.items():
            flags = *TARGETS[target], "--calibrate", tmp_path / "data", "-o", tmp_path / "m.hxp", "--json"
            report = hexport("compile", model, *flags).json
            assert report.get("npu", {"graph_count": 1})["graph_count"] == 1
            assert relative_error(run_hexport(hexport, tmp_path / "m.hxp", samples[0])[name], expected) < error, target

    return check


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.left = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1, groups=2)
        self.right, self.head = nn.Conv2d(8, 8, 1), nn.Linear(16, 12)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.stem(x).relu(), 2)
        left, right = nn.functional.leaky_relu(self.left(x), 0.2) + x, self.right(x)
        joined = nn.functional.avg_pool2d(torch.cat([left, right * right.sigmoid()], 1), 2)
        return self.head(nn.functional.adaptive_avg_pool2d(joined, 1).flatten(1))


PICTURES = [{"x": noise(1, 3, 16, 16, seed=seed) + noise(1, 3, 1, 1, seed=seed)} for seed in range(24)]


@pytest.fixture
def branches(tmp_path):
    torch.manual_seed(0)
    return export(Branches(), tmp_path / "float.onnx", PICTURES[0], "y")


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


@pytest.mark.parametrize("per_channel", [False, True])
def test_qoperator(check_on, branches, tmp_path, per_channel):
    options = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(branches, tmp_path / "q.onnx", Reader(PICTURES), per_channel=per_channel, **options)
    assert {"QLinearConv", "QLinearAdd", "QLinearConcat", "QGemm", "MaxPool"} <= operators_of(tmp_path / "q.onnx")
    check_on(tmp_path / "q.onnx", PICTURES, f32=0.02, cpu=0.03, npu=0.04)


def test_dynamically_quantized_convolutions(check_on, branches, tmp_path):
    quantization.quantize_dynamic(branches, tmp_path / "q.onnx", weight_type=quantization.QuantType.QUInt8)
    assert {"ConvInteger", "MatMulInteger"} <= operators_of(tmp_path / "q.onnx")
    check_on(tmp_path / "q.onnx", PICTURES, f32=1e-3, cpu=0.02, npu=0.02)


def optimized(path, level=onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return path.with_name("optimized.onnx")


def test_fused_convolutions(check_on, branches):
    model = optimized(branches)
    assert "FusedConv" in operators_of(model)
    check_on(model, PICTURES, f32=1e-5)


def sentence(seed):
    mask = (np.arange(12)[None] < 12 - seed % 7).astype(np.int64)
    ids = np.random.default_rng(seed).integers(1, 50, (1, 12)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


SENTENCES = [sentence(seed) for seed in range(3, 27)]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 96, "num_hidden_layers": 1}
        self.bert = hf.BertModel(
            hf.BertConfig(vocab_size=50, initializer_range=0.1, attn_implementation="eager", **sizes)
        )

    def forward(self, ids, mask, types):
        return self.bert(ids, mask, types).last_hidden_state[:, :5]


@pytest.fixture
def bert(tmp_path):
    torch.manual_seed(0)
    return export(Encoder(), tmp_path / "bert.onnx", SENTENCES[0], "y", opset_version=14)


@pytest.mark.parametrize("fused", [False, True])
def test_a_dynamically_quantized_encoder(check_on, bert, tmp_path, fused):
    quantization.quantize_dynamic(bert, tmp_path / "q.onnx", per_channel=True, reduce_range=True)
    model = optimized(tmp_path / "q.onnx") if fused else tmp_path / "q.onnx"
    assert ("DynamicQuantizeMatMul" if fused else "MatMulInteger") in operators_of(model)
    check_on(model, SENTENCES, f32=0.005, cpu=0.04, npu=0.04)


def test_an_encoder_after_the_optimizer_for_transformers(check_on, bert, tmp_path):
    optimizer.optimize_model(str(bert), "bert", 2, 64, opt_level=1).save_model_to_file(str(tmp_path / "o.onnx"))
    assert "SkipLayerNormalization" in operators_of(tmp_path / "o.onnx")
    check_on(tmp_path / "o.onnx", SENTENCES, f32=1e-4, npu=0.03)


def codes(*shape, high=256):
    return np.random.default_rng(shape).integers(0, high, shape, dtype=np.uint8)


def scales(*shape):
    return np.random.default_rng(shape).uniform(0.01, 0.04, shape).astype("f")


ROWS = [{"x": noise(1, 8, 80, seed=seed)} for seed in range(24)]


@pytest.mark.parametrize(("bits", "zero_points"), [(4, None), (4, codes(32 * 2)), (8, codes(32, 3))])
def test_matmul_n_bits(check_on, tmp_path, bits, zero_points):
    given = {} if zero_points is None else {"z": zero_points}
    product = node("MatMulNBits", " ".join(["x w s", *given]), K=80, N=32, bits=bits, block_size=32, **MICROSOFT)
    model = save(tmp_path, graph([product], {"x": [1, 8, 80]}, w=codes(32, 3, 4 * bits), s=scales(96), **given))
    check_on(model, ROWS, f32=1e-5, cpu=0.02, npu=0.02)


@pytest.mark.parametrize(("kind", "low"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
def test_weights_and_activations_of_four_bits(check_on, tmp_path, kind, low):
    def with_nibbles(body):
        for name, shape in ("w", (80, 33)), ("z", (3, 33)), ("half", ()):
            values = (codes(*shape, high=16).astype(int) + low).ravel().tolist()
            body.initializer.append(helper.make_tensor(name, kind, shape, values))
        return save(tmp_path, body)

    nodes = [node("DequantizeLinear", "w s z", "weights", axis=0, block_size=32), node("MatMul", "x weights")]
    check_on(
        with_nibbles(graph(nodes, {"x": [1, 8, 80]}, s=scales(3, 33))),
        ROWS,
        runtime_outputs,
        f32=1e-5,
        cpu=0.02,
        npu=0.02,
    )
    nodes = [node("QuantizeLinear", "x s half", "q"), node("DequantizeLinear", "q s half")]
    check_on(with_nibbles(graph(nodes, {"x": [1, 8, 80]}, s=0.1)), ROWS, runtime_outputs, f32=1e-6)


X, LENGTHS = noise(2, 5, 16), np.array([5, 3], np.int32)
MASK, IDS = (np.arange(5) < LENGTHS[:, None]).astype(np.int32), codes(2, 5, high=9).astype(np.int32)
PACKED, HEADS = [X, noise(16, 48) / 4, noise(48)], {"num_heads": 2}
ANGLES = noise(9, 4)
# An operator, its inputs, of which the first is given at run time, its attributes and how many outputs it has.
FUSED = [
    ("Attention", [*PACKED, LENGTHS], HEADS, 1),
    ("Attention", [*PACKED, np.array([5, 4, 1, 0], np.int32)], HEADS, 1),
    ("Attention", [*PACKED, MASK, None, noise(2, 2, 5, 5)], HEADS | {"scale": 0.2}, 1),
    ("Attention", [*PACKED, None, noise(2, 2, 2, 3, 8)], HEADS | {"unidirectional": 1}, 2),
    ("Attention", PACKED, HEADS | {"qkv_hidden_sizes": [12, 12, 24]}, 1),
    ("MultiHeadAttention", [X, noise(2, 5, 16, seed=1), noise(2, 5, 24), noise(56), MASK], HEADS, 1),
    ("MultiHeadAttention", [X, X, X, None, None, None, noise(2, 2, 3, 8), noise(2, 2, 3, 8, seed=1)], HEADS, 3),
    ("MultiHeadAttention", [X, noise(2, 2, 7, 8), noise(2, 2, 7, 8, seed=1)], HEADS, 1),
    (
        "QAttention",
        [codes(2, 5, 16), codes(16, 48), noise(48), 0.01, 0.002, MASK, np.uint8(120), np.uint8(130)],
        HEADS,
        1,
    ),
    ("EmbedLayerNormalization", [IDS, IDS % 2, noise(9, 8), noise(7, 8), noise(2, 8), noise(8), noise(8), MASK], {}, 3),
    ("RotaryEmbedding", [X, np.array([2]), np.cos(ANGLES), np.sin(ANGLES)], {}, 1),
    ("RotaryEmbedding", [X, IDS.astype(int), np.cos(ANGLES), np.sin(ANGLES)], {"interleaved": 1}, 1),
    ("FusedMatMul", [X, noise(2, 7, 5)], {"transA": 1, "transB": 1, "alpha": 0.5}, 1),
    ("FusedMatMul", [X, noise(5, 16, 3)], {"transBatchA": 1}, 1),
    ("FusedGemm", [X[0], noise(16, 4), noise(4)], {"activation": "LeakyRelu", "activation_alpha": 0.3}, 1),
    ("FusedConv", [X, noise(4, 5, 3), noise(4)], {"activation": "Clip", "activation_params": [-1.0, 2.0]}, 1),
    ("GatherBlockQuantized", [IDS, codes(9, 16), scales(9, 2)], {"block_size": 16}, 1),
]


@pytest.mark.parametrize(("operator", "operands", "attributes", "count"), FUSED, ids=[row[0] for row in FUSED])
def test_fused_operators(hexport, tmp_path, operator, operands, attributes, count):
    names = ["_" if operand is None else f"in{index}" for index, operand in enumerate(operands)]
    constants = {name: operand for name, operand in zip(names[1:], operands[1:], strict=True) if name != "_"}
    if operator == "GatherBlockQuantized":
        names[:2] = names[1::-1]
    outputs = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(count)]
    fused = node(operator, " ".join(names), " ".join(output.name for output in outputs), **attributes, **MICROSOFT)
    first = port("in0", operands[0].shape, helper.np_dtype_to_tensor_dtype(operands[0].dtype))
    model = save(tmp_path, graph([fused], {"in0": first}, outputs, **constants))
    assert_matches_runtime(hexport, model, tmp_path, {"in0": operands[0]}, tolerance=1e-4)

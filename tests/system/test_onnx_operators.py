"""Forms of operators that ONNX's conformance cases leave out, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from onnx_graphs import assert_matches_runtime, graph, node, noise, port, save


@pytest.fixture
def check_variants(hexport, tmp_path):
    """Runs all variants, each `(operator, constant inputs, attributes)`, side by side on one input."""

    def check(x, variants, opset=21, tolerance=1e-5):
        nodes, constants = [], {}
        for index, (operator, operands, attributes) in enumerate(variants):
            names = ["_" if operand is None else f"c{index}.{i}" for i, operand in enumerate(operands)]
            constants |= {name: operand for name, operand in zip(names, operands, strict=True) if name != "_"}
            nodes.append(node(operator, " ".join(["x", *names]), f"y{index}", **attributes))
        outputs = " ".join(item.output[0] for item in nodes)
        model = save(tmp_path, graph(nodes, {"x": x.shape}, outputs, **constants), opset)
        assert_matches_runtime(hexport, model, tmp_path, {"x": x}, tolerance=tolerance)

    return check


@pytest.mark.parametrize("spatial", [(7,), (5, 6), (5, 6, 5)])
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_convolutions(check_variants, operator, spatial):
    axes, variants = len(spatial), []
    for kernel, stride, dilation, padding, group in itertools.product((1, 2, 3), (1, 2, 3), (1, 2), (0, 2), (1, 2)):
        attributes = {
            "strides": [stride, 2, stride][-axes:],
            "dilations": [dilation] * axes,
            "pads": [padding] * axes + [padding // 2] * axes,
            "group": group,
        }
        channels = (6, 4 // group) if operator == "Conv" else (4, 6 // group)
        if operator == "ConvTranspose":
            attributes["output_padding"] = [stride - 1, 1, stride - 1][-axes:]
        variants.append((operator, [noise(*channels, *[kernel] * axes), noise(6)], attributes))
    check_variants(noise(2, 4, *spatial), variants)


def test_fourier_transforms(check_variants):
    lengths = [None, *map(np.array, (1, 7, 16, 49, 90))]
    options = [{}, {"inverse": 1}]
    check_variants(noise(2, 60, 2), [("DFT", [length], flags) for length in lengths for flags in options])
    frames = [("STFT", [np.array(step), np.hanning(size).astype("f")], {}) for step, size in ((160, 400), (7, 33))]
    check_variants(noise(2, 1000, 1), frames, tolerance=2e-4)  # ONNX Runtime's own error, at a length of 400.


def test_norms_of_groups(check_variants):
    gains = [noise(12), noise(12, seed=1)]
    variants = [("GroupNormalization", gains, {"num_groups": groups}) for groups in (1, 3, 12)]
    for shape in (2, 12, 5), (2, 12, 5, 7), (1, 12, 2, 3, 4):
        check_variants(noise(*shape) + 3, [*variants, ("InstanceNormalization", gains, {})])


def test_regions_of_interest(check_variants):
    regions = [noise(9, 4) * 6 + np.array([2, 2, 12, 12], "f"), np.arange(9) % 2]
    modes = itertools.product(("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel"))
    size = {"output_height": 3, "output_width": 2, "spatial_scale": 0.7}
    variants = [
        ("RoiAlign", regions, size | {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": origin})
        for mode, ratio, origin in modes
        if mode == "avg" or ratio > 0
    ]
    check_variants(noise(2, 3, 8, 9), variants, opset=16)


@pytest.mark.parametrize("spatial", [(9,), (7, 8), (5, 6, 7)])
def test_pools(check_variants, spatial):
    kinds = [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
    axes = len(spatial)
    variants = [
        (
            operator,
            [],
            {"kernel_shape": [kernel] * axes, "strides": [stride] * axes, "pads": [pad] * 2 * axes, "ceil_mode": ceil}
            | extra,
        )
        for (operator, extra), kernel, stride, pad, ceil in itertools.product(kinds, (2, 3), (1, 2, 3), (0, 1), (0, 1))
    ]
    check_variants(noise(2, 3, *spatial), variants)


@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resizes(check_variants, coordinates):
    modes = [{"mode": "linear"}, {"mode": "cubic"}]
    modes += [{"nearest_mode": rounding} for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")]
    variants = [
        ("Resize", [None, None, [1, 2, *size]], mode | {"coordinate_transformation_mode": coordinates})
        for mode, size in itertools.product(modes, [(16, 24), (4, 3), (8, 48), (32, 6)])
    ]
    check_variants(noise(1, 2, 8, 12), variants)


def test_pads_wider_than_a_border(check_variants):
    pads = [[0, 1, 2, 0, 2, 1], [0, 6, 0, 0, 7, 3], [0, -1, 2, 0, 1, -2]]
    check_variants(
        noise(2, 9, 8),
        [("Pad", [amounts], {"mode": mode}) for amounts in pads for mode in ("constant", "reflect", "edge")],
    )


def test_rearrangements_of_pixels(check_variants):
    variants = [("DepthToSpace", [], {"blocksize": 2, "mode": mode}) for mode in ("DCR", "CRD")]
    check_variants(noise(2, 8, 4, 6), [*variants, ("SpaceToDepth", [], {"blocksize": 2}), ("Tile", [[1, 5, 2, 6]], {})])


def test_softmax_takes_all_later_axes_in_opset_11(check_variants):
    check_variants(
        noise(2, 3, 4), [(name, [], {"axis": axis}) for name in ("Softmax", "LogSoftmax") for axis in range(3)], 11
    )


def test_einsum(check_variants):
    products = {
        "bij,bjk->bik": (2, 4, 5),
        "...j,kj": (5, 4),
        "bij,hwj->bhiw": (6, 5, 4),
        "bij,bk->ki": (2, 5),
        "b...,b...->b...": (2, 3, 4),
    }
    variants = [("Einsum", [noise(*shape)], {"equation": equation}) for equation, shape in products.items()]
    check_variants(noise(2, 3, 4), [*variants, ("Einsum", [], {"equation": "b i j -> j b"})])


@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_recurrent_layers(check_variants, direction):
    count = 2 if direction == "bidirectional" else 1
    kinds = [("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})]
    variants = [
        (
            operator,
            [
                noise(count, 5 * gates, 3),
                noise(count, 5 * gates, 5),
                noise(count, 10 * gates),
                None,
                noise(count, 2, 5),
            ],
            {"hidden_size": 5, "direction": direction} | extra,
        )
        for operator, gates, extra in kinds
    ]
    check_variants(noise(4, 2, 3), variants)


def test_onnx_runtimes_own_operators(check_variants):
    microsoft = {"domain": "com.microsoft"}
    check_variants(
        noise(1, 3, 8),
        [
            ("Gelu", [], microsoft),
            ("QuickGelu", [], microsoft | {"alpha": 1.702}),
            ("BiasGelu", [noise(8)], microsoft),
            ("FastGelu", [noise(8)], microsoft),
            ("SimplifiedLayerNormalization", [noise(8)], {}),
            (
                "SkipLayerNormalization",
                [noise(1, 3, 8, seed=1), *(noise(8, seed=seed) for seed in range(3))],
                microsoft,
            ),
            ("SkipSimplifiedLayerNormalization", [noise(1, 3, 8, seed=1), noise(8)], microsoft),
        ],
    )


def test_a_loop_of_known_length_is_unrolled(hexport, tmp_path):
    scalars = {"i": port("i", [], TensorProto.INT64), "more": port("more", [], TensorProto.BOOL)}
    step = [node("Less", "i last", "again"), node("Mul", "sum x", "next"), node("Neg", "next", "each")]
    body = graph(step, scalars | {"sum": [3]}, [port("again", [], TensorProto.BOOL), port("next"), port("each")])
    loop = node("Loop", "most yes x", "y all", body=body)
    model = save(tmp_path, graph([loop], {"x": [3]}, "y all", most=10, last=3, yes=True))
    assert_matches_runtime(hexport, model, tmp_path, {"x": noise(3)})


def test_qdq_gives_onnx_runtimes_values(hexport, tmp_path):
    nodes = [
        node("QuantizeLinear", "x scale zero", "codes"),
        node("DequantizeLinear", "codes scale zero", "rounded"),
        node("DequantizeLinear", "kernel.codes scales", "kernel", axis=0),
        node("DequantizeLinear", "bias.codes scales", "bias", axis=0),
        node("Conv", "rounded kernel bias", "features"),
        node("DequantizeLinear", "matrix.codes scales", "matrix", axis=1),
        node("MatMul", "features matrix"),
    ]
    constants = {
        "kernel.codes": (noise(4, 3, 2, 2) * 30).astype(np.int8),
        "bias.codes": (noise(4) * 30).astype(np.int32),
        "matrix.codes": (noise(5, 4) * 30).astype(np.int8),
    }
    body = graph(
        nodes, {"x": [1, 3, 6, 6]}, scale=0.03, zero=np.uint8(120), scales=[0.01, 0.02, 0.03, 0.04], **constants
    )
    assert_matches_runtime(hexport, save(tmp_path, body), tmp_path, {"x": noise(1, 3, 6, 6)})

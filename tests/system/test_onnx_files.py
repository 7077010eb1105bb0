"""ONNX files as people bring them: their structure, their options, and what is wrong with them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image

from onnx_graphs import assert_matches_runtime, compile_f32, graph, node, noise, our_outputs, port, save

X = {"x": noise(2, 3)}
IMAGE_MEAN, IMAGE_STD = [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]


@pytest.fixture
def refusal(hexport, tmp_path):
    def message(model, *flags, status=1):
        stderr = compile_f32(hexport, model, tmp_path, *flags, status=status).stderr
        assert not (tmp_path / "m.hxp").exists()
        return stderr

    return message


def product(**inputs):
    return graph([node("MatMul", "x w")], inputs or {"x": [2, 3]}, w=noise(3, 4))


def function(name, nodes, **options):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["x"], ["y"], nodes, opsets, **options)


def test_exporter_debris_is_folded(hexport, tmp_path):
    """DINOv3's RoPE from PyTorch's older exporter, on a grid of 3 by 5."""
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape one", "tokens"),
        node("Range", "zero tokens one", "positions"),
        node("Cast", "positions", "floats", to=TensorProto.FLOAT),
        node("Unsqueeze", "floats last", "column"),
        node("Mul", "column periods", "angles"),
        node("Equal", "tokens one", "is_single"),
        node(
            "If",
            "is_single",
            "chosen",
            then_branch=graph([node("Squeeze", "angles first", "squeezed")], outputs="squeezed"),
            else_branch=graph([node("Identity", "angles", "same")], outputs="same"),
        ),
        node("Tile", "chosen repeats", "tiled"),
        node("Cos", "tiled", "cos"),
        node("Sin", "tiled", "sin"),
        node("Mul", "x cos", "scaled"),
        node("Add", "scaled sin"),
    ]
    body = graph(
        nodes, {"x": [1, "tokens", 4]}, zero=0, one=1, first=[0], last=[-1], periods=[1.0, 0.1], repeats=[1, 2]
    )
    assert_matches_runtime(hexport, save(tmp_path, body), tmp_path, {"x": noise(1, 15, 4)}, "--shape", "tokens=15")


def test_outputs_are_chosen_by_name(hexport, tmp_path):
    """Among them one that is an input, one that is constant, and two that are one tensor."""
    nodes = [node("Sin", "x", "b"), node("Cos", "x", "a"), node("Identity", "a", "twin"), node("Neg", "c", "fixed")]
    model = save(tmp_path, graph(nodes, {"x": [2, 3]}, "a fixed b twin x", c=noise(2, 3, seed=1)))
    assert_matches_runtime(hexport, model, tmp_path, X)


def test_nodes_may_be_out_of_order(hexport, tmp_path):
    branch = graph([node("Exp", "a", "inner")], outputs="inner")
    nodes = [node("Add", "a b"), node("If", "yes", "b", then_branch=branch, else_branch=branch), node("Sin", "x", "a")]
    y = our_outputs(hexport, save(tmp_path, graph(nodes, {"x": [2, 3]}, yes=True)), tmp_path, X)["y"]
    np.testing.assert_allclose(y, np.sin(X["x"]) + np.exp(np.sin(X["x"])), atol=1e-5)


def test_functions_take_their_callers_attributes(hexport, tmp_path):
    leak = node("LeakyRelu", "x")
    leak.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leak.attribute[0].ref_attr_name = "slope"
    inner = function("Leak", [leak], attribute_protos=[helper.make_attribute("slope", 0.5)])
    outer = function("Twice", [node("Leak", "x", "a", domain="local", slope=0.1), node("Leak", "a", domain="local")])
    model = save(tmp_path, graph([node("Twice", "x", domain="local")], {"x": [2, 3]}), functions=[inner, outer])
    assert_matches_runtime(hexport, model, tmp_path, X)


def test_half_precision_computes_in_f32(hexport, tmp_path):
    weights = noise(3, 4).astype(np.float16)
    body = graph(
        [node("MatMul", "x w")], {"x": port("x", [2, 3], TensorProto.FLOAT16)}, [port("y", None, TensorProto.FLOAT16)]
    )
    body.initializer.append(helper.make_tensor("w", TensorProto.FLOAT16, [3, 4], weights.flatten(), raw=False))
    y = our_outputs(hexport, save(tmp_path, body), tmp_path, X)["y"]
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, X["x"] @ weights.astype(np.float32), atol=1e-6)


def test_one_message_names_every_free_dimension(refusal, tmp_path):
    inputs = {"x": ["batch", "seq"], "z": ["batch", "past", None]}
    message = refusal(save(tmp_path, graph([node("Relu", "x")], inputs)))
    assert "--shape past=N --shape seq=N --shape z=1xNxN" in message
    assert "batch" not in message


@pytest.mark.parametrize(("flag", "shape"), [("seq=5", (1, 5, 3)), ("x=2x4x3", (2, 4, 3))])
def test_shapes_are_pinned_by_symbol_or_by_input(hexport, tmp_path, flag, shape):
    model = save(tmp_path, product(x=["batch", "seq", 3]))
    assert_matches_runtime(hexport, model, tmp_path, {"x": noise(*shape)}, "--shape", flag)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--shape", "sqe=5"], "x [2, 3]"),
        (["--shape", "x=2x4"], "axis 1 cannot be 4"),
        (["--shape", "x=2x3", "--shape", "x=1x3"], "axis 0 cannot be 1"),
        (["--size", "32x32"], "an image input"),
        (["--mean", "0.5"], "a float image"),
        (["--layers", "1"], "is for checkpoints"),
    ],
)
def test_options_that_do_not_fit_are_usage_errors(refusal, tmp_path, flags, cause):
    assert cause in refusal(save(tmp_path, product()), *flags, status=2)


def test_checkpoints_refuse_options_for_onnx(refusal, tiny_checkpoint):
    assert "for ONNX models" in refusal(tiny_checkpoint, "--mean", "0.5", status=2)


@pytest.mark.parametrize("channel_last", [False, True])
@pytest.mark.parametrize("rule", ["stretch", "crop:30"])
def test_photos_arrive_in_the_models_layout(hexport, photos, tmp_path, channel_last, rule):
    model = save(tmp_path, graph([node("Neg", "x")], {"x": ["n", "h", "w", 3] if channel_last else ["n", 3, "h", "w"]}))
    mean, std = (",".join(map(str, values)) for values in (IMAGE_MEAN, IMAGE_STD))
    compile_f32(hexport, model, tmp_path, "--size", "24x20", "--mean", mean, "--std", std, "--resize", rule)
    hexport("run", tmp_path / "m.hxp", photos / "photo0.png", "-o", tmp_path)

    photo = Image.open(photos / "photo0.png")
    seen = (
        photo.resize((24, 20), Image.BILINEAR)
        if rule == "stretch"
        else photo.resize((40, 30), Image.BILINEAR).crop((8, 5, 32, 25))
    )
    one_level = 1.001 / 255 / min(IMAGE_STD)
    expected = -(np.asarray(seen)[None] / 255 - IMAGE_MEAN) / IMAGE_STD
    np.testing.assert_allclose(
        np.load(tmp_path / "photo0/y.npy"), expected if channel_last else expected.transpose(0, 3, 1, 2), atol=one_level
    )


def test_tokens_of_patches_get_a_picture(hexport, photos, tmp_path):
    nodes = [
        node("Conv", "x w", "patches", strides=[4, 4]),
        node("Reshape", "patches shape", "flat"),
        node("Transpose", "flat", "tokens", perm=[0, 2, 1]),
        node("Concat", "first tokens", axis=1),
    ]
    model = save(
        tmp_path, graph(nodes, {"x": [1, 3, 12, 20]}, w=noise(8, 3, 4, 4), shape=[1, 8, -1], first=noise(1, 1, 8))
    )
    compile_f32(hexport, model, tmp_path, "--resize", "stretch")
    hexport("run", tmp_path / "m.hxp", photos / "photo0.png", "-o", tmp_path, "--picture")
    assert (tmp_path / "photo0/features.png").exists()


def test_every_problem_is_listed_at_once(refusal, tmp_path):
    nodes = [
        node("Reshape", "x shape", "a", name="first"),
        node("Softmax", "a", "b", name="second", axis=7),
        *(node(name, "b", name.lower(), domain="acme") for name in ("Twist", "Shake")),
        node("Det", "twist"),
    ]
    inputs = {"x": [2, 3], "shape": port("shape", [2], TensorProto.INT64)}
    message = refusal(save(tmp_path, graph(nodes, inputs, value_info=[port("a", [3, 2])])))
    for part in ("Reshape 'first'", "only known at run time", "Softmax 'second'", "no axis 7", "Twist", "Shake", "Det"):
        assert part in message


def test_inspect_gives_symbols_and_operators(hexport, tmp_path):
    model = save(tmp_path, product(x=["batch", None, 3]))
    summary = hexport("inspect", model, "--json").json
    assert summary["inputs"] == [{"name": "x", "dtype": "f32", "shape": ["batch", None, 3]}]
    assert (summary["opset"], summary["operators"], summary["weight_bytes"]) == (21, {"MatMul": 1}, 48)
    assert "x f32[batch, ?, 3]" in hexport("inspect", model).stdout


def with_external_data(folder, location="weights.bin", offset=0):
    """The model names `location`, and its data is always in weights.bin."""
    folder.mkdir()
    body = product()
    weights = body.initializer[0]
    with open(folder / "weights.bin", "wb") as file:
        file.seek(offset)
        file.write(weights.raw_data)
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    weights.external_data.add(key="offset", value=str(offset))
    return save(folder, body)


@pytest.mark.parametrize("offset", [3, 5 << 30])
def test_external_data_at_any_offset(hexport, tmp_path, offset):
    y = our_outputs(hexport, with_external_data(tmp_path / "model", offset=offset), tmp_path, X)["y"]
    np.testing.assert_allclose(y, X["x"] @ noise(3, 4), atol=1e-6)


def test_external_data_in_the_hubs_cache(hexport, tmp_path):
    with_external_data(tmp_path / "blobs")
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    for name, blob in (("model.onnx", "5f3a"), ("weights.bin", "c01d")):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    np.testing.assert_allclose(
        our_outputs(hexport, snapshot / "model.onnx", tmp_path, X)["y"], X["x"] @ noise(3, 4), atol=1e-6
    )


@pytest.mark.parametrize("location", ["../other.bin", "{folder}/other.bin", "link.bin"])
def test_external_data_stays_in_the_models_folder(refusal, tmp_path, location):
    (tmp_path / "other.bin").write_bytes(bytes(48))
    model = with_external_data(tmp_path / "model", location.format(folder=tmp_path))
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "other.bin")
    assert "outside the model's folder" in refusal(model)


def test_external_data_that_is_short_or_missing(refusal, tmp_path):
    model = with_external_data(tmp_path / "model")
    (tmp_path / "model/weights.bin").write_bytes(bytes(47))
    assert "'weights.bin' is cut short" in refusal(model)
    (tmp_path / "model/weights.bin").unlink()
    assert "'weights.bin' is missing" in refusal(model)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: b"", "no graph"),
        (lambda data: b"<!DOCTYPE html><html></html>", "not an ONNX model"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_files_that_are_no_model(refusal, tmp_path, damage, cause):
    model = save(tmp_path, product())
    model.write_bytes(damage(model.read_bytes()))
    assert cause in refusal(model)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("Add", "x b", "y"), node("Relu", "y", "b")], "a cycle"),
        ([node("Relu", "x"), node("Sin", "x")], "defines 'y' twice"),
        ([node("Add", "x ghost")], "'ghost', which nothing defines"),
        ([node("ConstantOfShape", "large")], "limit of 2^26 elements"),
        ([node("Range", "zero far one")], "limit of 2^26 elements"),
        ([node("Expand", "x vast")], "limit of 2^32 elements"),
        ([node("ConstantOfShape", "square", "a"), node("MatMul", "a a")], "limit of 2^32 operations"),
    ],
)
def test_graphs_that_make_no_sense(refusal, tmp_path, nodes, cause):
    constants = {"large": [40000, 40000], "square": [2048, 2048], "vast": [1 << 20, 1 << 20, 2, 3], "far": 1 << 60}
    assert cause in refusal(save(tmp_path, graph(nodes, {"x": [2, 3]}, zero=0, one=1, **constants)))


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        (node("Einsum", "deep", equation="abcdefg.->abcde......"), "is not made of letters"),
        (
            node("Resize", "x region _ size", axes=[1], coordinate_transformation_mode="tf_crop_and_resize"),
            "its region is not finite",
        ),
    ],
)
def test_attributes_that_make_no_sense(refusal, tmp_path, operator, cause):
    body = graph([operator], {"x": [2, 3], "deep": [1] * 8}, region=[-3e38, 3e38], size=[2])
    assert cause in refusal(save(tmp_path, body))


def test_functions_that_never_end(refusal, tmp_path):
    def calls(name):
        return [node(name, "x", "a", domain="local"), node(name, "a", domain="local")]

    body = graph(calls("F0"), {"x": [2, 3]})
    assert "call themselves" in refusal(save(tmp_path, body, functions=[function("F0", calls("F0"))]))
    doubling = [function(f"F{level}", calls(f"F{level + 1}")) for level in range(40)]
    assert "exceed the limit" in refusal(
        save(tmp_path, body, functions=[*doubling, function("F40", [node("Relu", "x")])])
    )


def test_a_long_chain_in_reverse_order(hexport, tmp_path):
    length = 50_000
    nodes = [node("Identity", f"v{index}", f"v{index + 1}") for index in reversed(range(length))]
    model = save(tmp_path, graph([*nodes, node("Relu", "x", "v0")], {"x": [2, 3]}, f"v{length}"))
    np.testing.assert_array_equal(our_outputs(hexport, model, tmp_path, X)[f"v{length}"], np.maximum(X["x"], 0))

"""However PyTorch exports a model, it ends as the graph that its checkpoint gives."""

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

import references

OPSETS = {"dynamo": 20, "traced-14": 14, "traced-17": 17}


def export(model, inputs, path, exporter, names=("pixel_values",), outputs=("last_hidden_state", "pooler_output")):
    options = {"dynamo": exporter == "dynamo", "opset_version": OPSETS[exporter], "verbose": False}
    torch.onnx.export(model.eval(), inputs, path, input_names=list(names), output_names=list(outputs), **options)
    return path


@pytest.fixture
def run_and_count(run_f32, hexport, tmp_path):
    """A model's outputs for these inputs, and how often it runs each kind of step."""

    def run(model, inputs, *flags):
        np.savez(tmp_path / "sample.npz", **inputs)
        outputs = run_f32(model, tmp_path / "sample.npz", *flags)
        return outputs, hexport("inspect", tmp_path / "m.hxp", "--json").json["steps"]

    return run


@pytest.fixture
def assert_same_as_checkpoint(run_and_count):
    def check(exported, checkpoint, pixels, *flags):
        expected, expected_steps = run_and_count(checkpoint, {"pixel_values": pixels.numpy()}, *flags)
        actual, steps = run_and_count(exported, {"pixel_values": pixels.numpy()})
        assert steps == expected_steps
        for name in expected:
            assert references.relative_error(actual[name], expected[name]) < 1e-4, name

    return check


@pytest.mark.parametrize(("exporter", "attention"), [("dynamo", "sdpa"), ("traced-14", "sdpa"), ("traced-17", "eager")])
@pytest.mark.parametrize("kind", ["dinov2", "dinov3"])
def test_small_dinos(assert_same_as_checkpoint, tmp_path, kind, exporter, attention):
    checkpoint = references.save_tiny(kind, tmp_path / "checkpoint")
    model, pixels = references.load(checkpoint, attn_implementation=attention), torch.randn(1, 3, 24, 40)
    exported = export(model, (pixels,), tmp_path / "m.onnx", exporter)
    assert_same_as_checkpoint(exported, checkpoint, pixels, "--size", "40x24")


@pytest.mark.parametrize("kind", ["dinov2-swiglu", "dinov3-convnext", "resnet"])
def test_other_architectures(assert_same_as_checkpoint, tmp_path, kind):
    checkpoint, pixels = references.save_tiny(kind, tmp_path / "checkpoint"), torch.randn(1, 3, 64, 64)
    exported = export(references.load(checkpoint), (pixels,), tmp_path / "m.onnx", "traced-14")
    assert_same_as_checkpoint(exported, checkpoint, pixels, "--size", "64x64")


@pytest.mark.parametrize("exporter", [pytest.param("dynamo", marks=pytest.mark.long), "traced-17"])
def test_timm_dinov3_with_its_fused_qkv(assert_same_as_checkpoint, tmp_path, exporter):
    arguments = {"embed_dim": 48, "depth": 1, "patch_size": 8, "num_classes": 5}
    model = references.save_timm(tmp_path / "checkpoint", "vit_small_patch16_dinov3_qkvb", arguments)
    pixels = torch.randn(1, 3, 24, 40)
    exported = export(torch.nn.Sequential(model), (pixels,), tmp_path / "m.onnx", exporter, outputs=["logits"])
    assert_same_as_checkpoint(exported, tmp_path / "checkpoint", pixels, "--size", "40x24")


class TextModel(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.model = references.randomize(transformers.AutoModel.from_config(config))

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False).last_hidden_state


@pytest.mark.parametrize("kind", ["bert", pytest.param("llama", marks=pytest.mark.long)])
def test_masked_attention_with_its_guard_against_nan(run_and_count, tmp_path, kind):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = TextModel(transformers.AutoConfig.for_model(kind, **sizes, num_hidden_layers=1, vocab_size=20))
    inputs = {"input_ids": torch.arange(6)[None], "attention_mask": torch.tensor([[1, 1, 1, 1, 0, 0]])}
    exported = export(model, tuple(inputs.values()), tmp_path / "m.onnx", "dynamo", inputs, ["y"])
    actual, steps = run_and_count(exported, {name: value.numpy() for name, value in inputs.items()})
    assert steps["Attention"] == 1
    assert not steps.keys() & {"Softmax", "Transpose", "Broadcast", "Reduce", "Concat"}
    assert references.relative_error(actual["y"], model(**inputs).detach().numpy()) < 1e-4


def test_mobilenet_stays_channel_last(run_and_count, tmp_path):
    model, pixels = references.randomize(timm.create_model("mobilenetv3_small_050")), torch.randn(1, 3, 64, 64)
    exported = export(model, (pixels,), tmp_path / "m.onnx", "traced-14", outputs=["logits"])
    actual, steps = run_and_count(exported, {"pixel_values": pixels.numpy()})
    assert steps["Transpose"] == 1
    assert references.relative_error(actual["logits"], model(pixels).detach().numpy()) < 1e-4


def test_minilm_has_six_masked_attentions(run_and_count):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    inputs = dict(tokenizer("Most of this is padding.", padding="max_length", max_length=16, return_tensors="np"))
    actual, steps = run_and_count(path, inputs, "--shape", "sequence_length=16")
    assert (steps["Attention"], steps["Norm"]) == (6, 13)
    assert not steps.keys() & {"erf", "Softmax", "MatMul", "Transpose"}
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    assert references.relative_error(actual["last_hidden_state"], expected) < 1e-4


@pytest.mark.long
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("exporter", OPSETS)
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "standin"])
def test_whole_dinos_cost_what_their_checkpoints_do(
    hexport, sdk, assert_same_as_checkpoint, evaluation_photos, request, tmp_path, name, exporter, attention
):
    checkpoint = request.getfixturevalue("standin") if name == "standin" else name
    pixels = torch.from_numpy(references.pixels(checkpoint, evaluation_photos[0]))
    model = references.load(checkpoint, attn_implementation=attention)
    exported = export(model, (pixels,), tmp_path / "m.onnx", exporter)
    assert_same_as_checkpoint(exported, checkpoint, pixels)

    def estimate(model):
        flags = ["--target", "iq-9075", "--precision", "w8a16", "--calibrate", tmp_path / "sample.npz", "--emulate", 0]
        return hexport("compile", model, *flags, "-o", tmp_path / "npu.hxp", "--json").json["estimate"]["microseconds"]

    assert estimate(exported) == pytest.approx(estimate(checkpoint), rel=0.05)


@pytest.mark.parametrize("batch", [1, 2])
def test_shifted_windows(run_and_count, tmp_path, batch):
    torch.manual_seed(0)
    block = torchvision.models.swin_transformer.SwinTransformerBlock(16, 2, [3, 3], [1, 1]).eval()
    x = torch.randn(batch, 6, 9, 16)
    actual, steps = run_and_count(export(block, (x,), tmp_path / "m.onnx", "traced-17", ["x"], ["y"]), {"x": x.numpy()})
    assert (steps["Attention"], "Softmax" in steps) == (1, False)
    assert references.relative_error(actual["y"], block(x).detach().numpy()) < 1e-5


class ChannelFirstAttention(torch.nn.Module):
    def forward(self, x):
        queries, keys, values = x.split([4, 4, 6], 2)
        return values @ (queries.transpose(2, 3) @ keys / 2).softmax(-1).transpose(2, 3)


def test_attention_with_channels_first(run_and_count, tmp_path):
    x = torch.randn(1, 3, 14, 10, generator=torch.Generator().manual_seed(0))
    model = export(ChannelFirstAttention(), (x,), tmp_path / "m.onnx", "traced-17", ["x"], ["y"])
    actual, steps = run_and_count(model, {"x": x.numpy()})
    assert (steps["Attention"], "Softmax" in steps) == (1, False)
    assert references.relative_error(actual["y"], ChannelFirstAttention()(x).numpy()) < 1e-5

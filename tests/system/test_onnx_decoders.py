"""Decoders exported to ONNX with past keys and values, against their checkpoints."""

import functools
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

import decoders

F32 = ("--target", "cpu", "--precision", "f32")
PROMPT = [5, 80, 33, 201, 7, 150, 99]


class WithPast(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, position_ids, *past):
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        slots = torch.arange(attention_mask.shape[1])
        seen = (slots <= slots[past[0].shape[2] :, None]) & attention_mask[:, None, None].bool()
        mask = torch.where(seen, 0.0, torch.finfo(torch.float32).min)
        logits = self.model(input_ids, attention_mask=mask, position_ids=position_ids, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export(checkpoint, folder):
    """With the inputs, outputs and free dimensions of Optimum's text-generation-with-past, laid out as on the hub."""
    shutil.copytree(checkpoint, folder, ignore=shutil.ignore_patterns("*.safetensors", "onnx"), dirs_exist_ok=True)
    model = decoders.load(checkpoint)
    caches = [f"{layer}.{kind}" for layer in range(model.config.num_hidden_layers) for kind in ("key", "value")]
    tokens, total = {0: "batch_size", 1: "sequence_length"}, "past_sequence_length + sequence_length"
    inputs = {"input_ids": tokens, "attention_mask": {0: "batch_size", 1: total}, "position_ids": tokens}
    inputs |= {f"past_key_values.{name}": {0: "batch_size", 2: "past_sequence_length"} for name in caches}
    outputs = {"logits": tokens} | {f"present.{name}": {0: "batch_size", 2: total} for name in caches}
    past = (1, model.config.num_key_value_heads, 2, model.model.layers[0].self_attn.head_dim)
    ids = torch.tensor([[2, 3, 4]])
    sample = (ids, torch.ones(1, 5, dtype=torch.int64), ids.clone(), *(torch.zeros(past) for _ in caches))
    path = folder / "onnx/model.onnx"
    path.parent.mkdir()
    names = {"input_names": list(inputs), "output_names": list(outputs), "dynamic_axes": inputs | outputs}
    torch.onnx.export(WithPast(model).eval(), sample, path, opset_version=18, dynamo=False, **names)
    return path


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def make(family):
        checkpoint = decoders.save_decoder(family, tmp_path_factory.mktemp(family) / "model")
        return checkpoint, export(checkpoint, tmp_path_factory.mktemp(family) / "model")

    return make


@pytest.fixture
def editable(exported, tmp_path):
    return shutil.copytree(exported("llama3")[1].parents[1], tmp_path / "model") / "onnx/model.onnx"


def edit_graph(path, change):
    model = onnx.load(path)
    change(model.graph)
    onnx.save(model, path)


def first(graph, op_type):
    return next(node for node in graph.node if node.op_type == op_type)


@pytest.mark.parametrize("family", decoders.FAMILIES)
def test_an_export_compiles_to_the_bundle_of_its_checkpoint(hexport, exported, tmp_path, family):
    for name, model in zip("ab", exported(family), strict=True):
        hexport("compile", model, *F32, "-o", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_names_of_weights_do_not_matter_nor_where_they_lie(hexport, exported, editable, tmp_path):
    model = onnx.load(editable)
    names = {tensor.name: f"w{number}" for number, tensor in enumerate(reversed(model.graph.initializer))}
    for tensor in model.graph.initializer:
        tensor.name = names[tensor.name]
    for node in model.graph.node:
        node.name, node.input[:] = "", [names.get(name, name) for name in node.input]
    folder = editable.parents[1]
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx_data")

    hexport("compile", folder, *F32, "-o", tmp_path / "m.hxp")
    flags = ["--tokens", ",".join(map(str, PROMPT)), "--temperature", 0, "--max-tokens", 8, "--json"]
    tokens = hexport("generate", tmp_path / "m.hxp", *flags).json["tokens"]
    assert decoders.regrets(decoders.load(exported("llama3")[0]), PROMPT, tokens).tolist() == [0] * 8


def test_a_head_that_is_tied_in_name_only_is_used(hexport, exported, editable, tmp_path):
    config = editable.parents[1] / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"tie_word_embeddings": True}))
    for name, model in ("a", editable), ("b", exported("llama3")[0]):
        hexport("compile", model, *F32, "-o", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_bundle_is_verified_against_an_export(hexport, exported, tmp_path):
    checkpoint, path = exported("qwen3")
    (tmp_path / "text.txt").write_text(decoders.made_up_text(300))
    hexport("compile", checkpoint, *F32, "-o", tmp_path / "m.hxp")
    assert hexport("verify", tmp_path / "m.hxp", tmp_path / "text.txt", "--against", path, "--json").json["kl"] < 1e-6


def test_with_shapes_it_is_a_plain_graph(hexport, exported, tmp_path):
    checkpoint, path = exported("llama")
    shapes = ["sequence_length=7", "past_sequence_length=1", "attention_mask=1x8"]
    hexport("compile", path, *F32, *(f"--shape={shape}" for shape in shapes), "-o", tmp_path / "m.hxp")
    inputs = {"input_ids": [PROMPT], "attention_mask": [[0] + [1] * 7], "position_ids": [list(range(7))]}
    for layer in range(2):
        inputs |= {f"past_key_values.{layer}.{kind}": np.zeros((1, 2, 1, 16), np.float32) for kind in ("key", "value")}
    np.savez(tmp_path / "sample.npz", **inputs)
    hexport("run", tmp_path / "m.hxp", tmp_path / "sample.npz", "-o", tmp_path / "out")
    found = torch.from_numpy(np.load(tmp_path / "out/sample/logits.npy"))[0].log_softmax(-1)
    np.testing.assert_allclose(found, decoders.log_probabilities(decoders.load(checkpoint), PROMPT), atol=1e-4)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, "its model_type is 'gpt2'"),
        ({"num_hidden_layers": 3}, "it uses 16 matrices of weights"),
        ({"intermediate_size": 96}, "config.json calls for floats 96x64"),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}, "its logits differ"),
    ],
)
def test_the_config_of_another_model_is_refused(hexport, editable, changes, cause):
    config = editable.parents[1] / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    assert cause in hexport("check", editable, status=1).stderr


@pytest.mark.parametrize(
    ("op_type", "domain", "replacement", "cause"),
    [
        ("Sigmoid", "", "Tanh", "its block 0 has no SiLU"),
        ("Neg", "", "Identity", "its logits differ"),
        ("Sigmoid", "com.microsoft", "MoE", "operators that hexport lacks: com.microsoft.MoE"),
    ],
)
def test_another_kind_of_graph_is_refused(hexport, editable, op_type, domain, replacement, cause):
    def replace(graph):
        node = first(graph, op_type)
        node.domain, node.op_type = domain, replacement

    edit_graph(editable, replace)
    assert cause in hexport("check", editable, status=1).stderr


def test_an_export_without_its_config_is_refused(hexport, editable):
    (editable.parents[1] / "config.json").unlink()
    message = hexport("check", editable, status=1).stderr
    assert "no config.json" in message
    assert "--shape" in message


@pytest.mark.long
def test_the_export_of_smollm2_gives_the_greedy_tokens_of_transformers(hexport, tmp_path):
    checkpoint = Path(snapshot_download(decoders.SMOLLM2, allow_patterns=["*.json", "model.safetensors"]))
    hexport("compile", export(checkpoint, tmp_path / "model"), *F32, "--context", 128, "-o", tmp_path / "m.hxp")
    flags = ["--prompt", "What is the capital of France?", "--temperature", 0, "--max-tokens", 16, "--json"]
    reply = hexport("generate", tmp_path / "m.hxp", *flags).json
    assert "Paris" in reply["text"]
    assert not decoders.regrets(decoders.load(checkpoint), reply["prompt_ids"], reply["tokens"]).any()

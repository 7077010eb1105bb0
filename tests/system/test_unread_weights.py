"""Each tensor of a checkpoint is used as Transformers uses it, is known not to matter, or is refused by name."""

import json

import pytest
import safetensors.torch
import torch

import decoders
import references
import vlms

F32 = "--target", "cpu", "--precision", "f32"
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


def change_weights(folder, change):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


def compile_and_check_reply(hexport, folder):
    """Returns the bundle's size."""
    hexport("compile", folder, *F32, "-o", folder / "m.hxp")
    prompt = [5, 80, 200]
    flags = "--tokens", prompt, "--max-tokens", 8, "--temperature", 0, "--json"
    reply = hexport("generate", folder / "m.hxp", *flags).json["tokens"]
    assert decoders.regrets(decoders.load(folder), prompt, reply).max() < 1e-4
    return (folder / "m.hxp").stat().st_size


def test_a_head_that_is_tied_in_name_only_is_used(hexport, tmp_path):
    decoders.save_decoder("llama", tmp_path)
    tied = compile_and_check_reply(hexport, tmp_path)
    change_weights(tmp_path, lambda weights: weights | {HEAD: weights[EMBEDDING].clone()})
    assert compile_and_check_reply(hexport, tmp_path) == tied
    change_weights(tmp_path, lambda weights: weights | {HEAD: weights[EMBEDDING].flip(0)})
    assert compile_and_check_reply(hexport, tmp_path) > tied


def test_a_tied_head_may_stand_for_the_embedding(hexport, tmp_path):
    decoders.save_decoder("llama", tmp_path)
    change_weights(tmp_path, lambda weights: {HEAD: weights.pop(EMBEDDING)} | weights)
    compile_and_check_reply(hexport, tmp_path)


def test_old_tables_of_angles_do_not_matter(hexport, tmp_path):
    decoders.save_decoder("llama", tmp_path)
    change_weights(tmp_path, lambda weights: weights | {"model.layers.0.self_attn.rotary_emb.inv_freq": torch.ones(8)})
    compile_and_check_reply(hexport, tmp_path)


def save(kind, folder):
    if kind == "vlm":
        vlms.save_vlm(folder)
    elif kind in decoders.FAMILIES:
        decoders.save_decoder(kind, folder)
    else:
        references.save_tiny(kind, folder)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("llama", "lm_head.bias"),
        ("llama", "model.layers.2.input_layernorm.weight"),
        ("llama", "model.layers.0.self_attn.o_proj.bias"),
        ("qwen2", "model.layers.0.self_attn.q_norm.weight"),
        ("vlm", "model.vision_model.head.probe"),
        ("vlm", "model.text_model.norm.bias"),
        ("dinov2", "encoder.layer.9.norm1.weight"),
        ("dinov2", "dinov2.layernorm.weight"),
        ("dinov3", "layer.0.attention.k_proj.bias"),
        ("resnet", "embedder.embedder.convolution.bias"),
    ],
)
def test_a_tensor_with_no_place_is_refused(hexport, tmp_path, kind, name):
    save(kind, tmp_path)
    change_weights(tmp_path, lambda weights: weights | {name: torch.ones(64)})
    assert (
        name.split("text_model.")[-1] in hexport("compile", tmp_path, *F32, "-o", tmp_path / "m.hxp", status=1).stderr
    )


def test_a_classifier_does_without_its_pooler(hexport, tmp_path):
    references.save_tiny("vit-classifier", tmp_path)
    hexport("compile", tmp_path, *F32, "-o", tmp_path / "without.hxp")
    change_weights(tmp_path, lambda weights: weights | {"vit.pooler.dense.bias": torch.ones(8)})
    hexport("compile", tmp_path, *F32, "-o", tmp_path / "with.hxp")
    assert (tmp_path / "with.hxp").read_bytes() == (tmp_path / "without.hxp").read_bytes()


def test_shards_must_agree(hexport, tmp_path):
    decoders.save_decoder("llama", tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "a.safetensors")
    safetensors.torch.save_file({"model.norm.weight": torch.ones(64)}, tmp_path / "b.safetensors")
    index = {"weight_map": {EMBEDDING: "a.safetensors", "model.norm.weight": "b.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "a second 'model.norm.weight'" in hexport("check", tmp_path, status=1).stderr

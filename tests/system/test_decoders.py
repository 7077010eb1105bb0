"""Compiling language models, with Transformers as the reference and Qualcomm's real compiler and emulator."""

import functools
import json
import shutil

import pytest
import safetensors.torch

import decoders

NPU = ("--target", "iq-9075", "--context", 96, "--emulate", 0)
GREEDY = ("--temperature", 0, "--json")
KV_METHODS = ("smart-mask", "shift-concat", "pointer-shift")


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "made up.txt"
    path.write_text(decoders.made_up_text(1500))
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return functools.cache(lambda family: decoders.save_decoder(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="module")
def compiled(hexport, saved, text, tmp_path_factory):
    @functools.cache
    def run(family, *flags):
        bundle = tmp_path_factory.mktemp("bundle") / "m.hxp"
        return bundle, hexport("compile", saved(family), "--calibrate", text, "-o", bundle, "--json", *flags).json

    return run


def generate(hexport, bundle, prompt, count, *flags):
    return hexport("generate", bundle, "--tokens", prompt, "--max-tokens", count, *GREEDY, *flags).json


@pytest.mark.parametrize("family", decoders.FAMILIES)
def test_f32_predicts_what_transformers_does(hexport, compiled, saved, text, family):
    bundle, _ = compiled(family, "--target", "cpu", "--precision", "f32")
    model, tokens = decoders.load(saved(family)), decoders.encode(saved(family), text.read_text())
    found = hexport("verify", bundle, text, "--against", saved(family), "--max-tokens", 512, "--json").json
    expected = decoders.perplexity(model, tokens, length=256, excerpts=2)
    assert [found["perplexity"], found["float_perplexity"]] == pytest.approx([expected] * 2, rel=1e-5)
    assert (found["positions"], found["top1_agreement"]) == (254, 1)
    assert found["kl"] < 1e-6
    assert decoders.regrets(model, tokens[:140], generate(hexport, bundle, tokens[:140], 20)["tokens"]).max() < 1e-4


@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize(
    ("family", "flags", "most_kl"),
    [
        ("llama", ("--cache-bits", 16), 0.001),
        ("llama3", ("--part-size", 0), 0.001),
        ("qwen2", ("--cache-bits", 8), 0.003),
        ("qwen3", ("--precision", "w4a16"), 0.08),
    ],
)
def test_the_emulator_follows_transformers(hexport, compiled, saved, text, family, flags, most_kl):
    bundle, summary = compiled(family, *NPU, *flags)
    assert [variant["step_tokens"] for variant in summary["variants"]] == [1, 32, 96]
    assert summary["parts"] == (3 if "--part-size" in flags else 2)
    verify = ["verify", bundle, text, "--against", saved(family), "--max-tokens", 192, "--json", "--backend"]
    emulated, simulated = (hexport(*verify, backend).json for backend in ("htp", "sim"))
    assert (emulated["how"], simulated["how"]) == ("emulated", "simulated")
    assert emulated["kl"] < most_kl
    assert emulated["kl"] == pytest.approx(simulated["kl"], rel=0.3, abs=1e-4)

    prompt = decoders.encode(saved(family), text.read_text())[:45]
    reply = generate(hexport, bundle, prompt, 6)
    assert reply["backend"] == "htp"
    assert decoders.regrets(decoders.load(saved(family)), prompt, reply["tokens"]).mean() <= 2 * most_kl**0.5


@pytest.mark.usefixtures("sdk")
def test_the_three_ways_to_update_the_cache_agree_bit_for_bit(hexport, compiled, saved, text):
    bundle, _ = compiled("llama", *NPU, "--variants", "1,20")  # 95 tokens are four steps of 20 and fifteen of one.
    verify = ["verify", bundle, text, "--against", saved("llama"), "--max-tokens", 192, "--backend", "htp", "--json"]
    first, *others = (hexport(*verify, "--kv-update-method", method).json for method in KV_METHODS)
    assert first["kl"] < 0.001
    assert others == [first, first]


@pytest.mark.usefixtures("sdk")
def test_a_full_context_is_a_clear_stop(hexport, compiled):
    reply = generate(hexport, compiled("llama", *NPU)[0], list(range(1, 94)), 50)
    assert len(reply["tokens"]) <= 4
    assert "context" in json.dumps(reply)


@pytest.mark.usefixtures("sdk")
def test_inspect_gives_the_memory_and_the_speed(hexport, compiled):
    summaries = [
        hexport("inspect", compiled(*how)[0], "--json").json
        for how in [("llama", *NPU, "--cache-bits", 16), ("qwen2", *NPU, "--cache-bits", 8)]
    ]
    # Blocks, keys and values, tokens, channels, bytes.
    assert [each["memory"]["cache_bytes"] for each in summaries] == [2 * 2 * 96 * 32 * 2, 2 * 2 * 96 * 64 * 1]
    decode = summaries[0]["variants"][0]
    assert decode["estimated_tokens_per_s"] == pytest.approx(1e6 / decode["estimate"]["microseconds"])


@pytest.mark.usefixtures("sdk")
def test_variants_share_their_weights_and_four_bits_halve_them(hexport, text, tmp_path):
    checkpoint = decoders.save_decoder("llama", tmp_path, hidden_size=256, intermediate_size=1024, num_hidden_layers=1)
    block_weights = 256 * (2 * 256 + 2 * 128 + 3 * 1024)

    def size(*flags):
        command = ["compile", checkpoint, *NPU, "--calibrate", text, "-o", tmp_path / "m.hxp", "--json"]
        return hexport(*command, "--max-kl", 9, *flags).json["memory"]["weight_bytes"]

    one = size("--precision", "w8a16", "--variants", 1)
    assert size("--precision", "w8a16", "--variants", "1,32") - one < 0.3 * block_weights
    assert one - size("--variants", 1) > 0.35 * block_weights  # With so loose a gate, `auto` takes w4a16.


@pytest.mark.usefixtures("sdk")
def test_compile_checks_itself_on_the_emulator_and_repeats_exactly(hexport, saved, text, tmp_path):
    command = ["compile", saved("qwen3"), "--target", "sm8750", "--context", 40, "--calibrate", text, "--json"]
    check = hexport(*command, "--threads", 1, "-o", tmp_path / "a.hxp").json["check"]
    assert (check["how"], check["kl"] < 0.002) == ("emulated", True)
    windows = tmp_path / "windows.txt"
    windows.write_text(text.read_text(), encoding="utf-8-sig", newline="\r\n")
    hexport(*[windows if word == text else word for word in command], "--emulate", 0, "-o", tmp_path / "b.hxp")
    assert (tmp_path / "a.hxp").read_bytes() == (tmp_path / "b.hxp").read_bytes()


@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--target", "iq-9075", "--max-kl", "1e-9"], 1, "above 1e-09"),
        (["--target", "iq-9075", "--precision", "w8a8"], 2, "w8a16, w4a16"),
        (["--target", "iq-9075", "--variants", "32"], 2, "must include 1"),
        (["--target", "iq-9075", "--contexts", "4096"], 2, "between 2 and the context of 256"),
        (["--target", "qcs6490", "--cache-bits", "16"], 1, "--cache-bits 8"),
        (["--target", "cpu", "--cache-bits", "8"], 2, "for an NPU"),
        (["--target", "cpu", "--size", "32x32"], 2, "is a language model"),
        (["--target", "cpu", "--min-cosine", "0.9"], 2, "--max-kl"),
    ],
)
def test_refusals(hexport, saved, text, tmp_path, flags, status, message):
    command = ["compile", saved("llama"), "--calibrate", text, "-o", tmp_path / "m.hxp"]
    assert message in hexport(*command, *flags, status=status).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 96}, "calls for floats"),
        ({"num_hidden_layers": 3}, "lacks the weight 'model.layers.2."),
        ({"num_key_value_heads": 3}, "cannot share"),
        ({"hidden_act": "relu2"}, "relu2"),
        ({"partial_rotary_factor": 0.5}, "must turn all"),
        ({"rope_scaling": {"type": "dynamic"}}, "'dynamic'"),
        ({"layer_types": ["linear_attention", "full_attention"]}, "'linear_attention'"),
    ],
)
def test_a_checkpoint_that_would_give_wrong_answers_is_refused(hexport, saved, tmp_path, change, message):
    config = shutil.copytree(saved("llama"), tmp_path / "changed") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert message in hexport("check", config.parent, status=1).stderr


@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize(
    ("family", "target", "precision"),
    [("qwen3", "iq-9075", "w4a16"), ("llama3", "qcs6490", "w8a16"), ("qwen2", "cpu", "int4")],
)
def test_check_lowers_a_block(hexport, saved, family, target, precision):
    found = hexport("check", saved(family), "--target", target, "--precision", precision, "--json").json
    assert (found["obstacles"], found["asked_validator"]) == ([], target != "cpu")


def test_check_lists_all_that_stops_compile(hexport, saved, tmp_path):
    folder = shutil.copytree(saved("llama"), tmp_path / "damaged")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][5, 7] = float("nan")
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    (folder / "chat_template.jinja").write_text("{% if %}")
    (folder / "tokenizer.json").write_text('{"model": {"type": "WordPiece"}}')
    nodes = [obstacle["node"] for obstacle in hexport("check", folder, "--json", status=1).json["obstacles"]]
    assert nodes == ["chat_template", "model.layers.1.mlp.up_proj", "tokenizer.json"]
    assert nodes[1] in hexport("compile", folder, "--target", "cpu", "-o", tmp_path / "m.hxp", status=1).stderr


def test_the_calibration_text_is_not_overwritten(hexport, saved, text):
    command = ["compile", saved("llama"), "--target", "cpu", "--calibrate", text, "-o", text]
    assert "would destroy an input" in hexport(*command, status=1).stderr


def test_an_unknown_family_is_blamed_and_not_its_flags(hexport, saved, tmp_path):
    config = shutil.copytree(saved("llama"), tmp_path / "changed") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "gemma"}))
    command = ["compile", config.parent, "--target", "cpu", "--context", 64, "-o", tmp_path / "m.hxp"]
    assert "has the architecture 'gemma', which hexport does not know" in hexport(*command, status=1).stderr


def test_each_kind_of_model_is_sent_to_its_own_commands(hexport, compiled, tiny_checkpoint, photos, tmp_path):
    bundle, _ = compiled("llama", "--target", "cpu", "--precision", "f32")
    assert "hexport generate" in hexport("run", bundle, photos, "-o", tmp_path, status=1).stderr
    assert "is not the model" in hexport("verify", bundle, photos, "--against", tiny_checkpoint, status=1).stderr
    command = ["compile", tiny_checkpoint, "--target", "cpu", "-o", tmp_path / "m.hxp"]
    assert "for language models" in hexport(*command, "--context", 64, status=2).stderr


@pytest.mark.parametrize("flags", [["--target", "cpu"], ["--target", "iq-9075", "--emulate", 0, "--variants", 1]])
@pytest.mark.parametrize("layer", ["layers.1.self_attn.k_proj", "layers.0.mlp.up_proj"])
def test_verify_names_the_first_layer_that_departs(hexport, sdk, tmp_path, flags, layer):
    checkpoint, text, bundle = decoders.save_decoder("qwen3", tmp_path / "m"), tmp_path / "text.txt", tmp_path / "m.hxp"
    text.write_text(decoders.made_up_text())
    hexport("compile", checkpoint, *flags, "--context", 32, "--calibrate", text, "--max-kl", 1, "-o", bundle)
    command = "verify", bundle, text, "--against", checkpoint, "--max-tokens", 64, "--json"
    sound = hexport(*command).json
    assert sound["first_departure"] is None and {layer, "lm_head"} <= {each["name"] for each in sound["layers"]}

    weights = safetensors.torch.load_file(checkpoint / "model.safetensors")
    weights[f"model.{layer}.weight"] = weights[f"model.{layer}.weight"].flip(0)
    safetensors.torch.save_file(weights, checkpoint / "model.safetensors")
    assert hexport(*command).json["first_departure"] == layer

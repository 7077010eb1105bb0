"""What makes a language model fast on the NPU: its mix of widths, its contexts, its head, and guessing."""

import os
import signal
import subprocess
import time

import pytest
import safetensors.torch
import torch
import transformers

import decoders
import genie
from conftest import PROGRAM

pytestmark = pytest.mark.usefixtures("sdk")

NPU = ("--target", "iq-9075", "--context", 96, "--emulate", 0, "--json")
GREEDY = ("--temperature", 0, "--json")


def with_weights_changed(checkpoint, change):
    weights = safetensors.torch.load_file(checkpoint / "model.safetensors")
    change(weights)
    safetensors.torch.save_file(weights, checkpoint / "model.safetensors")
    return checkpoint


def test_the_layer_that_cannot_bear_4_bits_gets_more(hexport, text, tmp_path):
    def make_loud(weights):
        weights["model.layers.1.mlp.down_proj.weight"] *= 8

    checkpoint = with_weights_changed(decoders.save_decoder("llama", tmp_path, num_hidden_layers=3), make_loud)
    command = "compile", checkpoint, *NPU, "--variants", 1, "--precision", "w4a16", "--calibrate", text
    narrow = hexport(*command, "--max-kl", 9, "-o", tmp_path / "m.hxp").json
    assert (narrow["weight_shares"]["int4_by_channel"], narrow["cache_bits"]) == (1, 8)
    mixed = hexport(*command, "--max-kl", narrow["accuracy"]["kl"] / 2, "-o", tmp_path / "m.hxp").json
    assert 0.5 < mixed["weight_shares"]["int4_by_channel"] < 1
    verify = "verify", tmp_path / "m.hxp", text, "--against", checkpoint, "--max-tokens", 96, "--backend", "htp"
    assert hexport(*verify, "--json").json["kl"] < 0.7 * narrow["accuracy"]["kl"]


@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
def test_a_cache_of_8_bits_bears_keys_with_huge_channels(hexport, text, tmp_path, family):
    """Trained models have such channels: Qwen2 in its keys' biases, and Qwen3 in their norms' gains."""

    def distort(weights):
        for name, weight in weights.items():
            if name.endswith("k_proj.bias"):
                weight[7::16] += 60
            if name.endswith(("k_norm.weight", "q_norm.weight")):
                weight[3::16] *= 40 if "k_norm" in name else 1 / 40

    checkpoint = with_weights_changed(decoders.save_decoder(family, tmp_path), distort)
    command = "compile", checkpoint, *NPU, "--variants", "1,32", "--cache-bits", 8, "--calibrate", text
    hexport(*command, "-o", tmp_path / "m.hxp")
    verify = "verify", tmp_path / "m.hxp", text, "--against", checkpoint, "--max-tokens", 96, "--backend", "htp"
    found = hexport(*verify, "--json").json
    assert found["kl"] < 0.002
    assert found["first_departure"] is None


def test_repetitive_text_does_not_ruin_the_ranges(hexport, text, tmp_path):
    checkpoint, dull = decoders.save_decoder("llama3", tmp_path), tmp_path / "dull.txt"
    dull.write_text("ta " * 3000)
    done = hexport("compile", checkpoint, *NPU, "--variants", 1, "--calibrate", dull, "-o", tmp_path / "m.hxp")
    assert "distinct tokens" in done.stderr
    assert hexport("verify", tmp_path / "m.hxp", text, "--against", checkpoint, "--json").json["kl"] < 0.005


def test_a_cache_that_genie_would_garble_is_not_exported(hexport, text, tmp_path):
    checkpoint, bundle = (
        decoders.save_decoder("llama", tmp_path, num_key_value_heads=1, head_dim=18),
        tmp_path / "m.hxp",
    )
    hexport("compile", checkpoint, *NPU, "--variants", 1, "--calibrate", text, "-o", bundle)
    assert "--cache-bits 16" in hexport("export", bundle, "--as", "genie", "-o", tmp_path / "genie", status=1).stderr


def test_shorter_contexts_and_guessing_change_no_token(hexport, text, tmp_path):
    def make_repetitive(weights):  # With embeddings this loud, a tied model repeats its last token.
        weights["model.embed_tokens.weight"] *= 12

    checkpoint = with_weights_changed(decoders.save_decoder("qwen3", tmp_path, eos_token_id=None), make_repetitive)
    command = "compile", checkpoint, *NPU, "--calibrate", text, "--max-kl", 0.05
    hexport(*command, "--variants", 1, "-o", tmp_path / "plain.hxp")
    summary = hexport(*command, "--variants", "1,8", "--contexts", "24,48", "-o", tmp_path / "fast.hxp").json
    shorter = [(variant["context"], variant["step_tokens"]) for variant in summary["shorter_variants"]]
    assert shorter == [(24, 1), (24, 8), (48, 1), (48, 8)]

    flags = "--tokens", "5,6,7,5,6", "--temperature", 20, "--top-k", 3, "--json"
    plain, fast = (hexport("generate", tmp_path / name, *flags).json for name in ("plain.hxp", "fast.hxp"))
    assert (fast["tokens"], fast["stop"]) == (plain["tokens"], "context_full")
    assert len(set(plain["tokens"])) > 1
    assert plain["tokens_per_step"] == 1 < 1.5 < fast["tokens_per_step"]
    assert (
        hexport("generate", tmp_path / "fast.hxp", *flags, "--no-guess", "--max-tokens", 20).json["decode_steps"] == 19
    )


@pytest.mark.parametrize(("sent", "files", "resumed"), [(signal.SIGINT, 6, "stages"), (signal.SIGKILL, 25, "part 1")])
def test_an_interrupted_compile_goes_on_to_the_same_bytes(hexport, sdk, text, tmp_path, sent, files, resumed):
    checkpoint = decoders.save_decoder("llama", tmp_path / "model", num_hidden_layers=8)
    command = ["compile", checkpoint, *NPU, "--precision", "w4a16", "--max-kl", 9, "--part-size", 0, "--variants", 1]
    command += ["--calibrate", text, "-o", tmp_path / "m.hxp"]
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HEXPORT_QNN_DIR": str(sdk)}
    unfinished = tmp_path / "cache/hexport/unfinished"
    with subprocess.Popen(
        [PROGRAM, *map(str, command)],
        env=os.environ | env,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(unfinished.glob("*/[!.]*"))) < files:
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(sent)
    assert not (tmp_path / "m.hxp").exists()

    assert any(resumed in line and "interrupted" in line for line in hexport(*command, env=env).stderr.splitlines())
    assert not list(unfinished.iterdir())
    first = (tmp_path / "m.hxp").read_bytes()
    assert "interrupted" not in hexport(*command, env=env).stderr
    assert (tmp_path / "m.hxp").read_bytes() == first


@pytest.mark.long
def test_a_large_tied_head_has_4_bits_and_picks_the_float_heads_tokens(hexport, sdk, text, tmp_path):
    def mute_the_block(weights):  # All of the error is then the head's.
        for layer in ("self_attn.o_proj", "mlp.down_proj"):
            weights[f"model.layers.0.{layer}.weight"] *= 1e-3
        weights["model.norm.weight"].copy_(torch.randn(512))

    sizes = {"vocab_size": 1 << 17, "hidden_size": 512, "num_hidden_layers": 1}
    checkpoint = with_weights_changed(decoders.save_decoder("llama", tmp_path / "model", **sizes), mute_the_block)
    bundle = tmp_path / "m.hxp"
    flags = "--precision", "w4a16", "--variants", "1,32", "--max-kl", 9, "--calibrate", text
    weights = hexport("compile", checkpoint, *NPU, *flags, "-o", bundle).json["memory"]["weight_bytes"]
    assert weights < 2.7 * 512 * 2**17  # Two bytes for the table, and half a byte for the head.
    found = hexport("verify", bundle, text, "--against", checkpoint, "--max-tokens", 384, "--json").json
    assert found["top1_agreement"] > 0.95  # Four bits alone keep under three quarters.

    prompt, model = "10,20,30,40", decoders.load(checkpoint)
    ours = hexport("generate", bundle, "--tokens", prompt, "--max-tokens", 4, *GREEDY).json["tokens"]
    hexport("export", bundle, "--as", "genie", "--for-emulator", "-o", tmp_path / "genie")
    theirs = genie.generate(sdk, tmp_path / "genie/genie_config.json", "--tokens", prompt, "--max-tokens", 4)["tokens"]
    for tokens in (ours, theirs):
        assert decoders.regrets(model, [10, 20, 30, 40], tokens).max() < 0.1


@pytest.mark.long
@pytest.mark.parametrize("size", ["135M", "360M"])
@pytest.mark.parametrize("precision", ["w8a16", "w4a16"])
def test_genie_gives_our_tokens_on_a_cut_of_smollm2(hexport, sdk, shared, tmp_path, size, precision):
    name, cut, bundle = decoders.SMOLLM2.replace("135M", size), tmp_path / "cut", tmp_path / "m.hxp"
    transformers.AutoModelForCausalLM.from_pretrained(name, num_hidden_layers=2).save_pretrained(cut)
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(cut)
    (tmp_path / "text.txt").write_text((shared / "data/wikitext-2/calibration.txt").read_text()[:4000])
    flags = "--precision", precision, "--variants", "1,32", "--max-kl", 9, "--calibrate", tmp_path / "text.txt"
    hexport("compile", cut, *NPU, *flags, "-o", bundle)
    hexport("export", bundle, "--as", "genie", "--for-emulator", "-o", tmp_path / "genie")
    query = "--tokens", "504,3575,282,4649,314", "--max-tokens", 4
    ours = hexport("generate", bundle, *query, *GREEDY).json["tokens"]
    assert genie.generate(sdk, tmp_path / "genie/genie_config.json", *query)["tokens"] == ours


@pytest.mark.long
@pytest.mark.parametrize("size", ["135M", "360M"])
@pytest.mark.parametrize(("precision", "bar"), [("w8a16", 0.005), ("w4a16", 0.1)])
def test_smollm2_on_the_emulator(hexport, shared, tmp_path, size, precision, bar):
    model, texts, bundle = decoders.SMOLLM2.replace("135M", size), shared / "data/wikitext-2", tmp_path / "smol.hxp"
    flags = ["--target", "iq-9075", "--precision", precision, "--calibrate", texts / "calibration.txt", "--emulate", 0]
    print(hexport("compile", model, *flags, "-o", bundle).stdout)
    print(hexport("verify", bundle, texts / "evaluation.txt", "--against", model, "--max-kl", bar).stdout)
    reply = hexport("generate", bundle, "--prompt", "What is the capital of France?", "--max-tokens", 7, *GREEDY).json
    assert (reply["backend"], reply["text"]) == ("htp", "The capital of France is Paris.")

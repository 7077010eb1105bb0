"""Gemma 3, Mistral, Phi, SmolLM3, Granite and FastVLM, with random weights, against Transformers."""

import json

import numpy as np
import pytest
import torch
import transformers

import decoders
import vlms

F32 = ("--target", "cpu", "--precision", "f32")
NPU = ("--target", "iq-9075", "--context", 96, "--variants", "1,32")
GREEDY = ("--temperature", 0, "--json")


def continued(hexport, bundle, prompt, count, *flags):
    tokens = ",".join(map(str, prompt))
    return hexport("generate", bundle, "--tokens", tokens, "--max-tokens", count, "--logprobs", 0, *GREEDY, *flags).json


def check_against(model, prompt, reply):
    """Each token is scored by a run of its own, since LongRoPE goes by the whole length."""
    for count, entry in enumerate(reply["logprobs"]):
        expected = decoders.log_probabilities(model, prompt + reply["tokens"][:count])[-1]
        assert entry["token"] == expected.argmax()
        assert entry["logprob"] == pytest.approx(expected.max(), abs=2e-3)


@pytest.mark.parametrize("family", decoders.LATER_FAMILIES)
def test_f32_gives_the_tokens_of_transformers_past_the_window(hexport, text, tmp_path, family):
    checkpoint = decoders.save_decoder(family, tmp_path, eos_token_id=None)
    hexport("compile", checkpoint, *F32, "-o", tmp_path / "m.hxp")
    model, tokens = decoders.load(checkpoint), decoders.encode(checkpoint, text.read_text())
    for length, count in ((5, 20), (40, 16), (210, 6)):
        reply = continued(hexport, tmp_path / "m.hxp", tokens[:length], count)
        assert len(reply["tokens"]) == count
        check_against(model, tokens[:length], reply)
    repeating = tokens[:6] * 7
    guessed, plain = (continued(hexport, tmp_path / "m.hxp", repeating, 70, *flag) for flag in ([], ["--no-guess"]))
    assert guessed["logprobs"] == plain["logprobs"]


@pytest.mark.parametrize("family", ["gemma3", "phi4-mini", "granite"])
def test_int8_stays_close(hexport, text, tmp_path, family):
    checkpoint = decoders.save_decoder(family, tmp_path)
    hexport("compile", checkpoint, "--target", "cpu", "--calibrate", text, "-o", tmp_path / "m.hxp")
    found = hexport("verify", tmp_path / "m.hxp", text, "--against", checkpoint, "--max-tokens", 512, "--json").json
    assert found["kl"] < 0.01
    assert found["first_departure"] is None


@pytest.mark.parametrize(
    "family",
    [name if name == "gemma3" else pytest.param(name, marks=pytest.mark.long) for name in decoders.LATER_FAMILIES],
)
def test_the_emulator_passes_the_gate(hexport, sdk, text, tmp_path, family):
    checkpoint, bundle = decoders.save_decoder(family, tmp_path, eos_token_id=None), tmp_path / "m.hxp"
    hexport("compile", checkpoint, *NPU, "--calibrate", text, "-o", bundle)
    found = hexport(
        "verify", bundle, text, "--against", checkpoint, "--max-tokens", 96, "--backend", "htp", "--json"
    ).json
    print(family, "KL on the emulator", found["kl"])
    assert found["kl"] < 0.01
    prompt = decoders.encode(checkpoint, text.read_text())[:50]
    replies = [
        continued(hexport, bundle, prompt, 14, "--kv-update-method", way) for way in ("smart-mask", "shift-concat")
    ]
    assert replies[0]["logprobs"] == replies[1]["logprobs"]
    assert decoders.regrets(decoders.load(checkpoint), prompt, replies[0]["tokens"]).max() < 0.25
    if family == "gemma3":
        assert "sliding window" in hexport("export", bundle, "--as", "genie", "-o", tmp_path / "genie", status=1).stderr


def test_gemma_with_an_encoder_and_the_older_configuration(hexport, tmp_path):
    folder = decoders.save_decoder("gemma3", tmp_path / "text")
    older = {"sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 8.0}, "sliding_window": 12}
    words = decoders.SIZES | older | {"model_type": "gemma3_text", "head_dim": 32, "initializer_range": 0.1}
    vision = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "image_size": 32,
    }
    model = transformers.Gemma3ForConditionalGeneration(
        transformers.Gemma3Config(text_config=dict(words), vision_config=vision, mm_tokens_per_image=4)
    ).eval()
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": words}))
    assert "text alone" in hexport("compile", folder, *F32, "-o", tmp_path / "m.hxp").stderr
    prompt = list(range(9, 60))
    check_against(model, prompt, continued(hexport, tmp_path / "m.hxp", prompt, 8))


def test_fastvlm(hexport, photos, tmp_path):
    checkpoint, photo = vlms.save_fastvlm(tmp_path / "checkpoint"), photos / "photo0.png"
    reference = vlms.Reference(checkpoint)
    inputs = reference.prepare([photo], ["What is this?"])
    ask = "generate", tmp_path / "m.hxp", "--image", photo, "--prompt", "What is this?", "--max-tokens", 8, *GREEDY
    hexport("compile", checkpoint, *F32, "-o", tmp_path / "m.hxp")
    reply = hexport(*ask).json
    assert reply["prompt_ids"] == inputs["input_ids"][0].tolist()
    assert reply["tokens"] == reference.greedy(inputs, 8)

    hexport("compile", checkpoint, *F32, "--outputs", "image_features", "-o", tmp_path / "encoder.hxp")
    hexport("run", tmp_path / "encoder.hxp", photo, "-o", tmp_path)
    with torch.no_grad():
        expected = reference.model.model.get_image_features(inputs["pixel_values"]).pooler_output.numpy()
    assert expected.std(1).mean() > 0.05
    np.testing.assert_allclose(np.load(tmp_path / "photo0/image_features.npy"), expected, atol=2e-3)


@pytest.mark.long
def test_fastvlm_on_the_emulator(hexport, sdk, photos, tmp_path):
    checkpoint, photo = vlms.save_fastvlm(tmp_path / "checkpoint"), photos / "photo0.png"
    report = hexport("compile", checkpoint, *NPU, "--calibrate", photos, "-o", tmp_path / "m.hxp", "--json").json
    print(report["accuracy"])
    reply = hexport(
        "generate", tmp_path / "m.hxp", "--image", photo, "--prompt", "What?", "--max-tokens", 8, *GREEDY
    ).json
    reference = vlms.Reference(checkpoint)
    assert reply["emulated"]
    assert reference.regrets(reference.prepare([photo], ["What?"]), reply["tokens"]).max() < 0.25

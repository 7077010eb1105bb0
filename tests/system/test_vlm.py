"""Vision-language models and decoders that take embeddings, against Transformers and Genie."""

import functools
import json

import numpy as np
import pytest
import torch

import decoders
import genie
import vlms

GREEDY = ("--temperature", 0, "--json")
F32 = ("--target", "cpu", "--precision", "f32")
NPU = ("--target", "iq-9075", "--context", 96, "--variants", "1,32")
QUESTION = "What is this?"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return vlms.save_vlm(tmp_path_factory.mktemp("vlm"))


@pytest.fixture(scope="module")
def reference(checkpoint):
    return vlms.Reference(checkpoint)


@pytest.fixture(scope="module")
def compiled(hexport, checkpoint, photos, tmp_path_factory):
    @functools.cache
    def run(*flags):
        bundle = tmp_path_factory.mktemp("bundle") / "m.hxp"
        return bundle, hexport("compile", checkpoint, "--calibrate", photos, "-o", bundle, "--json", *flags).json

    return run


def ask(hexport, bundle, photos, *flags, count=8):
    shown = [word for photo in photos for word in ("--image", photo)]
    return hexport("generate", bundle, *shown, "--prompt", QUESTION, "--max-tokens", count, *GREEDY, *flags).json


@pytest.mark.parametrize(
    ("count", "flags", "options"),
    [(1, (), {}), (2, (), {}), (1, ("--max-tiles", 1), {"do_image_splitting": False}), (0, (), {})],
)
def test_f32_has_the_prompt_and_the_reply_of_transformers(hexport, compiled, reference, photos, count, flags, options):
    shown = sorted(photos.iterdir())[:count]
    reply = ask(hexport, compiled(*F32)[0], shown, *flags)
    inputs = reference.prepare(shown, [QUESTION], **options)
    assert reply["prompt_ids"] == inputs["input_ids"][0].tolist()
    assert reply["tokens"] == reference.greedy(inputs, 8)


def test_photos_stand_at_their_marks(hexport, compiled, reference, photos):
    shown, text = [photos / "photo0.png", photos / "photo1.png"], "Is<image>like<image>?"
    command = ["generate", compiled(*F32)[0], "--image", shown[0], "--image", shown[1], "--max-tokens", 0, "--json"]
    written = f"<|im_start|>User: {text}<end_of_utterance>\nAssistant:"
    expected = reference.processor(text=written, images=[vlms.load_image(str(photo)) for photo in shown])
    for flags in (["--prompt", text], ["--raw", "--prompt", written]):
        assert hexport(*command, *flags).json["prompt_ids"] == expected["input_ids"][0]
    assert "1 <image> mark for 2 photos" in hexport(*command, "--prompt", "<image>", status=1).stderr


def test_a_photo_is_encoded_once_and_its_time_stands_apart(hexport, compiled, reference, photos, tmp_path):
    photo = photos / "photo0.png"
    flags = ["--prompt", "And more?", "--profile", tmp_path / "profile.json"]
    first, second = ask(hexport, compiled(*F32)[0], [photo], *flags, count=0)["turns"]
    inputs = reference.prepare([photo], [QUESTION, "", "And more?"])
    assert second["prompt_ids"] == inputs["input_ids"][0].tolist()
    assert (first["tiles"], "tiles" in second) == (inputs["pixel_values"].shape[1], False)
    events = json.loads((tmp_path / "profile.json").read_text())["components"][0]["events"]
    assert ["image-encoding-time" in event for event in events] == [False, True, False]


def test_a_chat_takes_photos_and_outlives_those_that_are_refused(hexport, compiled, photos):
    bundle, photo = compiled(*F32)[0], photos / "photo1.png"
    lines = f"/image {photo}\n" * 30 + f"Too many?\n/image lost.png\n/image {photo}\n{QUESTION}\n"
    done = hexport("generate", bundle, "--chat", "--max-tokens", 8, *GREEDY, input=lines)
    assert "lost.png" in done.stderr
    assert done.json["tokens"] == ask(hexport, bundle, [photo])["tokens"]


def test_int8_is_verified_on_photos(hexport, compiled, checkpoint, photos):
    verify = ["--against", checkpoint, photos, "--json"]
    assert hexport("verify", compiled(*F32)[0], *verify).json["kl"] < 1e-6
    bundle, summary = compiled("--target", "cpu", "--context", 96)
    assert summary["encoder"]["precision"] == "int8"
    assert 1e-6 < hexport("verify", bundle, *verify).json["kl"] < 0.02


@pytest.mark.usefixtures("sdk")
def test_the_emulator_sees_what_transformers_does(hexport, compiled, reference, checkpoint, photos):
    bundle, summary = compiled(*NPU)
    assert (summary["check"]["how"], summary["encoder"]["check"]["how"]) == ("emulated", "emulated")
    assert summary["encoder"]["estimate"]["microseconds"] > 0
    photo = photos / "photo2.png"
    reply = ask(hexport, bundle, [photo])
    assert reply["backend"] == "htp"
    assert reference.regrets(reference.prepare([photo], [QUESTION]), reply["tokens"]).mean() < 0.05
    for backend in ("sim", "htp"):
        assert (
            hexport("verify", bundle, photo, "--against", checkpoint, "--backend", backend, "--json").json["kl"] < 0.002
        )


def test_refusals(hexport, compiled, photos, tmp_path):
    bundle, photo = compiled(*F32)[0], photos / "photo0.png"
    many = ["--image", photo] * 30
    assert "lower --max-tiles" in hexport("generate", bundle, *many, "--prompt", "a", status=1).stderr
    plain = decoders.save_decoder("llama", tmp_path / "llama")
    command = ["compile", plain, *F32, "-o", tmp_path / "m.hxp"]
    assert "not a vision-language model" in hexport(*command, "--calibrate", photos, status=1).stderr
    hexport(*command)
    assert "takes no photos" in hexport("generate", tmp_path / "m.hxp", *many[:2], "--prompt", "a", status=2).stderr


@pytest.fixture(scope="module")
def fed(tmp_path_factory):
    """A Qwen2 with FastVLM's proportions, and rows for it that are no token's."""
    folder = tmp_path_factory.mktemp("qwen2")
    decoders.save_decoder("qwen2", folder, hidden_size=112, num_attention_heads=14, num_key_value_heads=2)
    random = np.random.default_rng(0)
    np.save(folder / "typical.npy", random.normal(0, 0.5, (4, 50, 112)).astype(np.float32))
    rows = random.normal(0, 0.5, (20, 112)).astype(np.float32)
    np.save(folder / "rows.npy", rows[None].astype(np.float64))
    rows.tofile(folder / "rows.raw")
    return folder, rows


@torch.no_grad()
def regrets(model, before, rows, after, generated):
    def embed(tokens):
        return model.get_input_embeddings()(torch.tensor(tokens, dtype=torch.long))

    inputs = torch.cat([embed(before), torch.from_numpy(rows), embed(after + generated[:-1])])
    logits = model(inputs_embeds=inputs[None]).logits[0, -len(generated) :]
    return (logits.max(-1).values - logits[range(len(generated)), generated]).numpy()


def test_the_cpu_takes_embeddings_alone_or_among_tokens(hexport, fed, tmp_path):
    folder, rows = fed
    hexport("compile", folder, *F32, "-o", tmp_path / "m.hxp")
    codes = np.round(rows / 0.02 + 128).astype(np.uint8)
    codes.tofile(tmp_path / "a,b.raw")
    rows.astype(np.float16).tofile(tmp_path / "half.raw")
    rows.astype(np.float64).tofile(tmp_path / "double.raw")
    command = ["generate", tmp_path / "m.hxp", "--max-tokens", 8, *GREEDY, "--embeddings"]
    for flags, before, given, after in [
        ([folder / "rows.raw"], [], rows, []),
        ([f"{tmp_path}/half.raw,float16"], [], rows.astype(np.float16).astype(np.float32), []),
        ([folder / "rows.npy", "--tokens", "5,6,-200,7"], [5, 6], rows, [7]),
        ([folder / "rows.npy", "--raw", "--prompt", "sun"], [], rows, decoders.encode(folder, "sun")),
        ([f"{tmp_path}/a,b.raw,uint8,0.02,-128"], [], (codes.astype(np.float32) - 128) * np.float32(0.02), []),
    ]:
        tokens = hexport(*command, *flags).json["tokens"]
        assert regrets(decoders.load(folder), before, given, after, tokens).max() < 1e-4
    assert "bare rows are float32" in hexport(*command, tmp_path / "double.raw", status=1).stderr
    rows[:, :-1].tofile(tmp_path / "narrow.raw")
    assert "not whole rows of 112" in hexport(*command, tmp_path / "narrow.raw", status=1).stderr


def test_the_emulator_and_genie_take_embeddings(hexport, sdk, fed, tmp_path):
    folder, rows = fed
    bundle, config = tmp_path / "m.hxp", tmp_path / "genie/genie_config.json"
    hexport("compile", folder, *NPU, "--emulate", 0, "--calibrate", folder / "typical.npy", "-o", bundle)
    query = ["--embeddings", folder / "rows.raw", "--max-tokens", 6]
    tokens = hexport("generate", bundle, *query, *GREEDY).json["tokens"]
    assert regrets(decoders.load(folder), [], rows, [], tokens).mean() < 0.05

    hexport("export", bundle, "--as", "genie", "--for-emulator", "-o", config.parent)
    assert genie.generate(sdk, config, *query)["tokens"] == [token for token in tokens if token != 0]  # No stop token.
    assert hexport("generate", "--config", config, *query, *GREEDY).json["tokens"] == tokens

    (20 * rows).tofile(tmp_path / "large.raw")
    assert "was compiled for" in hexport("generate", bundle, "--embeddings", tmp_path / "large.raw", status=1).stderr


@pytest.mark.long
def test_smolvlm_in_f32_gives_the_tokens_of_transformers(hexport, evaluation_photos, tmp_path):
    hexport("compile", vlms.SMOLVLM, *F32, "-o", tmp_path / "m.hxp")
    reference = vlms.Reference(vlms.SMOLVLM)
    for photo in evaluation_photos[::50]:
        reply, inputs = ask(hexport, tmp_path / "m.hxp", [photo], count=32), reference.prepare([photo], [QUESTION])
        print(photo.name, reply["tiles"], reply["text"])
        assert reply["prompt_ids"] == inputs["input_ids"][0].tolist()
        assert reply["tokens"] == reference.greedy(inputs, 32)


@pytest.mark.long
@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize("target", ["cpu", "iq-9075"])
def test_smolvlm_keeps_its_top_tokens(hexport, calibration_photos, evaluation_photos, tmp_path, target):
    bundle = tmp_path / "m.hxp"
    data = [] if target == "cpu" else ["--calibrate", calibration_photos, "--emulate", 0]
    hexport("compile", vlms.SMOLVLM, "--target", target, *data, "-o", bundle)
    found = hexport(
        "verify", bundle, *evaluation_photos[:240:12], "--against", vlms.SMOLVLM, "--max-tiles", 1, "--json"
    )
    print(found.json)
    assert found.json["top1_agreement"] >= 0.92
    zebra = next(photo for photo in evaluation_photos if "zebra" in photo.name)
    assert "zebra" in ask(hexport, bundle, [zebra], "--max-tiles", 1)["text"].lower()

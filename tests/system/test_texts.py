"""Encoders of text, and towers that match photos with texts, against Transformers and the `tokenizers` library."""

import json
import random
import shutil

import numpy as np
import pytest
import tokenizers
from huggingface_hub import hf_hub_download

import decoders
import devices
import task_models
from references import cosines
from task_models import TEXTS, tokens_of

F32 = "--target", "cpu", "--precision", "f32"
LONG = decoders.made_up_text(300).replace("\n", " ")


def text_flags(texts):
    return [word for text in texts for word in ("--text", text)]


def embeddings_in(results):
    return np.concatenate([np.load(result["outputs"]["embedding"]) for result in results])


def unit(x):
    return x / np.linalg.norm(x)


POOLINGS = {
    "bert": (None, False, lambda x: x.mean(0)),
    "distilbert": ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, True, lambda x: unit(x[0])),
    "xlm-roberta": (
        {"pooling_mode": ["max", "mean_sqrt_len_tokens"]},
        False,
        lambda x: np.r_[x.max(0), x.sum(0) / len(x) ** 0.5],
    ),
    "mpnet": ({"pooling_mode": "mean"}, True, lambda x: unit(x.mean(0))),
}


@pytest.mark.parametrize("name", task_models.ENCODERS)
def test_an_encoder_pools_as_its_files_say(hexport, hx, tmp_path, name):
    pooling, normalizes, pool = POOLINGS[name]
    model, tokenizer = task_models.save_encoder(name, tmp_path / "model", pooling, normalizes)
    report = hexport("compile", tmp_path / "model", *F32, "-o", tmp_path / "m.hxp", "--json").json
    most, texts = report["entries"][1]["inputs"][0]["shape"][1], [*TEXTS, "[a, b]", "", LONG]
    done = hexport("run", tmp_path / "m.hxp", *text_flags(texts), "-o", tmp_path, "--json")
    results, tokens = done.json["results"], [tokens_of(model, tokenizer, text, most) for text in texts]
    assert [(each["text"], each["truncated"]) for each in results] == [(text, text == LONG) for text in texts]
    assert f"1 text had to be cut to {most} tokens" in done.stderr
    assert (results[0]["entry"], results[-1]["entry"]) == ("sequence_length=64", f"sequence_length={most}")
    np.testing.assert_allclose(embeddings_in(results), list(map(pool, tokens)), atol=2e-4)
    np.testing.assert_allclose(np.load(results[1]["outputs"]["last_hidden_state"])[0], tokens[1], atol=2e-4)
    with pytest.warns(UserWarning, match="has been cut"):
        np.testing.assert_array_equal(hx.Model(tmp_path / "m.hxp").embed(texts), embeddings_in(results))


@pytest.fixture
def deploy(hexport, tmp_path, request):
    server = devices.Sshd(tmp_path)
    request.addfinalizer(server.stop)
    board = devices.Device(server, tmp_path / "board")
    flags = "--device", board.address, "-o", tmp_path / "fetched", "--json"
    return lambda *inputs: hexport("deploy", tmp_path / "m.hxp", *inputs, *flags, env=board.env).json["results"]


def test_files_of_text_calibrate_verify_and_run_on_a_board(hexport, sdk, deploy, tmp_path):
    model, tokenizer = task_models.save_encoder("bert", tmp_path / "model")
    compile_it = (
        "compile",
        tmp_path / "model",
        "--target",
        "iq-9075",
        "--shape",
        "sequence_length=32",
        "-o",
        tmp_path / "m.hxp",
    )
    assert "one on each line" in hexport(*compile_it, status=1).stderr
    lines = [decoders.made_up_text(2 + seed % 9, seed).replace("\n", " ") for seed in range(32)]
    (tmp_path / "typical.txt").write_text("\n".join(lines))
    hexport(*compile_it, "--calibrate", tmp_path / "typical.txt")
    (tmp_path / "mine.txt").write_bytes(("\ufeff" + "\r\n\r\n".join(TEXTS[:2])).encode())
    flags = "--against", tmp_path / "model", "--min-cosine", 0.99, "--json"
    assert hexport("verify", tmp_path / "m.hxp", tmp_path / "mine.txt", *flags).json["samples"] == 2
    awkward = "-x '$(a)'"
    expected = np.array([tokens_of(model, tokenizer, text, 32).mean(0) for text in [*TEXTS[:2], awkward]])
    assert cosines(embeddings_in(deploy(tmp_path / "mine.txt", f"--text={awkward}")), expected).min() > 0.995


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_photos_are_matched_with_texts(hexport, hx, deploy, photos, tmp_path, kind):
    parts, some, texts = (
        task_models.save_towers(kind, tmp_path / "model"),
        sorted(photos.iterdir())[:2],
        [*TEXTS[:3], "the </s> cat", LONG],
    )
    outputs, expected = task_models.matches_of(*parts, some, texts)
    hexport("compile", tmp_path / "model", *F32, "-o", tmp_path / "m.hxp")

    def run(*inputs):
        return hexport("run", tmp_path / "m.hxp", *inputs, "-o", tmp_path / "out", "--json").json["results"]

    np.testing.assert_allclose(embeddings_in(run(*some)), outputs.image_embeds, atol=1e-4)
    np.testing.assert_allclose(embeddings_in(run(*text_flags(texts))), outputs.text_embeds, atol=1e-4)
    for results in run(*some, *text_flags(texts)), deploy(*some, *text_flags(texts)):
        for result, row in zip(results, expected, strict=True):
            assert [each["label"] for each in result["top"]] == [texts[index] for index in np.argsort(-row)]
            np.testing.assert_allclose([each["probability"] for each in result["top"]], np.sort(row)[::-1], atol=1e-4)
    assert hx.Model(tmp_path / "m.hxp").predict(some[0], texts=texts).top[0].label == texts[expected[0].argmax()]


def test_on_an_npu_the_texts_need_no_calibration(hexport, sdk, photos, tmp_path):
    parts = task_models.save_towers("siglip", tmp_path / "model")
    hexport("compile", tmp_path / "model", "--target", "iq-9075", "--calibrate", photos, "-o", tmp_path / "m.hxp")
    _, expected = task_models.matches_of(*parts, [photos / "photo0.png"], TEXTS)
    for backend in "htp", "sim":
        flags = *text_flags(TEXTS), "--backend", backend, "-o", tmp_path, "--json"
        report = hexport("run", tmp_path / "m.hxp", photos / "photo0.png", *flags).json
        assert report["backend"] == backend
        for each in report["results"][0]["top"]:
            assert each["probability"] == pytest.approx(expected[0, each["index"]], abs=0.03)
    verify = "verify", tmp_path / "m.hxp", "--against", tmp_path / "model", "--json"
    assert hexport(*verify, photos, *text_flags(TEXTS)).json["top1_agreement"] >= 0.75
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    assert hexport(*verify, tmp_path / "texts.txt").json["cosines"][0]["cosine"] > 0.999


def hard_texts():
    """Runs of characters from many scripts, with marks, ligatures, odd spaces and special tokens between them."""
    draw = random.Random(0)
    starts = [0x20, 0x41, 0x61, 0xA0, 0x100, 0x300, 0x380, 0x400, 0x600, 0x900, 0xE00, 0x1100, 0x1E00, 0x2000, 0x2100]
    starts += [0x2460, 0x3000, 0x3040, 0x4E00, 0xAC00, 0xFB00, 0xFF00, 0x1D400, 0x1F600]
    words = [
        "the",
        "unbelievable",
        "İstanbul",
        "ΟΔΟΣ",
        "e\u0301",
        "<mask>",
        "[SEP]",
        "</s>",
        "a" * 120,
        "\t",
        "  ",
        "1,234.5",
        "\x7f",
    ]

    def piece():
        start = draw.choice(starts)
        run = "".join(chr(start + draw.randrange(64)) for _ in range(draw.randrange(1, 5)))
        return draw.choice([run, draw.choice(words), " "])

    return [text for _ in range(300) if (text := "".join(piece() for _ in range(12)).strip())]


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "google-bert/bert-base-cased",
        "google/siglip-base-patch16-224",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "FacebookAI/roberta-base",
    ],
)
def test_ids_are_those_of_the_tokenizers_library(hexport, tmp_path, name):
    path = hf_hub_download(name, "tokenizer.json")
    reference, texts = tokenizers.Tokenizer.from_file(path), hard_texts()
    reference.no_padding(), reference.no_truncation()
    task_models.save_stub_encoder(tmp_path / "model", reference.get_vocab_size())
    shutil.copy(path, tmp_path / "model/tokenizer.json")
    hexport(
        "compile",
        tmp_path / "model",
        *F32,
        "--shape",
        "sequence_length=512",
        "--outputs",
        "embedding",
        "-o",
        tmp_path / "m.hxp",
    )
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    results = hexport(
        "run", tmp_path / "m.hxp", tmp_path / "texts.txt", "--save-inputs", "-o", tmp_path, "--json"
    ).json["results"]
    for text, result in zip(texts, results, strict=True):
        ids, mask = (np.load(result["inputs"][port])[0] for port in ("input_ids", "attention_mask"))
        assert ids[mask == 1].tolist() == reference.encode(text).ids[:512], json.dumps(text)

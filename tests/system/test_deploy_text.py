"""`deploy` of a language model, over a real sshd to the x86-64 runner."""

import numpy as np
import pytest

import adapters
import decoders
import devices
import vlms
from tokenizer_families import save_tiny_model, tokenizer_text

AWKWARD = """-a 'b' "c"\n$(touch made) `touch made` \\ * é\n"""


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    server = devices.Sshd(tmp_path_factory.mktemp("sshd"))
    yield devices.Device(server, tmp_path_factory.mktemp("home") / "device")
    server.stop()


@pytest.fixture(scope="module")
def bundle(hexport, tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("model"), tokenizer_text("qwen"))
    hexport("compile", folder, "--target", "cpu", "--precision", "f32", "--context", 256, "-o", folder / "m.hxp")
    return folder / "m.hxp"


@pytest.fixture
def deploy(hexport, device, bundle, tmp_path):
    def run(*flags, **options):
        return hexport("deploy", bundle, "--device", device.address, "-o", tmp_path, *flags, env=device.env, **options)

    return run


@pytest.mark.parametrize(
    "flags",
    [
        ["--prompt", AWKWARD, "--prompt", "", "--system", AWKWARD, "--chat-template", "qwen3", "--no-thinking"],
        ["--prompt-file", "my prompt.txt", "--chat-template", "my template.json", "--top-k", 0, "--top-p", 0.8],
        ["--messages", "so far.json", "--tools", "tools.json", "--chat-template", "mine.jinja"],
        ["--prompt", "<|im_end|>", "--raw", "--temperature", 0],
        ["--tokens", "1,2,3", "--seed", 7],
    ],
    ids=["chat", "files", "tools", "raw", "tokens"],
)
def test_the_device_says_what_the_host_does(hexport, deploy, bundle, tmp_path, flags):
    (tmp_path / "my prompt.txt").write_text(AWKWARD)
    (tmp_path / "my template.json").write_text('{"user_prefix": "Q: "}')
    (tmp_path / "so far.json").write_text('[{"role": "user", "content": "Hi"}]')
    (tmp_path / "tools.json").write_text('[{"name": "clock"}]')
    (tmp_path / "mine.jinja").write_text("{{ tools[0].name }}: {{ messages[0].content }}")
    flags = *flags, "--max-tokens", 8, "--json"
    answer = deploy(*flags, cwd=tmp_path).json
    expected = hexport("generate", bundle, *flags, cwd=tmp_path).json["turns"]
    for key in ("prompt_ids", "tokens"):
        assert [turn[key] for turn in answer["turns"]] == [turn[key] for turn in expected]
    assert answer["comparison"] == {"backend": "cpu", "identical": True, "same_tokens": 8, "passed": True}
    assert (tmp_path / "reply.txt").read_bytes().decode() == "".join(turn["text"] + "\n" for turn in expected)


def test_photos_embeddings_and_adapters_go_to_the_device(hexport, device, photos, tmp_path):
    decoder = decoders.save_decoder("llama", tmp_path / "llama")
    adapter = adapters.train(decoder, tmp_path / "my adapter", list(range(40)))
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(3, decoders.SIZES["hidden_size"])))
    for checkpoint, flags in [
        (vlms.save_vlm(tmp_path / "vlm"), ["--image", photos / "photo0.png", "--max-tiles", 1]),
        (decoder, ["--raw", "--embeddings", tmp_path / "rows.npy", "--lora", adapter, "--lora-scale", 1.5]),
    ]:
        bundle = tmp_path / "m.hxp"
        hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "--lora-rank", 4, "-o", bundle)
        flags += ["--prompt", "sun", "--max-tokens", 8, "--json"]
        answer = hexport("deploy", bundle, "--device", device.address, "-o", tmp_path, *flags, env=device.env).json
        assert answer["tokens"] == hexport("generate", bundle, *flags).json["tokens"]
        assert answer["comparison"]["identical"]


def test_rates_are_printed_and_mistakes_named(deploy):
    assert "tokens/s, wrote 4 at" in deploy("--prompt", "x", "--max-tokens", 4).stdout
    assert "no room for a reply" in deploy("--raw", "--prompt", "x", "--prompt", "y", status=1).stderr
    assert "either inputs or" in deploy(status=2).stderr
    assert "repeat --prompt" in deploy("--chat", status=2).stderr
    assert "not for a language model" in deploy("--prompt", "x", "--runs", 3, status=2).stderr


@pytest.mark.usefixtures("sdk")
def test_an_emulated_npu_gets_a_twin_and_says_what_transformers_would(hexport, device, tmp_path):
    checkpoint, text = decoders.save_decoder("llama", tmp_path / "llama"), tmp_path / "text.txt"
    text.write_text(decoders.made_up_text(1500))
    flags = ["--target", "iq-9075", "--context", 64, "--calibrate", text, "--emulate", 0, "-o", tmp_path / "m.hxp"]
    hexport("compile", checkpoint, *flags)
    prompt = decoders.encode(checkpoint, text.read_text())[:40]
    request = ["--tokens", prompt, "--max-tokens", 4, "--temperature", 0, "--kv-update-method", "pointer-shift"]
    answer = hexport(
        "deploy", tmp_path / "m.hxp", "--device", device.address, *request, "-o", tmp_path, "--json", env=device.env
    ).json
    assert (answer["backend"], answer["emulated"], answer["comparison"]["backend"]) == ("htp", True, "sim")
    assert decoders.regrets(decoders.load(checkpoint), prompt, answer["tokens"]).max() < 0.05


def test_only_an_earlier_reply_is_replaced(deploy, tmp_path):
    flags, reply = ("--max-tokens", 1, "--raw", "--no-compare"), tmp_path / "reply.txt"
    for _ in range(2):
        deploy("--prompt", "Hi", *flags)
    assert "would destroy an input" in deploy("--prompt-file", reply, *flags, status=1).stderr
    reply.write_text("my own words")
    assert "would be overwritten" in deploy("--prompt", "Hi", *flags, status=1).stderr
    assert reply.read_text() == "my own words"

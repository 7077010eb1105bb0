"""Generation from C and from Python, against Transformers and PEFT."""

import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import torch
from PIL import Image

import adapters
import decoders
import vlms
from c_api import FAILED, INVALID_ARGUMENT, NULL, call, ffi, handle, lib, result, sized
from embedding import python

PROMPT = "sunt ir aeo"


def greedy(model, prompt, count=8):
    return model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)[0, len(prompt) :].tolist()


@pytest.fixture(scope="module")
def model(talker):
    return decoders.load(talker.checkpoint)


@pytest.fixture(scope="module")
def prompt(talker):
    return decoders.encode(talker.checkpoint, PROMPT)


@pytest.fixture(scope="module")
def decode(talker):
    return tokenizers.Tokenizer.from_file(str(talker.checkpoint / "tokenizer.json")).decode


@pytest.fixture
def chat(hx, talker):
    return hx.Chat(talker.bundle)


def answer(chat, text=PROMPT, max_tokens=8, **options):
    pieces = list(chat.generate(text, max_tokens=max_tokens, **options))
    reply = chat.finish()
    assert "".join(pieces) == reply.text
    return reply


def test_c_streams_the_reply_of_transformers(talker, model, prompt, decode):
    chat, pieces = handle("Chat", "chat_load", bytes(talker.bundle), NULL), []
    info = result("HexportChatInfo*", "chat_info", chat)
    assert (ffi.string(info.target), info.backend, info.takes_images) == (b"cpu", lib().HEXPORT_BACKEND_CPU, 0)
    assert (info.context, info.lora_rank) == (96, 4)

    @ffi.callback("int(char*, size_t, void*)")
    def on_text(text, size, most):
        pieces.append(ffi.unpack(text, size + 1).decode())
        return len(pieces) == ffi.cast("size_t", most)

    message = sized("HexportMessage", text=PROMPT.encode(), max_tokens=8, on_text=on_text)
    reply, expected = result("HexportReply*", "chat_generate", chat, message), greedy(model, prompt)
    assert (ffi.unpack(reply.tokens, reply.token_count), reply.stop) == (expected, lib().HEXPORT_STOP_MAX_TOKENS)
    assert (reply.prompt_tokens, reply.cached_tokens, reply.encode_ms) == (len(prompt), 0, 0)
    assert min(reply.prefill_ms, reply.decode_ms) > 0
    assert {piece[-1] for piece in pieces} == {"\0"}
    assert (
        "".join(piece[:-1] for piece in pieces) == ffi.unpack(reply.text, reply.text_bytes).decode() == decode(expected)
    )

    call("chat_start", chat, NULL)
    message.user_data = ffi.cast("void*", len(pieces) + 2)
    reply = result("HexportReply*", "chat_generate", chat, message)
    assert reply.stop == lib().HEXPORT_STOP_CANCELLED and 2 <= reply.token_count < 8


def test_c_refuses_what_a_chat_cannot_take(talker, classifier, photos):
    place, path = ffi.new("HexportChat**"), bytes(talker.bundle)
    assert "load it as a model" in call("chat_load", bytes(classifier[1]), NULL, place, status=FAILED)
    assert "load it as a chat" in call("model_load", path, NULL, ffi.new("HexportModel**"), status=FAILED)
    for options, status in [({"entry": b"1"}, INVALID_ARGUMENT), ({"npu_settings": [b"npu=1"]}, FAILED)]:
        assert "no use for" in call("chat_load", path, sized("HexportLoadOptions", **options), place, status=status)
    chat, photo = handle("Chat", "chat_load", path, NULL), sized("HexportImage", path=bytes(photos / "photo0.png"))
    for fields, status, said in [
        ({}, INVALID_ARGUMENT, "'text' is NULL"),
        ({"text": b"a", "images": [photo]}, INVALID_ARGUMENT, "takes no photos"),
        ({"text": b"caf\xe9"}, FAILED, "UTF-8"),
    ]:
        assert said in call("chat_generate", chat, sized("HexportMessage", **fields), NULL, status=status)


def test_each_turn_sees_those_before_it(chat, talker, model, prompt):
    first = answer(chat)
    with pytest.raises(Exception, match="no room for a reply in a context of 96"):
        chat.generate(decoders.made_up_text(96))
    second, so_far = answer(chat, " mu"), [*prompt, *first.tokens, *decoders.encode(talker.checkpoint, " mu")]
    assert (first.tokens, second.tokens) == (greedy(model, prompt), greedy(model, so_far))
    assert (second.prompt_tokens, second.cached_tokens) == (len(so_far), len(prompt) + 7)
    chat.start()
    assert answer(chat).tokens == first.tokens
    chat.start(temperature=0.1, seed=1)
    whole = answer(chat, max_tokens=None)
    assert (whole.stop, whole.prompt_tokens + len(whole.tokens)) == ("context_full", chat.context)


def test_the_options_are_the_commands(hexport, chat, talker):
    options = {"system": "ae", "chat_template": "chatml", "temperature": 1.5, "top_k": 20, "top_p": 0.7, "seed": 2**63}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    expected = hexport("generate", talker.bundle, "--prompt", PROMPT, "--max-tokens", 8, *flags, "--json").json
    chat.start(**options)
    reply = answer(chat)
    assert (reply.tokens, reply.prompt_tokens) == (expected["tokens"], expected["prompt_tokens"])


def test_a_reply_is_written_only_as_it_is_read(hx, chat, talker, model, prompt):
    with pytest.raises(hx.UsageError, match="no reply"):
        chat.finish()
    pieces = chat.generate(PROMPT)
    read = next(pieces) + next(pieces)
    reply = chat.finish()
    assert (reply.text, reply.stop, list(pieces)) == (read, "cancelled", [])
    assert reply.tokens == greedy(model, prompt, len(reply.tokens))

    older = chat.generate(PROMPT)
    next(older)
    newer = chat.generate(PROMPT, max_tokens=4)
    assert list(older) == [] and "".join(newer) == chat.finish().text

    unread = chat.generate(PROMPT)
    next(unread)
    chat.close()
    assert list(unread) == []


def test_python_may_exit_in_the_middle_of_a_reply(site, talker):
    program = (
        f"import hexport; pieces = hexport.generate({str(talker.bundle)!r}, 'a'); next(pieces); raise SystemExit(3)"
    )
    assert python(site, "-c", program, status=3, timeout=60).stderr == ""


def test_separate_chats_run_on_separate_threads(hx, talker, model, prompt, decode):
    memory = talker.bundle.read_bytes()
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda _: "".join(hx.generate(memory, PROMPT, max_tokens=8, threads=2, raw=True)), range(8))
    assert set(texts) == {decode(greedy(model, prompt))}


def test_adapters_give_what_peft_does(hx, chat, talker, model, prompt, decode, tmp_path, caplog):
    chat.attach_lora("mine", talker.adapter)
    expected = {scale: greedy(adapters.load(talker.checkpoint, talker.adapter, scale), prompt) for scale in (1, 0.5)}
    assert len({tuple(tokens) for tokens in [*expected.values(), greedy(model, prompt)]}) == 3
    for name, scale in [("mine", 1), (None, 1), ("mine", 0.5)]:
        chat.use_lora(name, scale)
        chat.start()
        assert answer(chat).tokens == (expected[scale] if name else greedy(model, prompt))
    pieces = hx.generate(talker.bundle, PROMPT, max_tokens=8, lora=talker.adapter, lora_scale=0.5)
    assert "".join(pieces) == decode(expected[0.5]) and not caplog.records

    config = shutil.copytree(talker.adapter, tmp_path / "other") / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "/models/another"}))
    chat.attach_lora("other", config.parent)
    assert [(record.levelno, "another model" in record.message) for record in caplog.records] == [
        (logging.WARNING, True)
    ]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda chat: chat.start(temperature=-1), ValueError, "temperature"),
        (lambda chat: chat.start(top_k=-1), ValueError, "'top_k' is -1"),
        (lambda chat: chat.start(top_p=0), ValueError, "above 0"),
        (lambda chat: chat.start(raw=True, system="a"), ValueError, "cannot go with"),
        (lambda chat: chat.start(chat_template="chatlm"), ValueError, "chatml"),
        (lambda chat: chat.start(topk=1), TypeError, "'topk'"),
        (lambda chat: chat.generate("a", max_tokens=0), ValueError, "'max_tokens' is 0"),
        (lambda chat: chat.generate("a\0b"), ValueError, "null character"),
        (lambda chat: chat.generate(["a"]), TypeError, "not list"),
        (lambda chat: chat.use_lora("mine"), ValueError, "no adapter named 'mine'"),
        (lambda chat: chat.attach_lora("mine", "missing"), Exception, "missing"),
    ],
)
def test_a_mistake_raises_and_changes_nothing(chat, model, prompt, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(chat)
    assert answer(chat).tokens == greedy(model, prompt)


def test_images_in_any_form_give_the_reply_of_transformers(hexport, hx, photos, tmp_path):
    checkpoint, files = vlms.save_vlm(tmp_path / "vlm"), [photos / "photo0.png", photos / "photo1.png"]
    hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp")
    chat, reference = hx.Chat(tmp_path / "m.hxp"), vlms.Reference(checkpoint)
    reply = answer(chat, image=[Image.open(files[0]), files[1]])
    assert reply.tokens == reference.greedy(reference.prepare(files, [PROMPT]), 8)
    assert chat.takes_images and reply.encode_ms > 0
    chat.start(max_tiles=1)
    reply = answer(chat, image=np.asarray(Image.open(files[0])))
    assert reply.tokens == reference.greedy(reference.prepare(files[:1], [PROMPT], do_image_splitting=False), 8)


def test_an_npus_bundle_generates_on_the_emulator(hexport, hx, sdk, talker, model, prompt, tmp_path):
    (text := tmp_path / "text.txt").write_text(decoders.made_up_text(1500))
    flags = "--target", "iq-9075", "--context", 32, "--calibrate", text, "--emulate", 0, "-o", tmp_path / "npu.hxp"
    hexport("compile", talker.checkpoint, *flags, "--variants", "1,2")
    chat = hx.Chat(tmp_path / "npu.hxp")
    assert (chat.backend, chat.emulated) == ("htp", True)
    assert decoders.regrets(model, prompt, answer(chat, max_tokens=4).tokens).max() < 0.2

"""Sampling, stop texts, schemas and tools in `generate`, and in Python, which goes through the C interface."""

import collections
import json
import shutil

import pytest
import torch
import transformers

import decoders
import schemas
import serving
from chats import REAL_TEMPLATES
from test_server import PLACE, TOOLS, greedy

ASK = ("--prompt", "tam sol", "--max-tokens", 30, "--json")


@pytest.fixture(scope="module")
def model(chatter):
    return decoders.load(chatter.checkpoint)


@pytest.fixture(scope="module")
def tokenizer(chatter):
    return transformers.AutoTokenizer.from_pretrained(chatter.checkpoint)


@pytest.fixture
def as_file(tmp_path):
    def write(value):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        path.write_text(json.dumps(value, ensure_ascii=False), "utf-8")
        return path

    return write


def test_penalties(hexport, chatter, model):
    def penalize(tokens, logits):
        for token, count in collections.Counter(tokens[0, len(prompt) :].tolist()).items():
            logits[0, token] -= -1.5 + 0.9 * count
        return logits

    flags = "--temperature", 0, "--repetition-penalty", 1.3, "--presence-penalty", -1.5, "--frequency-penalty", 0.9
    reply = hexport("generate", chatter.bundle, *ASK, *flags).json
    prompt = reply["prompt_ids"]
    assert (
        reply["tokens"]
        == greedy(model, prompt, 30, repetition_penalty=1.3, logits_processor=[penalize])
        != greedy(model, prompt, 30)
    )


def test_min_p_keeps_the_tokens_that_transformers_keeps(hx, chatter, model, tokenizer):
    logits = torch.tensor(decoders.log_probabilities(model, tokenizer.encode("tam sol"))[-1:])
    expected = set(transformers.MinPLogitsWarper(0.4)(None, logits)[0].isfinite().nonzero().ravel().tolist())
    chat, drawn = hx.Chat(chatter.bundle), set()
    for seed in range(40 * len(expected)):
        chat.start(raw=True, temperature=1, min_p=0.4, seed=seed)
        list(chat.generate("tam sol", max_tokens=1))
        drawn |= set(chat.finish().tokens)
    assert drawn == expected
    assert len(expected) > 2


def test_the_checkpoint_gives_the_defaults(hexport, hx, chatter, tmp_path):
    checkpoint, bundle = shutil.copytree(chatter.checkpoint, tmp_path / "checkpoint"), tmp_path / "m.hxp"
    wishes = {"temperature": 1.4, "top_k": 9, "top_p": 0.8, "min_p": 0.01, "repetition_penalty": 1.2}
    (checkpoint / "generation_config.json").write_text(json.dumps(wishes | {"do_sample": True}))
    hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "-o", bundle)
    for own in ({}, {"temperature": 0}, {"top_k": 0, "repetition_penalty": 1}):
        given, all_of_them = (
            [f"--{name.replace('_', '-')}={value}" for name, value in each.items()] for each in (own, wishes | own)
        )
        expected = hexport("generate", chatter.bundle, *ASK, *all_of_them).json["text"]
        assert hexport("generate", bundle, *ASK, *given).json["text"] == expected
        assert "".join(hx.generate(bundle, "tam sol", max_tokens=30, **own)) == expected
        with serving.serve(bundle) as server:
            body = {"messages": [{"role": "user", "content": "tam sol"}], "max_tokens": 30, "seed": 0}
            assert server.ask("/v1/chat/completions", body | own)[1]["choices"][0]["message"]["content"] == expected


def test_stop_texts_scores_and_schemas(hexport, hx, chatter, as_file):
    whole = hexport("generate", chatter.bundle, *ASK, "--temperature", 0, "--logprobs", 2).json
    stop, chat = whole["text"][9:13], hx.Chat(chatter.bundle)
    cut = hexport("generate", chatter.bundle, *ASK, "--temperature", 0, "--stop", stop).json
    assert (cut["text"], cut["stop"]) == (whole["text"].split(stop)[0], "stop_text")
    chat.start(stop=stop, logprobs=2)
    assert ("".join(chat.generate("tam sol")), chat.finish().stop) == (cut["text"], "stop_text")
    expected = [[top["logprob"] for top in entry["top"]] for entry in whole["logprobs"][: len(cut["tokens"])]]
    assert [[top.logprob for top in entry.top] for entry in chat.finish().logprobs] == expected

    formed = hexport("generate", chatter.bundle, *ASK, "--temperature", 0, "--schema", as_file(PLACE)).json["text"]
    schemas.validate(json.loads(formed), PLACE)
    chat.start(schema=PLACE)
    with pytest.raises(hx.Error, match="multipleOf"):
        chat.start(schema={"multipleOf": 2})
    assert "".join(chat.generate("tam sol", max_tokens=30)) == formed


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("qwen3", "<tool_call>"),
        ("llama3_1", "{"),
        ("phi4_mini", "<|tool_call|>"),
        ("gemma3", "<tool_call>"),
        (None, "[TOOL_CALLS]"),
    ],
)
def test_each_notation_of_calls(hexport, chatter, tokenizer, as_file, tmp_path, name, opening):
    """The last template offers tools in Mistral's notation, but like SmolLM3's and Granite's it writes no calls."""
    template = REAL_TEMPLATES / f"{name}.jinja" if name else tmp_path / "own.jinja"
    if not name:
        template.write_text(
            "{{ tools | tojson }} Say [TOOL_CALLS]."
            "{% for one in messages %}{{ one.role }}: {{ one.content }}{% endfor %}"
        )
    common = "generate", chatter.bundle, "--chat-template", template, "--tools", as_file(TOOLS), "--json"
    reply = hexport(*common, "--prompt", "Rain?", "--tool-choice", "weather").json
    (call,) = reply["tool_calls"]
    schemas.validate(call["arguments"], PLACE)
    assert reply["text"].lstrip().startswith(opening)
    assert "Forecasts." in tokenizer.decode(reply["prompt_ids"])

    made = {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": call}]}
    talk = [{"role": "user", "content": "Rain?"}, made, {"role": "tool", "content": "wet <|im_end|>"}]
    prompt = hexport(*common, "--messages", as_file(talk), "--tool-choice", "auto", "--max-tokens", 0).json[
        "prompt_ids"
    ]
    assert json.dumps(call["arguments"], ensure_ascii=False) in tokenizer.decode(prompt)
    assert "wet <|im_end|>" in tokenizer.decode(prompt, skip_special_tokens=True)


def test_a_notation_that_is_not_json_is_refused(hexport, chatter, as_file):
    flags = "--chat-template", REAL_TEMPLATES / "qwen3_coder.jinja", "--tools", as_file(TOOLS), "--tool-choice", "auto"
    assert "cannot read" in hexport("generate", chatter.bundle, *ASK, *flags, status=2).stderr


def test_tools_and_messages_in_python(hx, chatter, tokenizer):
    chat, talk = (
        hx.Chat(chatter.bundle),
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Rain?"}],
    )
    chat.start(tools=TOOLS, tool_choice="weather")
    list(chat.generate(talk))
    (call,) = chat.finish().tool_calls
    schemas.validate(call.arguments, PLACE)
    result = {"role": "tool", "content": "wet"}
    list(chat.generate([result], max_tokens=1))
    whole = [*talk, {"role": "assistant", "tool_calls": [{"function": vars(call)}]}, result]
    assert chat.finish().prompt_tokens == len(
        tokenizer.apply_chat_template(whole, TOOLS, add_generation_prompt=True, return_dict=False)
    )


def test_a_chat_drops_its_oldest_turns_if_asked(hexport, chatter, tokenizer):
    prompts = [word for letter in "bcdfg" for word in ("--prompt", letter * 600)]
    command = "generate", chatter.bundle, "--system", "Be brief.", *prompts, "--max-tokens", 4, "--json"
    assert "--drop-turns" in hexport(*command, status=1).stderr
    last = hexport(*command, "--drop-turns").json
    seen = tokenizer.decode(last["prompt_ids"])
    assert [text in seen for text in ("Be brief.", "c" * 9, "d" * 600, "g" * 600)] == [True, False, True, True]
    assert last["dropped_turns"] == 1

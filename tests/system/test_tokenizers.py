"""Prompts become the tokens that the `tokenizers` library and Transformers' chat templates make of them."""

import functools
import json

import pytest
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from chats import REAL_TEMPLATES
from tokenizer_families import SENTENCEPIECE, save_tiny_model, tokenizer_text, unicode_text

FAMILIES = ["smollm2", "llama3", "qwen"]
SPECIAL_TOKENS = {"bos_token": "<|begin_of_text|>"}
text_of = functools.cache(tokenizer_text)


@pytest.fixture(scope="module")
def bundle_with(hexport, tmp_path_factory):
    @functools.cache
    def compile_tiny(family, chat_template=None):
        folder = save_tiny_model(tmp_path_factory.mktemp(family), text_of(family), chat_template, **SPECIAL_TOKENS)
        hexport("compile", folder, "--target", "cpu", "--precision", "f32", "-o", folder / "m.hxp")
        return folder / "m.hxp"

    return compile_tiny


@pytest.fixture
def check_tokens(hexport, bundle_with, tmp_path):
    def check(family, text):
        (tmp_path / "text").write_text(text, encoding="utf-8")
        flags = "--raw", "--prompt-file", tmp_path / "text", "--max-tokens", 0, "--json"
        actual = hexport("generate", bundle_with(family), *flags).json["prompt_ids"]
        expected = Tokenizer.from_str(text_of(family)).encode(text).ids
        wrong = next((at for at, (a, b) in enumerate(zip(actual, expected, strict=False)) if a != b), None)
        assert (wrong, len(actual)) == (None, len(expected))

    return check


@pytest.mark.parametrize("family", FAMILIES)
def test_prose(check_tokens, shared, family):
    check_tokens(family, (shared / "data/wikitext-2/evaluation.txt").read_text(encoding="utf-8"))


@pytest.mark.parametrize("family", FAMILIES + SENTENCEPIECE)
def test_generated_unicode(check_tokens, family):
    check_tokens(family, unicode_text(1, 30_000))


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
def test_every_character_of_the_planes_in_use(check_tokens, family):
    """What follows a character shows its class: a contraction joins only other punctuation, and marks get sorted."""
    codes = [code for code in range(0x34000) if code != ord("\r") and not 0xD800 <= code < 0xE000]
    for pattern in ("{}'s", "1{}12  {}", "a\u0345{}\u0334"):
        check_tokens(family, "".join(pattern.replace("{}", chr(code)) for code in codes))


def test_huge_words(check_tokens):
    """Each would take minutes in quadratic time."""
    check_tokens("qwen", "the" * 70_000 + " " * 200_000 + "a" + "\u0301\u0316" * 50_000)


def test_carriage_returns(hexport, bundle_with):
    text = "a\r\nb \r\n\r\n c.\r\r"
    answer = hexport("generate", bundle_with("qwen"), "--raw", "--prompt", text, "--max-tokens", 0, "--json").json
    assert answer["prompt_ids"] == Tokenizer.from_str(text_of("qwen")).encode(text).ids


def jinja_of(name):
    return (REAL_TEMPLATES / f"{name}.jinja").read_text("utf-8")


def family_of(template):
    return "llama3" if template.startswith("llama") else "qwen"


def check_chat(hexport, bundle, family, jinja, *flags, system=None, **variables):
    """Two turns, of which the second holds whatever the model said to the first."""
    reference = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(text_of(family)), chat_template=jinja)
    reference.bos_token = SPECIAL_TOKENS["bos_token"]
    prompts = ["\n Who's there?\u001c\u3000", "\u0301 And </think> then? \n"]
    flags += ("--system", system) if system else ()
    flags += "--prompt", prompts[0], "--prompt", prompts[1], "--max-tokens", 6, "--json"
    messages = [{"role": "system", "content": system}] if system else []
    for prompt, turn in zip(prompts, hexport("generate", bundle, *flags).json["turns"], strict=True):
        messages.append({"role": "user", "content": prompt})
        expected = reference.apply_chat_template(messages, add_generation_prompt=True, return_dict=False, **variables)
        assert turn["prompt_ids"] == expected
        messages.append({"role": "assistant", "content": turn["text"]})


@pytest.mark.parametrize("name", ["llama3_2", "smollm2", "qwen3"])
def test_a_checkpoints_template_is_run(hexport, bundle_with, name):
    jinja, family = jinja_of(name), family_of(name)
    for system in (None, " Be brief.\n"):
        check_chat(hexport, bundle_with(family, jinja), family, jinja, system=system)


@pytest.mark.parametrize("name", ["llama3", "llama3.1", "llama3.2", "smollm2", "qwen2.5", "qwen3"])
def test_a_template_is_given_by_name(hexport, bundle_with, name):
    jinja, family = jinja_of(name.replace(".", "_")), family_of(name)
    check_chat(hexport, bundle_with(family), family, jinja, "--chat-template", name)


@pytest.mark.parametrize("family", SENTENCEPIECE)
def test_a_chat_in_sentencepiece(hexport, bundle_with, family):
    bundle, reference = bundle_with(family, jinja_of("smollm2")), Tokenizer.from_str(text_of(family))
    check_chat(hexport, bundle, family, jinja_of("smollm2"), system=" Be brief.\n")
    for seed in range(12):
        reply = hexport("generate", bundle, "--prompt", "Hi", "--max-tokens", 3, "--seed", seed, "--json").json
        assert "\ufffd" in reply["text"] or reply["text"] == reference.decode(reply["tokens"])


def test_thinking_is_turned_off(hexport, bundle_with):
    jinja = jinja_of("qwen3")
    check_chat(hexport, bundle_with("qwen", jinja), "qwen", jinja, "--no-thinking", enable_thinking=False)


def test_a_template_is_given_as_a_file(hexport, bundle_with, tmp_path):
    file = tmp_path / "template.json"
    affixes = {f"{role}_prefix": f"{role}: " for role in ("system", "user", "assistant")}
    affixes |= {f"{role}_suffix": "<|im_end|>" for role in ("system", "user", "assistant")}
    file.write_text(json.dumps({"begin": "<|endoftext|>", **affixes}))
    jinja = "<|endoftext|>{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}assistant: "
    check_chat(hexport, bundle_with("qwen"), "qwen", jinja, "--chat-template", file, system="Be brief.")

    file.write_text('{"user": "Q: "}')
    refused = hexport("generate", bundle_with("qwen"), "--prompt", "x", "--chat-template", file, status=1)
    assert '"user" is no part of a chat template' in refused.stderr


def test_a_model_without_a_template_continues_but_does_not_chat(hexport, bundle_with):
    answer = hexport("generate", bundle_with("llama3"), "--prompt", "x", "--max-tokens", 1, "--json").json
    assert answer["prompt_ids"] == Tokenizer.from_str(text_of("llama3")).encode("x").ids
    assert "no chat template" in hexport("generate", bundle_with("llama3"), "--chat", status=1, input="x\n").stderr

"""A tiny model whose tokens are bytes, and conversations to put to it and to Transformers."""

import importlib.metadata
import json
from pathlib import Path

import tokenizers
import transformers

from tokenizer_families import save_tiny_model

CONTROLS = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|user|>", "<|assistant|>", "<|eot_id|>", "<|end_header_id|>"]
CONTROLS += ["<|start_header_id|>", "<start_of_turn>", "<end_of_turn>", "[INST]", "[/INST]", "[TOOL_CALLS]"]

# TRL keeps copies of the templates of many checkpoints, gated ones too.
REAL_TEMPLATES = Path(str(importlib.metadata.distribution("trl").locate_file("trl/chat_templates")))

ARGUMENTS = {"town": "Zürich", "days": 2, "units": {"metric": True, "step": 0.5}, "hours": [6, None]}
SCHEMA = {
    "town": {"type": "string", "description": 'Its name, as "Bern" <or so>.'},
    "days": {"type": "integer", "description": "How far ahead.", "enum": [1, 2], "default": 1},
    "units": {"type": "object", "description": "Of the answer.", "properties": {"metric": {"type": "boolean"}}},
    "hours": {"type": "array", "description": "Of the day.", "items": {"type": "number"}, "nullable": True},
}
PARAMETERS = {"type": "object", "properties": SCHEMA, "required": ["town"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "It's so.", "parameters": PARAMETERS}}]
CALL = {"id": "a1b2c3d4e", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}

SMALL_TALK = [
    {"role": "user", "content": "\n Who's there?\u3000"},
    {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nMe. "},
    {"role": "user", "content": "And then?"},
]
TOOL_TALK = [
    {"role": "system", "content": " Be brief.\n"},
    {"role": "user", "content": "Will it rain?"},
    {"role": "assistant", "content": "", "reasoning": "I must ask.", "tool_calls": [CALL], "refusal": None},
    {"role": "tool", "name": "weather", "tool_call_id": CALL["id"], "content": '{"rain": false}'},
]


def make_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({letter: at for at, letter in enumerate(alphabet)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.add_special_tokens(CONTROLS)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", eos_token="</s>")


class Talker:
    """The checkpoint, and a bundle of it with no template of its own."""

    def __init__(self, hexport, folder):
        self.hexport, self.folder, self.tokenizer = hexport, folder, make_tokenizer()
        self.checkpoint = save_tiny_model(folder / "checkpoint", self.tokenizer.backend_tokenizer.to_str())
        self.tokenizer.save_pretrained(self.checkpoint)
        self.bundle = folder / "m.hxp"
        hexport("compile", self.checkpoint, "--target", "cpu", "--precision", "f32", "-o", self.bundle)

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")
        return self.folder / name

    def run(self, template, messages=SMALL_TALK, tools=None, **options):
        flags = ["--chat-template", self.write("chat.jinja", template), "--max-tokens", 0, "--json"]
        flags += ["--messages", self.write("messages.json", json.dumps(messages))]
        flags += ["--tools", self.write("tools.json", json.dumps(tools))] if tools else []
        return self.hexport("generate", self.bundle, *flags, **options)

    def check(self, template, messages=SMALL_TALK, tools=None):
        """hexport gives Transformers' ids, or fails where Transformers does. Returns whether there were ids."""
        try:
            expected = self.tokenizer.apply_chat_template(
                messages, tools, chat_template=template, add_generation_prompt=True, return_dict=False
            )
        except Exception:
            assert "chat template" in self.run(template, messages, tools, status=1).stderr
            return False
        actual = self.run(template, messages, tools).json["prompt_ids"]
        assert actual == expected, f"{self.tokenizer.decode(actual)!r}\nis not\n{self.tokenizer.decode(expected)!r}"
        return True

"""A checkpoint's chat template is found, run and kept as in Transformers, and one that cannot be run stops compile."""

import json
import shutil

import pytest
import transformers

from chats import REAL_TEMPLATES, SMALL_TALK, TOOL_TALK, TOOLS, Talker

F32 = "--target", "cpu", "--precision", "f32"


@pytest.fixture(scope="module")
def talker(hexport, tmp_path_factory):
    return Talker(hexport, tmp_path_factory.mktemp("talker"))


@pytest.fixture
def checkpoint(talker, tmp_path):
    return shutil.copytree(talker.checkpoint, tmp_path / "checkpoint")


def in_parts(messages):
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


def check_real_template(talker, name):
    template = (REAL_TEMPLATES / f"{name}.jinja").read_text("utf-8")
    chats = [(SMALL_TALK[:1], None), (SMALL_TALK, None), (TOOL_TALK[:2], TOOLS), (TOOL_TALK, TOOLS)]
    if not name.startswith(
        ("smolvlm", "idefics", "llava")
    ):  # Transformers loses a string there, and we make it a part.
        assert any([talker.check(template, *chat) for chat in chats])
    for messages, tools in chats[1::2]:
        talker.check(template, in_parts(messages), tools)


@pytest.mark.parametrize(
    "name", ["smollm2", "smolvlm", "qwen3", "qwen3_coder", "llama3_2", "gemma3", "gemma4", "mistral_v3", "gptoss"]
)
def test_a_real_template_with_tools(talker, name):
    check_real_template(talker, name)


@pytest.mark.long
@pytest.mark.parametrize("name", sorted(path.stem for path in REAL_TEMPLATES.glob("*.jinja")))
def test_every_real_template(talker, name):
    check_real_template(talker, name)


def check_own_template(hexport, checkpoint, tools=None):
    """Two turns, of which the second holds whatever the model said to the first."""
    hexport("compile", checkpoint, *F32, "-o", checkpoint / "m.hxp")
    (checkpoint / "tools.json").write_text(json.dumps(tools))
    flags = ["--prompt", "Hi", "--prompt", "Why?", "--max-tokens", 2, "--json"]
    flags += ["--tools", checkpoint / "tools.json"] if tools else []
    reference, messages = transformers.AutoTokenizer.from_pretrained(checkpoint), []
    for prompt, turn in zip(
        ("Hi", "Why?"), hexport("generate", checkpoint / "m.hxp", *flags).json["turns"], strict=True
    ):
        messages.append({"role": "user", "content": prompt})
        expected = reference.apply_chat_template(messages, tools, add_generation_prompt=True, return_dict=False)
        assert turn["prompt_ids"] == expected
        messages.append({"role": "assistant", "content": turn["text"]})


def chatml(before="", text="m.content", reply=""):
    turns = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ " + text + " }}<|im_end|>\n{% endfor %}"
    return before + turns + "{% if add_generation_prompt %}<|im_start|>assistant\n" + reply + "{% endif %}"


VARIANTS = {
    "a system prompt in a variable": chatml("{% set rule = 'Be kind.' %}<|im_start|>system\n{{ rule }}<|im_end|>\n"),
    "words before the user's": chatml(text="('In Welsh: ' if m.role == 'user') ~ m.content"),
    "a first token, and a reply begun": chatml("{{ bos_token }}", reply="Well,\n"),
    "blanks at the end of a line": chatml("{{ 'a \t\n' }}b \n"),
    "tokens made of roles": "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content + eos_token }}{% endfor %}",
    "no system prompt allowed": chatml("{{ raise_exception('No system') if messages[0].role == 'system' }}"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_template_that_resembles_a_known_one(hexport, checkpoint, name):
    (checkpoint / "chat_template.jinja").write_text(VARIANTS[name])
    check_own_template(hexport, checkpoint)


def change_tokenizer_config(checkpoint, **changes):
    file = checkpoint / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_special_tokens_come_from_both_files(hexport, checkpoint):
    template = chatml("{{ bos_token }},{{ eos_token }},{{ pad_token }},{{ turn_token }},{{ unk_token }}")
    change_tokenizer_config(checkpoint, chat_template=template, extra_special_tokens={"turn_token": "<start_of_turn>"})
    (checkpoint / "special_tokens_map.json").write_text('{"eos_token": {"content": "[INST]"}, "pad_token": "</s>"}')
    check_own_template(hexport, checkpoint)


@pytest.mark.parametrize("in_files", [False, True])
def test_tools_may_have_a_template_of_their_own(hexport, checkpoint, in_files):
    templates = {"tool_use": chatml("{{ tools | tojson }}"), "default": chatml()}
    change_tokenizer_config(checkpoint, chat_template=[{"name": key, "template": templates[key]} for key in templates])
    if in_files:
        transformers.AutoTokenizer.from_pretrained(checkpoint).save_pretrained(checkpoint)
    for tools in (None, TOOLS):
        check_own_template(hexport, checkpoint, tools)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% for m in messages %}", "needs 'endfor'"),
        (chatml(text="m.content | unheard_of"), "no filter 'unheard_of'"),
        (chatml("{% if tools %}{{ tools | pprint }}{% endif %}"), "lacks jinja2's filter 'pprint'"),
        (chatml(text="m.content + (1 if m.role == 'assistant' else '')"), "an integer where it needs a string"),
        (chatml(text="m.content + (m.name if m.role == 'system' else '')"), "has no 'name'"),
        ("{{ raise_exception('Never') }}", "refuses the conversation: Never"),
        ("{# Only a comment. #}", "writes nothing"),
    ],
)
def test_a_template_that_cannot_be_run_stops_compile(hexport, checkpoint, template, cause):
    (checkpoint / "chat_template.jinja").write_text(template)
    message = hexport("compile", checkpoint, *F32, "-o", checkpoint / "m.hxp", status=1).stderr
    assert cause in message and "chat_template.jinja" in message
    assert not (checkpoint / "m.hxp").exists()
    (obstacle,) = hexport("check", checkpoint, *F32, "--json", status=1).json["obstacles"]
    assert cause in obstacle["reason"]


def test_a_prompt_follows_the_messages(hexport, talker):
    earlier = talker.write("earlier.json", json.dumps([{"role": "system", "content": "Old"}, *SMALL_TALK[:2]]))
    flags = "--messages", earlier, "--system", "New", "--prompt", SMALL_TALK[2]["content"], "--max-tokens", 0, "--json"
    actual = hexport("generate", talker.bundle, "--chat-template", "chatml", *flags).json["prompt_ids"]
    messages = [{"role": "system", "content": "New"}, *SMALL_TALK]
    options = {"chat_template": chatml(), "add_generation_prompt": True, "return_dict": False}
    assert actual == talker.tokenizer.apply_chat_template(messages, **options)


def test_tools_that_the_template_leaves_out_are_a_warning(talker):
    assert "no place for tools" in talker.run(chatml(), tools=TOOLS).stderr


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ({"role": "user"}, "must be a JSON list of objects"),
        ([], "has no message"),
        ([{"content": "Hi"}], 'message 1 has no "role"'),
        ([{"role": "user", "content": [{"type": "image"}]}], "--image"),
    ],
)
def test_malformed_messages_are_refused(talker, messages, cause):
    assert cause in talker.run(chatml(), messages, status=1).stderr

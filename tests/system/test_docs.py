"""The manual's commands, as they are written, on tiny models under the real ones' names; and its flags and links."""

import re
import shlex
import shutil

import numpy as np
import pytest

import adapters
import decoders
import devices
import references
import vlms
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def commands_of(page):
    code = "".join(re.findall(r"^ *```.*?\n(.*?)```", page.read_text(), re.M | re.S)).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in re.findall(r"^ *hexport (.*)", code, re.M)]


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_flags_exist(hexport, page):
    for path, anchor in re.findall(r"(?<!\[)\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    for command, *words in commands_of(page):
        known = re.findall(r"-[\w-]+", hexport(command, "--help").stdout)
        assert [word for word in words if re.fullmatch(r"--?[a-z-]+", word) and word not in known] == []


def test_the_walkthroughs_quote_real_code():
    quotes = re.findall(
        r"^From \[`(.*?)`.*?```cpp\n(.*?)```", (ROOT / "docs/internals/extending.md").read_text(), re.M | re.S
    )
    assert len(quotes) > 5
    for path, quote in quotes:
        assert " ".join(quote.split()) in " ".join((ROOT / path).read_text().split()), path


@pytest.fixture(scope="module")
def home(photos, tmp_path_factory):
    """A folder with all that the pages name."""
    home = tmp_path_factory.mktemp("home")
    references.save_tiny("dinov2", home / "facebook/dinov2-small")
    references.save_tiny("dinov3", home / "facebook/dinov3-vits16-pretrain-lvd1689m")
    vlms.save_vlm(home / vlms.SMOLVLM)
    for name in (decoders.SMOLLM2, "my-qwen2"):
        decoders.save_decoder("qwen2", home / name, max_position_embeddings=128, num_hidden_layers=1)
    chatml = "{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}"
    reply = "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
    template = "{% for message in messages %}" + chatml + "{% endfor %}" + reply
    (home / decoders.SMOLLM2 / "chat_template.jinja").write_text(template)
    adapters.train(home / decoders.SMOLLM2, home / "my-adapter", list(range(40)), steps=2)
    for name in ("photos", "other-photos"):
        shutil.copytree(photos, home / name)
    for name in ("cat.png", "cat.jpg"):
        references.make_photo(9).save(home / name)
    for seed, name in enumerate(["text.txt", "other.txt"]):
        (home / name).write_text(decoders.made_up_text(1500, seed))
    for name, rows in [("typical.npy", 60), ("rows.npy", 4)]:
        np.save(home / name, np.random.default_rng(0).normal(size=(rows, decoders.SIZES["hidden_size"])))
    return home


@pytest.mark.usefixtures("sdk")
@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("README.md", "out/cat/features.png"),
        ("docs/guide/dinov3.md", "out/timing.log"),
        pytest.param("docs/reference/quantization.md", "report.html", marks=pytest.mark.long),
        pytest.param("docs/guide/llm.md", "smol.hxp", marks=pytest.mark.long),
        pytest.param("docs/guide/lora.md", "smol.hxp", marks=pytest.mark.long),
        pytest.param("docs/guide/vlm.md", "decoder.hxp", marks=pytest.mark.long),
    ],
)
def test_the_commands_run(hexport, home, tmp_path, request, page, result):
    folder, server = shutil.copytree(home, tmp_path / "home"), devices.Sshd(tmp_path)
    request.addfinalizer(server.stop)
    board = devices.Device(server, tmp_path / "board")
    for words in commands_of(ROOT / page):
        words = [board.address if word.startswith("ssh://") else word for word in words]
        hexport(*words, cwd=folder, env=board.env | {"HF_HUB_OFFLINE": 1}, input="")
    assert (folder / result).stat().st_size > 0

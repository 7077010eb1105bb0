"""`export --as genie` against Qualcomm's Genie on the emulator, and `generate --config`."""

import functools
import json
import shutil
import subprocess

import pytest

import decoders
import genie
from conftest import PROGRAM
from interrupts import each_signal, has_worker, interrupt

CONTEXT = 96
PROMPT = ",".join(str(token) for token in range(10, 380, 9))  # A step of 32 and a padded one.
STOPS = [3, 4]
REPLY = ("--max-tokens", 6)
GREEDY = ("--temperature", 0, *REPLY)
BUILDS = {
    "whole": ("llama3", []),
    "parts": ("qwen3", ["--part-size", 0, "--cache-bits", 8, "--variants", "1,32"]),
    "narrow": ("qwen2", ["--precision", "w4a16", "--max-kl", 1, "--variants", "1,32", "--contexts", 44]),
}
HTP = "engine.backend.QnnHtp."
ENCODING = "engine.model.positional-encoding"


@pytest.fixture(scope="module")
def built(hexport, sdk, tmp_path_factory):
    """Gives a folder with the checkpoint, m.hxp, and its export for the emulator in genie/."""

    @functools.cache
    def build(name):
        family, flags = BUILDS[name]
        folder = tmp_path_factory.mktemp(name)
        decoders.save_decoder(
            family, folder, eos_token_id=STOPS, **({"hidden_size": 96, "head_dim": 16} if name == "whole" else {})
        )
        (folder / "text.txt").write_text(decoders.made_up_text())
        common = ["--target", "iq-9075", "--context", CONTEXT, "--calibrate", folder / "text.txt", "--emulate", 0]
        hexport("compile", folder, *common, *flags, "-o", folder / "m.hxp")
        hexport("export", folder / "m.hxp", "--as", "genie", "--for-emulator", "-o", folder / "genie")
        return folder

    return build


@pytest.fixture
def edited(built, tmp_path):
    """Gives the config of a copy of an export, with these dotted keys set, or removed by None."""

    def edit(changes, name="whole"):
        path = shutil.copytree(built(name) / "genie", tmp_path / "copy", dirs_exist_ok=True) / "genie_config.json"
        config = json.loads(path.read_text())
        for dotted, value in changes.items():
            *sections, key = dotted.split(".")
            section = functools.reduce(dict.get, sections, config["dialog"])
            section.pop(key) if value is None else section.update({key: value})
        path.write_text(json.dumps(config))
        return path

    return edit


@pytest.fixture(scope="module")
def expected(hexport, built):
    @functools.cache
    def tokens(name="whole"):
        bundle = built(name) / "m.hxp"
        return hexport("generate", bundle, "--backend", "htp", "--tokens", PROMPT, *GREEDY, "--json").json["tokens"]

    return tokens


@pytest.fixture
def generate(hexport):
    def run(config, *flags, **options):
        return hexport("generate", "--config", config, "--tokens", PROMPT, *(flags or GREEDY), "--json", **options)

    return run


@pytest.mark.parametrize("name", BUILDS)
def test_genie_gives_our_tokens_from_our_export(sdk, built, expected, generate, name):
    config = built(name) / "genie/genie_config.json"
    assert len(expected(name)) == 6
    assert genie.generate(sdk, config, "--tokens", PROMPT, *REPLY)["tokens"] == expected(name)
    ours = generate(config)
    assert ours.json["tokens"] == expected(name)
    assert "warning" not in ours.stderr


def test_scaled_rope_changes_genies_tokens_as_it_does_ours(sdk, edited, expected, generate):
    config = edited({ENCODING: None, HTP + "rope-theta": 500, HTP + "pos-id-dim": 8})
    unscaled = genie.generate(sdk, config, "--tokens", PROMPT, *REPLY)["tokens"]
    assert generate(config).json["tokens"] == unscaled != expected()


def test_a_prompt_is_raw_after_the_configs_bos_token(hexport, sdk, built, edited):
    config, text = edited({"context.bos-token": 7}), "an old rule"
    ours = hexport("generate", "--config", config, "--prompt", text, *GREEDY, "--json").json
    ids = decoders.encode(built("whole"), text)
    assert ours["prompt_ids"] == [7, *ids]
    assert genie.generate(sdk, config, "--tokens", ",".join(map(str, ids)), *REPLY)["tokens"] == ours["tokens"]
    readable = ours["text"].split("\N{REPLACEMENT CHARACTER}")[0]  # Genie stalls at bytes that are not UTF-8.
    assert genie.generate(sdk, config, "--prompt", text, *REPLY)["text"] == readable != ""


def test_any_of_several_stop_tokens_ends_a_reply(sdk, built, edited, expected, generate):
    assert json.loads(edited({}).read_text())["dialog"]["context"]["eos-token"] == STOPS
    stop = expected()[2]
    config, shortened = edited({"context.eos-token": [0, stop]}), expected()[: expected().index(stop) + 1]
    assert generate(config).json["tokens"] == shortened
    assert genie.generate(sdk, config, "--tokens", PROMPT, *REPLY)["tokens"] == shortened[:-1]  # Less the stop.


@pytest.mark.parametrize("name", ["whole", "parts"])
def test_genie_takes_the_longest_prompt_that_the_export_states(hexport, sdk, built, tmp_path, name):
    answer = hexport("export", built(name) / "m.hxp", "--as", "genie", "-o", tmp_path / "board", "--json").json
    assert answer["max_prompt_tokens"] == {"whole": CONTEXT - 1, "parts": CONTEXT - 32}[name]
    config, prompt = (
        built(name) / "genie/genie_config.json",
        ",".join(map(str, range(2, 2 + answer["max_prompt_tokens"]))),
    )
    ours = hexport("generate", "--config", config, "--tokens", prompt, "--temperature", 0, "--max-tokens", 1, "--json")
    assert genie.generate(sdk, config, "--tokens", prompt, "--max-tokens", 1)["tokens"] == ours.json["tokens"]


def test_an_export_for_a_board_has_the_bundles_own_binaries(hexport, built, generate, tmp_path):
    bundle = built("parts") / "m.hxp"
    files = hexport("export", bundle, "--as", "genie", "-o", tmp_path / "board", "--json").json["files"]
    assert sorted(files) == sorted(map(str, (tmp_path / "board").iterdir()))
    binaries = sorted((tmp_path / "board").glob("*.bin"))
    assert [path.name for path in binaries] == [f"model_{part}_of_3.bin" for part in (1, 2, 3)]
    assert all(path.read_bytes() in bundle.read_bytes() for path in binaries)
    assert "--for-emulator" in generate(tmp_path / "board/genie_config.json", status=1).stderr


def test_export_refuses_what_it_cannot_do_and_leaves_nothing(hexport, built, tiny_checkpoint, tmp_path):
    bundle, out = built("whole") / "m.hxp", tmp_path / "out"
    for kind in ("context", "onnx-qdq", "onnx-epcontext"):
        assert "--as genie" in hexport("export", bundle, "--as", kind, "-o", out, status=1).stderr
    for model, cause in ((tiny_checkpoint, "not a language model"), (built("whole"), "runs on the CPU alone")):
        hexport("compile", model, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "cpu.hxp")
        assert cause in hexport("export", tmp_path / "cpu.hxp", "--as", "genie", "-o", out, status=1).stderr
    assert "not empty" in hexport("export", bundle, "--as", "genie", "-o", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cpu.hxp"]


def test_the_sampler_and_the_limit_come_from_the_config_unless_flags_say_otherwise(edited, expected, generate):
    sampled = generate(edited({}), "--temperature", 2, "--top-k", 30, "--top-p", 0.9, "--seed", 5, "--max-tokens", 3)
    config = edited({"max-num-tokens": 3, "sampler": {"version": 1, "temp": 2, "top-k": 30, "top-p": 0.9, "seed": 5}})
    assert generate(config, "--backend", "htp").json["tokens"] == sampled.json["tokens"] != expected()[:3]
    assert generate(config).json["tokens"] == expected()


@pytest.mark.parametrize("method", ["SHIFT_CONCAT", "pointer-shift"])
def test_other_settings_leave_the_tokens_alone(edited, expected, generate, method):
    honoured = {"kv-update-method": method, "use-mmap": False, "cpu-mask": "0x0"}
    config = edited({HTP + key: value for key, value in honoured.items()} | {"context.size": 80}, "parts")
    assert generate(config).json["tokens"] == expected("parts")


def test_keys_without_effect_are_named(edited, expected, generate):
    idle = {"mmap-budget": 25, "spill-fill-bufsize": 1 << 20, "poll": True, "cpu-mask": "0x8000000000000000"}
    idle |= {"enable-graph-switching": True, "allow-async-init": True, "data-alignment-size": 128}
    idle |= {"shared-engine": True, "graph-switching-lora-policy": "lazy", "skip-lora-validation": True}
    done = generate(edited({HTP + key: value for key, value in idle.items()}))
    assert set(done.stderr.split("no effect on this host: ")[1].splitlines()[0].split(", ")) == set(idle)
    assert done.json["tokens"] == expected()


def test_graphs_and_files_may_have_any_names_and_order_and_lie_in_the_working_folder(edited, expected, tmp_path):
    names = [f"{letter}.serialized" for letter in "abc"]
    config = edited({"engine.model.binary.ctx-bins": names[::-1]}, "parts")
    for name, path in zip(names, sorted(config.parent.glob("*.bin")), strict=True):
        renamed = path.read_bytes().replace(b"token_ar1_cl96", b"one_at_a_time_").replace(b"_ar32_cl96", b"_in_pieces")
        (tmp_path / name).write_bytes(renamed)
    command = [PROGRAM.with_name("hexport-runner"), "generate", "--config", config, "--tokens", PROMPT, *GREEDY]
    done = subprocess.run([*map(str, command), "--json"], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout)["tokens"] == expected("parts")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"context.size": 128}, "dialog.context.size is 128, but the binaries have 96"),
        ({"context.n-vocab": 400}, "dialog.context.n-vocab is 400, but the binaries have 384"),
        ({"context.eos-token": 384}, "eos-token is 384, beyond n-vocab"),
        ({HTP + "kv-dim": 128}, "kv-dim is 128, but the binaries have 32"),
        ({ENCODING + ".rope-dim": 8}, "rope-dim is 8, but the binaries have 16"),
        ({ENCODING: None, HTP + "pos-id-dim": 8}, "pos-id-dim is 8, but the binaries have 16"),
        ({HTP + "rope-theta": 5}, "rope-theta cannot stand beside positional-encoding"),
        ({ENCODING + ".rope-scaling": {"rope-type": "longrope"}}, "rope-type is 'longrope'"),
        ({HTP + "rope_theta": 8}, "QnnHtp: unknown key 'rope_theta'"),
        ({"engine.backend.rope-theta": 500}, "backend: unknown key 'rope-theta'"),
        ({HTP + "positional-encoding": {"rope-theta": 500}}, "unknown key 'positional-encoding'"),
        ({"engine.longcontext": {"type": "sliding-window"}}, "unknown key 'longcontext', which may change the answer"),
        ({HTP + "kv-update-method": "NATIVE_KV"}, "kv-update-method must be"),
        ({HTP + "cpu-mask": "fast"}, "cpu-mask must have a bit"),
        ({"type": "ssd-q1"}, "dialog.type is 'ssd-q1'"),
        ({"sampler.temp": -1}, "sampler: the temperature"),
        ({"engine.model.binary.lora": {"adapters": [{"name": "a", "bin-sections": ["a.bin"]}]}}, "names 'a.bin'"),
        ({"engine.model.binary.ctx-bins": ["lost.bin"]}, "ctx-bins names 'lost.bin'"),
        ({"engine.model.binary.ctx-bins": ["tokenizer.json"]}, "tokenizer.json: "),
        ({"engine.model.binary.ctx-bins": ["model_2_of_3.bin"]}, "nothing provides the input 'hidden_2'"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused_by_its_field(edited, generate, changes, message):
    assert message in generate(edited(changes, "parts"), status=1).stderr


def test_keys_that_cannot_change_the_answer_are_passed_over(edited, expected, generate):
    keys = {
        HTP + "batch-size": 1,
        HTP + "disable-kv-cache": False,
        "engine.backend.device": "npu",
        "context.n-embd": 64,
    }
    done = generate(edited(keys))
    assert done.json["tokens"] == expected()
    assert all(f"dialog.{key}" in done.stderr for key in keys)


def test_a_config_may_state_too_few_tokens_and_name_some_beyond(hexport, edited, expected, generate):
    """Qualcomm's own for Qwen2.5-7B does."""
    config = edited({"context.n-vocab": 128, "context.bos-token": 380, "context.eos-token": 381})
    done = generate(config)
    assert done.json["tokens"] == expected()
    assert "n-vocab is 128, but all the binaries' 384 tokens are used" in done.stderr
    assert hexport("generate", "--config", config, "--prompt", "a", *GREEDY, "--json").json["prompt_ids"][0] == 380


def test_an_export_sets_the_clocks_in_a_file_that_genie_takes(
    hexport, sdk, built, edited, expected, generate, tmp_path
):
    hexport("export", built("whole") / "m.hxp", "--as", "genie", "-o", tmp_path / "board")
    name = json.loads((tmp_path / "board/genie_config.json").read_text())["dialog"]["engine"]["backend"]["extensions"]
    [device] = json.loads((tmp_path / "board" / name).read_text())["devices"]
    assert (device["soc_model"], device["dsp_arch"], device["cores"][0]["perf_profile"]) == (77, "v73", "burst")

    config = edited({"engine.backend.extensions": name})
    shutil.copy(tmp_path / "board" / name, config.parent)
    assert genie.generate(sdk, config, "--tokens", PROMPT, *REPLY)["tokens"] == expected()
    ours = generate(config)
    assert (ours.json["tokens"], "warning" in ours.stderr) == (expected(), False)


def test_an_adapter_of_the_config_goes_to_qualcomms_library_which_may_refuse_it(hexport, edited, expected, tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(4096))
    config = edited({"engine.model.binary.lora": {"adapters": [{"name": "a", "bin-sections": ["a.bin"]}]}})
    command = ["generate", "--config", config, "--tokens", PROMPT, *GREEDY, "--json"]
    assert hexport(*command, cwd=tmp_path).json["tokens"] == expected()
    assert "refuses the adapter's binary section" in hexport(*command, "--lora", "a", cwd=tmp_path, status=1).stderr
    assert "there are: a" in hexport(*command, "--lora", "b", cwd=tmp_path, status=2).stderr


def test_binaries_of_two_models_are_refused(built, edited, generate):
    binaries = [str(built("narrow") / "genie/model_1_of_2.bin"), str(built("parts") / "genie/model_3_of_3.bin")]
    assert "compiled together" in generate(edited({"engine.model.binary.ctx-bins": binaries}), status=1).stderr


def test_the_extensions_are_read_and_their_chip_is_that_of_the_binaries(edited, expected, generate):
    config = edited({"engine.backend.extensions": "htp.json"})

    def with_device(device, status):
        config.with_name("htp.json").write_text(json.dumps({"devices": [device]}))
        return generate(config, status=status)

    fitting = {"soc_id": 77, "dsp_arch": "v73", "cores": [{"perf_profile": "burst"}]}
    assert with_device(fitting, 0).json["tokens"] == expected()
    assert with_device({"soc_id": 43, "cores": [{"perf_profile": "llm_decode_burst"}]}, 0).json["tokens"] == expected()
    assert "soc_id is 69, but the binaries have 77" in with_device({"soc_id": 69}, 1).stderr
    assert "dsp_arch is 79, but the binaries have 73" in with_device({"dsp_arch": "v79"}, 1).stderr
    assert "there is no NPU 3" in with_device({"device_id": 3}, 1).stderr


@each_signal
def test_an_interrupted_export_leaves_nothing(built, tmp_path, sent):
    def has_begun(process):
        return any(tmp_path.iterdir()) and has_worker(process)

    flags = "--as", "genie", "--for-emulator", "-o", tmp_path / "genie"
    interrupt("export", built("whole") / "m.hxp", *flags, when=has_begun, sent=sent)
    assert not any(tmp_path.iterdir())

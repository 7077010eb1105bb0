"""The aarch64 runner under QEMU, on a fake board whose arithmetic is relayed to the emulator."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import decoders
from conftest import PROGRAM
from devices import AARCH64_RUNNER

EVERYTHING = {"FAKE_REFUSES": "platform release power priority groups", "FAKE_FAULTS": "rpcmem_alloc 0 1"}
TUNING = "--priority", "high", "--share-spill-fill", 8, "--rpc-polling", 50
PROMPT = "--tokens", ",".join(map(str, range(10, 110, 9))), "--temperature", 0, "--max-tokens", 6


@pytest.fixture
def runner(sdk, tmp_path):
    """Gives the runner's JSON, its standard error, and the calls that the board got."""
    (folder := tmp_path / "lib").mkdir()
    fakes = AARCH64_RUNNER.parent / "tests"
    for name in ("libQnnHtp.so", "libcdsprpc.so"):
        (folder / name).symlink_to(fakes / "libcdsprpc.so")
    (folder / "libQnnSystem.so").symlink_to(sdk.parents[1] / "aarch64/onnxruntime_qnn/libQnnSystem.so")
    (folder / "libQnnHtpV73Skel.so").touch()
    shutil.copy(fakes / "librelay.so", tmp_path)
    (tmp_path / "hexport-qnn-worker").symlink_to(PROGRAM.with_name("hexport-qnn-worker"))

    def run(*arguments, **variables):
        (record := tmp_path / "record").write_text("")
        variables |= {"HEXPORT_QNN_DIR": folder, "LD_LIBRARY_PATH": folder, "RELAY_TO": sdk}
        variables |= {"FAKE_EMULATOR": tmp_path / "librelay.so", "FAKE_RECORD": record}
        command = ["qemu-aarch64", AARCH64_RUNNER, *map(str, arguments), "--json"]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr, record.read_text().splitlines()

    return run


@pytest.fixture(scope="module")
def dialog(hexport, sdk, tmp_path_factory):
    """A language model's config, and its tokens on this host's emulator."""
    folder = tmp_path_factory.mktemp("dialog")
    decoders.save_decoder("qwen3", folder)
    (folder / "text.txt").write_text(decoders.made_up_text())
    flags = "--target", "iq-9075", "--context", 48, "--variants", "1,8", "--calibrate", folder / "text.txt"
    hexport("compile", folder, *flags, "--emulate", 0, "-o", folder / "m.hxp")
    hexport("export", folder / "m.hxp", "--as", "genie", "--for-emulator", "-o", folder / "genie")
    config = folder / "genie/genie_config.json"
    return config, hexport("generate", "--config", config, *PROMPT, "--json").json["tokens"]


def assert_all_was_refused(answer, errors):
    assert [outcome["applied"] for outcome in answer["tuning"].values()] == [False] * 5
    assert (answer["emulated"], answer["shared_buffers"]) == (False, False)
    assert "warning: the NPU's clocks could not be set" in errors


def test_a_photo_runs_with_every_optional_call_refused(hexport, runner, tiny_checkpoint, photos, tmp_path):
    bundle, photo = tmp_path / "dino.hxp", photos / "photo0.png"
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", photos, "--emulate", 0
    hexport("compile", tiny_checkpoint, *flags, "-o", bundle)
    [expected] = hexport("run", bundle, photo, "-o", tmp_path / "host", "--json").json["results"]

    answer, errors, _ = runner("run", bundle, photo, "-o", tmp_path / "board", *TUNING, **EVERYTHING)
    assert_all_was_refused(answer, errors)
    for name, path in expected["outputs"].items():
        np.testing.assert_array_equal(np.load(answer["results"][0]["outputs"][name]), np.load(path))


def test_a_language_model_runs_with_every_optional_call_refused(runner, dialog):
    config, expected = dialog
    answer, errors, _ = runner("generate", "--config", config, *PROMPT, *TUNING, **EVERYTHING)
    assert_all_was_refused(answer, errors)
    assert answer["tokens"] == expected


@pytest.mark.parametrize("method", ["smart-mask", "pointer-shift"])
def test_a_step_on_shared_buffers_moves_only_the_new_rows(runner, dialog, method):
    config, expected = dialog
    answer, _, calls = runner("generate", "--config", config, *PROMPT, "--kv-update-method", method, FAKE_MARKS="1")
    assert (answer["tokens"], answer["shared_buffers"]) == (expected, True)
    last_steps = calls[max(at for at, call in enumerate(calls) if call.startswith("memRegister")) :]
    marks = [
        call for call in last_steps if call.startswith("marks") and call != "marks 0 of 0"
    ]  # The head has no cache.
    assert marks == ["marks 4 of 4"] * 4


@pytest.mark.parametrize("lack", [{"FAKE_FAULTS": "memRegister 0 8003"}, {"FAKE_FAULTS": "execute 4 1007"}])
def test_a_cache_in_shared_memory_outlasts_the_boards_troubles(runner, dialog, lack):
    config, expected = dialog
    assert runner("generate", "--config", config, *PROMPT, **lack)[0]["tokens"] == expected

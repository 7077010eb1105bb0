"""The runtime's board side, against a fake of the board's libraries that leaves the arithmetic to the emulator."""

import json
import os
import re
import subprocess
from collections import OrderedDict

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import onnx_models
from conftest import ROOT
from onnx_graphs import runtime_outputs

SKELETON = "libQnnHtpV73Skel.so"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    layers = OrderedDict(stem=nn.Conv2d(3, 8, 3), pool=nn.MaxPool2d(2), head=nn.Conv2d(8, 4, 1))
    path = tmp_path_factory.mktemp("board") / "net.onnx"
    onnx_models.export(nn.Sequential(layers), path, onnx_models.image_inputs(10), "y")
    np.save(path.with_name("data.npy"), np.random.default_rng(0).normal(size=(8, 3, 10, 10)).astype(np.float32))
    np.save(path.with_name("x.npy"), np.load(path.with_name("data.npy"))[:1])
    return path


@pytest.fixture(scope="module")
def compile_model(hexport, sdk, model):
    def run(name, *flags, **options):
        common = ["--precision", "w8a16", "--calibrate", model.with_name("data.npy"), "--json"]
        return hexport("compile", model, "-o", model.with_name(name), *common, *flags, **options)

    return run


@pytest.fixture(scope="module")
def bundle(compile_model, model):
    compile_model("net.hxp", "--target", "iq-9075")
    return model.with_name("net.hxp")


@pytest.fixture(scope="module")
def emulated_output(hexport, bundle):
    hexport("run", bundle, bundle.with_name("x.npy"), "-o", bundle.parent)
    return np.load(bundle.parent / "x/y.npy")


@pytest.fixture(scope="module")
def fake_library(tmp_path_factory):
    """The build's own is named libcdsprpc.so inside, so a board with it could not lack that."""
    path = tmp_path_factory.mktemp("fake") / "fake.so"
    source = ROOT / "tests/runtime/qnn/fake_board/fake_board.cpp"
    subprocess.run(["g++", "-std=c++20", "-shared", "-fPIC", source, "-o", path], check=True)
    return path


@pytest.fixture
def board(hexport, sdk, bundle, fake_library, tmp_path):
    class Board:
        folder = tmp_path / "lib"

        def environment(self, **variables):
            env = {"HEXPORT_QNN_DIR": self.folder, "LD_LIBRARY_PATH": self.folder, "ADSP_LIBRARY_PATH": None}
            env["DSP_LIBRARY_PATH"] = None
            return env | {"FAKE_EMULATOR": sdk / "libQnnHtp.so", "FAKE_RECORD": tmp_path / "record", **variables}

        def run(self, *flags, status=0, command="run", **variables):
            files = [bundle.with_name("x.npy"), "-o", tmp_path] if command == "run" else []
            return hexport(command, bundle, *files, *flags, env=self.environment(**variables), status=status)

        def calls(self, name):
            lines = [line.partition(" ") for line in (tmp_path / "record").read_text().splitlines()]
            return [details for call, _, details in lines if call == name]

        def output(self):
            return np.load(tmp_path / "x/y.npy")

    Board.folder.mkdir()
    for name in ("libQnnHtp.so", "libcdsprpc.so"):
        (Board.folder / name).symlink_to(fake_library)
    (Board.folder / "libQnnSystem.so").symlink_to(sdk / "libQnnSystem.so")
    for name in (SKELETON, "libQnnHtpV73Stub.so"):
        (Board.folder / name).touch()
    return Board()


def clocks(scaling, latency, corner):
    corners = f"1 {corner} {corner} {corner}"
    return f"[1 0 1 {scaling} 16 1 {latency} 0 0 {corners} {corners}]"


BURST, POWER_SAVING = clocks(0, 40, 0xA0), clocks(1, 1000, 0x40)


@pytest.mark.parametrize(
    ("flags", "votes"),
    [
        ("", [BURST, "[2 100]", "[3 9999]"]),
        ("--rpc-polling 0 --rpc-latency 7", [BURST, "[2 7]"]),
        ("--performance high-performance", [clocks(0, 100, 0x80), "[2 100]", "[3 9999]"]),
        ("--performance balanced --rpc-polling 50", [clocks(1, 1000, 0x70), "[2 100]", "[3 50]"]),
        ("--performance power-saving", [POWER_SAVING, "[2 100]"]),
    ],
)
def test_a_model_votes_for_its_clocks(hexport, board, bundle, flags, votes):
    board.run(*flags.split())
    assert board.calls("vote") == votes
    tuning = hexport("bench", bundle, *flags.split(), "--json").json["tuning"]  # The real library takes them too.
    assert [outcome["applied"] for outcome in tuning.values()] == [True] * len(votes)


@pytest.mark.parametrize(
    ("lacks", "refused"),
    [
        ("polling", {"rpc_polling"}),
        ("latency", {"rpc_latency"}),
        ("clocks", {"clocks"}),
        ("power", {"clocks", "rpc_latency", "rpc_polling"}),
        ("priority", {"priority"}),
        ("groups", {"shared_spill_fill"}),
        ("priority groups", {"priority", "shared_spill_fill"}),
        ("platform release", set()),
    ],
)
def test_tuning_that_is_refused_stops_no_run(board, emulated_output, lacks, refused):
    flags = "--priority", "high", "--share-spill-fill", 1
    done = board.run(*flags, "--json", FAKE_REFUSES=lacks)
    np.testing.assert_array_equal(board.output(), emulated_output)
    assert len(done.json["tuning"]) == 5
    assert {name for name, outcome in done.json["tuning"].items() if not outcome["applied"]} == refused
    assert ("warning: the NPU's clocks could not be set" in done.stderr) == ("clocks" in refused)
    text = board.run(*flags, command="bench", FAKE_REFUSES=lacks).stdout
    assert set(re.findall(r"refused +(\w+)", text)) == refused


@pytest.mark.parametrize(
    ("flags", "variables", "shared"),
    [
        ([], {}, 2),
        (["--plain-buffers"], {}, 0),
        ([], {"LD_LIBRARY_PATH": None}, 0),
        ([], {"FAKE_FAULTS": "memRegister 0 8003"}, 0),
        ([], {"FAKE_FAULTS": "rpcmem_alloc 2 1"}, 1),
        ([], {"FAKE_REFUSES": "shared-runs"}, 0),
    ],
)
def test_buffers_are_shared_where_they_can_be(board, emulated_output, flags, variables, shared):
    done = board.run(*flags, "--json", **variables)
    assert board.calls("execute")[-1] == f"1 shared {shared}"
    assert done.json["shared_buffers"] == (shared == 2)
    np.testing.assert_array_equal(board.output(), emulated_output)


def test_placement_reaches_the_library(board):
    cpu = max(os.sched_getaffinity(0))
    board.run("--npu", 1, "--cpus", cpu, "--priority", "low", "--share-spill-fill", 3, "--vtcm", 8)
    assert board.calls("backendCreate") == ["cpus 1"]
    assert board.calls("deviceCreate") == board.calls("voteOpen") == ["1"]
    assert board.calls("contextLoad") == [f"1 priority 0 group 0 {3 << 20}"]


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ([], {"FAKE_CHIP": "69 79 8 1"}, r"for QCS9075 \(HTP v73\), but this board is a SM8750 \(v79\)\n.*--target s"),
        ([], {"FAKE_CHIP": "999 73 2 1"}, r"needs 8 MB of VTCM, but this board's NPU has 2\n.*htp-v73 --vtcm 2"),
        ([], {"FAKE_RELEASE": "v2.9.0.240101"}, r"compiled by QAIRT 2.51, .* the older 2.9\n.*hexport deploy"),
        (["--vtcm", 4], {}, r"takes 8 MB of VTCM, but its budget is 4\n.*--vtcm 4"),
        (["--npu", 2], {}, "there is no NPU 2: this board has 2 NPUs"),
        ([], {"FAKE_FAULTS": "backendCreate 0 4000"}, r"no Snapdragon SoC.*\n.*--target cpu"),
        ([], {"FAKE_FAULTS": "deviceCreate 0 1008"}, "cannot open the NPU: .* different releases"),
        ([], {"FAKE_FAULTS": "deviceCreate 0 14001", "LD_LIBRARY_PATH": None}, "libcdsprpc.so.* cannot be loaded"),
    ],
)
def test_a_board_that_does_not_suit_never_sees_the_context(board, tmp_path, flags, variables, message):
    assert re.search(message, board.run(*flags, status=1, **variables).stderr)
    assert not board.calls("contextLoad")
    assert not (tmp_path / "x").exists()


def test_a_newer_release_on_a_sister_chip_will_do(board, emulated_output):
    board.run(FAKE_CHIP="52 73 8 1", FAKE_RELEASE="v2.100.0.1")
    np.testing.assert_array_equal(board.output(), emulated_output)


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"ADSP_LIBRARY_PATH": "{system}"},
        {"DSP_LIBRARY_PATH": "{system}"},
        {"DSP_LIBRARY_PATH": ""},
        {"DSP_LIBRARY_PATH": "/a:/b", "ADSP_LIBRARY_PATH": "{system};/c"},
    ],
)
def test_our_skeleton_wins_whatever_the_environment_holds(board, emulated_output, tmp_path, variables):
    (system := tmp_path / "system").mkdir()
    (system / SKELETON).touch()
    board.run(FAKE_SKELETONS=system, **{name: value.format(system=system) for name, value in variables.items()})
    np.testing.assert_array_equal(board.output(), emulated_output)


@pytest.mark.parametrize("variable", ["ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH"])
def test_the_users_own_folders_are_still_searched(board, tmp_path, variable):
    (own := tmp_path / "own").mkdir()
    (board.folder / SKELETON).rename(own / SKELETON)
    board.run(**{"ADSP_LIBRARY_PATH": "/nowhere", "DSP_LIBRARY_PATH": "/nowhere", variable: own})


@pytest.mark.parametrize(("arch", "vtcm"), [(68, 2), (73, 4), (81, 8)])
def test_a_chip_that_is_not_in_the_table_is_compiled_for_by_what_it_reports(
    hexport, compile_model, model, board, tmp_path, arch, vtcm
):
    chip = {"FAKE_CHIP": f"999 {arch} {vtcm} 1"}
    advice = re.search(r"compile it again with (.*)", board.run(status=1, **chip).stderr)[1]
    assert advice == f"--target htp-v{arch} --vtcm {vtcm}"
    npu = compile_model("generic.hxp", *advice.split()).json["npu"]
    assert (npu["arch"], npu["vtcm_megabytes"]) == (arch, vtcm)

    (board.folder / f"libQnnHtpV{arch}Skel.so").touch()
    environment = board.environment(FAKE_CHIP=f"{npu['soc_model']} {arch} {vtcm} 1")  # The emulator needs a number.
    hexport("run", model.with_name("generic.hxp"), model.with_name("x.npy"), "-o", tmp_path, env=environment)
    expected = runtime_outputs(model, {onnx.load(model).graph.input[0].name: np.load(model.with_name("x.npy"))})["y"]
    np.testing.assert_allclose(board.output(), expected, atol=0.02)


def test_trouble_with_the_skeleton_is_named(board):
    assert "were not found: fastrpc_shell_unsigned_3" in board.run(status=1, FAKE_FAULTS="deviceCreate 0 14001").stderr
    (board.folder / SKELETON).unlink()
    assert f"the skeleton library {SKELETON} is in no folder" in board.run(status=1).stderr

    in_sdk = board.folder.parent / "hexagon-v73/unsigned"
    in_sdk.mkdir(parents=True)
    (in_sdk / SKELETON).touch()
    board.run()

    (board.folder / "libQnnHtpV73Stub.so").unlink()
    assert "the stub library" in board.run(status=1, FAKE_FAULTS="deviceCreate 0 14001").stderr


@pytest.mark.parametrize("code", [1003, 1007])
def test_a_lost_link_is_restored(board, emulated_output, code):
    assert board.run("--json", FAKE_FAULTS=f"execute 1 {code}").json["recoveries"] == 1
    assert board.calls("execute") == ["1 shared 2", "2 shared 2"]
    assert len(board.calls("voteOpen")) == 2
    np.testing.assert_array_equal(board.output(), emulated_output)


@pytest.mark.parametrize("refusal", ["memRegister 3 8003", "contextLoad 2 5010"])
def test_tuning_that_is_refused_after_a_lost_link_stops_no_run(board, emulated_output, refusal):
    done = board.run("--priority", "high", "--json", FAKE_FAULTS=f"execute 1 1007 {refusal}")
    assert done.json["tuning"]["priority"]["applied"] == ("contextLoad" not in refusal)
    np.testing.assert_array_equal(board.output(), emulated_output)


def test_a_lost_link_is_not_taken_for_a_refusal(board):
    assert "the NPU restarted" in board.run("--priority", "high", status=1, FAKE_FAULTS="contextLoad 1 1007").stderr


@pytest.mark.parametrize(("code", "tries"), [(1007, 2), (1011, 1)])
def test_a_link_that_stays_lost_is_an_error(board, code, tries):
    assert f"(QNN error {code})\n  " in board.run(status=1, FAKE_FAULTS=f"execute 0 {code}").stderr
    assert len(board.calls("execute")) == tries


def test_a_cpu_that_is_not_there_is_refused(hexport, bundle):
    assert "no CPU 1023" in hexport("bench", bundle, "--cpus", "0,1023", status=1).stderr


def test_the_emulator_takes_a_boards_settings(hexport, bundle):
    done = hexport("bench", bundle, "--priority", "high", "--share-spill-fill", 8, "--json").json
    assert (done["emulated"], done["shared_buffers"]) == (True, False)


def test_a_cpu_bundle_takes_only_the_cpus(hexport, model, tmp_path):
    hexport("compile", model, "--target", "cpu", "-o", tmp_path / "cpu.hxp")
    assert hexport("bench", tmp_path / "cpu.hxp", "--cpus", min(os.sched_getaffinity(0)), "--json").json["threads"] == 1
    assert "no use for --profile-layers" in hexport("bench", tmp_path / "cpu.hxp", "--profile-layers", status=1).stderr


def test_layers_go_by_the_models_names(hexport, bundle):
    layers = hexport("bench", bundle, "--profile-layers", "--json").json["layers"]
    assert {"/stem/Conv", "/pool/MaxPool", "/head/Conv"} <= {layer["name"] for layer in layers}
    cycles = [layer["cycles"] for layer in layers]
    assert cycles == sorted(cycles, reverse=True)
    assert cycles[0] > 0
    assert "no NPU cost" in hexport("bench", bundle, "--profile-layers").stdout


@pytest.fixture
def config(tmp_path):
    inner = {
        "graphs": [{"graph_names": ["net"], "vtcm_mb": 4, "O": 2}],
        "devices": [{"device_id": 1, "soc_model": 69, "dsp_arch": "v79", "cores": [{"perf_profile": "power_saver"}]}],
    }
    outer = {
        "backend_extensions": {"shared_library_path": "libQnnHtpNetRunExtensions.so", "config_file_path": "htp.json"},
        "context_configs": {"context_priority": "normal_high"},
    }
    (tmp_path / "htp.json").write_text(json.dumps(inner))
    (tmp_path / "config.json").write_text(json.dumps(outer))
    return tmp_path / "config.json"


def test_a_run_follows_the_extension_file_and_flags_override_it(board, config):
    done = board.run("--rpc-latency", 9, "--config", config)
    assert board.calls("vote") == [POWER_SAVING, "[2 9]"]
    assert (board.calls("deviceCreate"), board.calls("contextLoad")) == (["1"], ["1 priority 150"])
    assert "matter only when compiling: devices.dsp_arch, devices.soc_model, graphs.O, graphs.vtcm_mb" in done.stderr

    config.write_text('{"devices": [{"cores": [{"perf_profle": "burst"}]}]}')
    assert "passed over: devices.cores.perf_profle (perf_profile?)" in board.run("--config", config).stderr


def test_a_compile_follows_the_extension_file(compile_model, config):
    npu = compile_model("configured.hxp", "--optimization-level", 1, "--config", config).json["npu"]
    assert (npu["soc_model"], npu["vtcm_megabytes"], npu["optimization_level"]) == (69, 4, 1)
    assert "another chip" in compile_model("other.hxp", "--config", config, "--target", "iq-9075", status=2).stderr


@pytest.mark.parametrize(("flags", "npus"), [([], ["0", "1"]), (["--npu", "0"], ["0"]), (["--npu", "1"], ["1"])])
def test_a_cameras_frames_go_to_every_npu_unless_one_is_chosen(
    hexport, compile_model, model, board, tmp_path, flags, npus
):
    compile_model("camera.hxp", "--target", "iq-9075", "--mean", "0.5,0.5,0.5", "--std", "0.25,0.25,0.25")
    arguments = "run", model.with_name("camera.hxp"), "--stream", "10x10", "--json", "-o"
    frames = "".join(letter * 300 for letter in "0Az9a")
    hexport(*arguments, tmp_path / "emulator", input=frames)
    report = hexport(*arguments, tmp_path / "board", *flags, env=board.environment(), input=frames).json
    assert (report["npus"], board.calls("deviceCreate")) == (len(npus), 2 * npus)
    for frame in range(5):
        np.testing.assert_array_equal(
            *(np.load(tmp_path / where / f"{frame:06}/y.npy") for where in ("emulator", "board"))
        )

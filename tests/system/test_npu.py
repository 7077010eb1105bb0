"""The NPU target, with Qualcomm's real compiler and emulator."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import references
from interrupts import each_signal, has_worker, interrupt

pytestmark = pytest.mark.usefixtures("sdk")
DINOV2 = "facebook/dinov2-small"


@pytest.fixture
def compile_npu(hexport, photos, tmp_path):
    def run(checkpoint, *flags, target="iq-9075", data=photos, name="m.hxp", **options):
        common = ["--target", target, "--calibrate", data, "-o", tmp_path / name, "--json"]
        return hexport("compile", checkpoint, *common, *flags, **options)

    return run


@pytest.mark.parametrize(
    ("kind", "target", "precision", "least"),
    [
        ("dinov2", "iq-9075", "w8a16", 0.999),
        ("dinov2", "iq-9075", "w8a8", 0.98),
        ("dinov2", "iq-9075", "w16a16", 0.9999),
        ("dinov2", "iq-9075", "fp16", 0.9999),
        ("dinov3-swiglu", "iq-9075", "w8a16", 0.999),
        ("dinov3", "iq-9075", "fp16", 0.9999),
        ("dinov3", "sm8750", "w8a16", 0.999),
        ("dinov3", "qcs6490", "w8a16", 0.998),
        ("dinov2-classifier", "iq-9075", "w8a16", 0.999),
        ("vit", "qcs6490", "w8a8", 0.98),
    ],
)
def test_the_emulator_agrees_with_transformers(hexport, compile_npu, photos, tmp_path, kind, target, precision, least):
    checkpoint = references.save_tiny(kind, tmp_path / "checkpoint")
    summary = compile_npu(checkpoint, "--precision", precision, target=target).json
    assert summary["npu"]["graph_count"] == 1
    assert ("estimate" in summary) == (target == "iq-9075")
    assert summary["traffic"]["read_bytes"] > 0
    assert (summary["check"]["samples"], summary["check"]["how"]) == (1, "emulated")

    done = hexport("run", tmp_path / "m.hxp", photos / "photo1.png", "-o", tmp_path, "--json").json
    assert (done["backend"], done["emulated"]) == ("htp", True)
    actual = references.saved(tmp_path / "photo1")
    expected = references.outputs(references.load(checkpoint), references.pixels(checkpoint, photos / "photo1.png"))
    for name in expected:
        assert references.cosines(actual[name], expected[name]).mean() >= least, name
        assert np.linalg.norm(actual[name]) == pytest.approx(np.linalg.norm(expected[name]), rel=0.03)


def test_two_trained_blocks(hexport, compile_npu, calibration_photos, evaluation_photos, tmp_path):
    checkpoint = references.save_cut(DINOV2, tmp_path / "cut", blocks=2)
    done = compile_npu(checkpoint, "--emulate", 0, data=calibration_photos)
    assert done.json["estimate"]["uncosted"] == 0
    assert "holds 10 blocks beyond those that its config.json counts" in done.stderr
    hexport("run", tmp_path / "m.hxp", evaluation_photos[0], "-o", tmp_path)
    assert min(references.token_cosines(checkpoint, evaluation_photos[:1], tmp_path)) >= 0.999


def test_the_time_on_a_board_is_projected(hexport, compile_npu, tiny_checkpoint, tmp_path):
    estimate = compile_npu(tiny_checkpoint, "--precision", "w8a16", "--emulate", 0).json["estimate"]
    assert estimate["projected_microseconds"] == pytest.approx(300 + 1.1 * estimate["microseconds"], abs=1)
    assert "projected: 0.3 ms a call + 1.1 x the estimate" in hexport("inspect", tmp_path / "m.hxp").stdout


def test_the_cheapest_formulation_is_kept_for_every_chip(compile_npu, standin, photos, tmp_path):
    checkpoint = references.save_cut(standin, tmp_path / "cut", blocks=1)
    flags = ["--precision", "w8a16", "--emulate", 0]
    ours, other = (
        compile_npu(checkpoint, *flags, target=target, data=photos / "photo0.png").json
        for target in ("iq-9075", "sm8750")
    )
    assert "patches cut on the host" in ours["entries"][0]["formulation"]
    assert other["entries"][0]["formulation"] == ours["entries"][0]["formulation"]
    weights = 12 * 384 * 384 + 768 * 384  # A block's, and the patch embedding's.
    assert weights < other["traffic"]["read_bytes"] < 3 * weights
    assert ours["traffic"]["spill_bytes"] == ours["estimate"]["spill_bytes"]


def test_outputs_that_nobody_wants_are_dropped(hexport, compile_npu, tiny_checkpoint, photos, tmp_path):
    flags = ["--precision", "w8a16", "--emulate", 0, "--layers", 0]
    whole = compile_npu(tiny_checkpoint, *flags).json
    part = compile_npu(tiny_checkpoint, *flags, "--outputs", "layer_0").json
    assert [output["name"] for output in part["outputs"]] == ["layer_0"]
    assert part["estimate"]["cycles"] < 0.8 * whole["estimate"]["cycles"]
    hexport("verify", tmp_path / "m.hxp", "--against", tiny_checkpoint, photos, "--min-cosine", 0.999)
    error = compile_npu(tiny_checkpoint, "--outputs", "logits", status=2).json["error"]
    assert "no output named 'logits'" in error
    assert "last_hidden_state, pooler_output" in error


def test_each_size_has_its_own_graph(hexport, compile_npu, tiny_checkpoint, photos, tmp_path):
    summary = compile_npu(
        tiny_checkpoint, "--size", "32x32", "--size", "80x56", "--layers", "0", "--precision", "w8a16"
    ).json
    assert [entry["name"] for entry in summary["entries"]] == ["32x32", "80x56"]
    assert min(c["cosine"] for entry in summary["entries"] for c in entry["check"]["cosines"]) > 0.999
    hexport("run", tmp_path / "m.hxp", photos / "photo0.png", "-o", tmp_path)
    assert np.load(tmp_path / "photo0/layer_0.npy").shape == (1, 70, 64)


def test_equal_inputs_give_equal_bytes(compile_npu, tiny_checkpoint, tmp_path):
    compile_npu(tiny_checkpoint, "--threads", 1, name="a.hxp")
    compile_npu(tiny_checkpoint, "--threads", 2, name="b.hxp")
    assert (tmp_path / "a.hxp").read_bytes() == (tmp_path / "b.hxp").read_bytes()


def test_options_reach_the_context(compile_npu, tiny_checkpoint):
    summary = compile_npu(tiny_checkpoint, "--vtcm", 4, "--optimization-level", 2, "--emulate", 0).json
    assert (summary["npu"]["vtcm_megabytes"], summary["npu"]["optimization_level"]) == (4, 2)
    assert "--emulate 0" in summary["check"]["skipped"]


@pytest.mark.parametrize(
    ("target", "flags", "message"),
    [
        ("qcs6490", ["--precision", "fp16"], "cannot run fp16"),
        ("qcs6490", ["--precision", "w16a16"], "cannot run w16a16"),
        ("iq-9075", ["--vtcm", "16"], "has 8 MB of VTCM"),
        ("iq-9075", ["--precision", "w8a8", "--min-cosine", "0.99999"], "below 0.99999"),
    ],
)
def test_refusals(compile_npu, tiny_checkpoint, tmp_path, target, flags, message):
    assert message in compile_npu(tiny_checkpoint, *flags, target=target, status=1).json["error"]
    assert not list(tmp_path.iterdir())


def test_only_fp16_does_without_calibration(hexport, tiny_checkpoint, tmp_path):
    command = ["compile", tiny_checkpoint, "--target", "iq-9075", "-o", tmp_path / "m.hxp"]
    assert "--calibrate" in hexport(*command, status=1).stderr
    assert "emulated on noise" in hexport(*command, "--precision", "fp16").stdout


def test_missing_sdk(hexport, compile_npu, tiny_checkpoint, photos, tmp_path):
    no_sdk = {"XDG_CACHE_HOME": tmp_path / "empty", "HEXPORT_QNN_DIR": None, "QNN_SDK_ROOT": None}
    assert "hexport sdk install" in compile_npu(tiny_checkpoint, env=no_sdk, status=1).stderr
    assert not list(tmp_path.iterdir())
    compile_npu(tiny_checkpoint, "--emulate", 0)
    run = ["run", tmp_path / "m.hxp", photos, "-o", tmp_path / "out"]
    assert "hexport sdk install" in hexport(*run, env=no_sdk, status=1).stderr
    assert "--target cpu" in hexport(*run, "--backend", "cpu", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_a_broken_library_is_named(compile_npu, tiny_checkpoint, tmp_path):
    (tmp_path / "libQnnHtp.so").write_text("not a library")
    assert "cannot load" in compile_npu(tiny_checkpoint, env={"HEXPORT_QNN_DIR": tmp_path}, status=1).stderr


@pytest.mark.parametrize("victim", ["worker", "hexport"])
def test_neither_process_outlives_the_other(program, compile_npu, tiny_checkpoint, tmp_path, victim):
    compile_npu(tiny_checkpoint, "--emulate", 0)
    command = [program, "bench", tmp_path / "m.hxp", "--runs", "1000000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as bench:
        assert "timing" in bench.stderr.readline()
        worker = int(subprocess.check_output(["pgrep", "-P", str(bench.pid)]))
        os.kill(worker if victim == "worker" else bench.pid, signal.SIGKILL)
        message = bench.stderr.read()  # Ends when both have closed it.
    if victim == "worker":
        assert bench.returncode == 1
        assert "Qualcomm's library ended" in message
    for _ in range(100):
        if not Path(f"/proc/{worker}/exe").exists():
            return
        time.sleep(0.1)
    pytest.fail("the worker is still running")


@each_signal
def test_an_interrupt_ends_the_worker_and_leaves_the_old_file(tiny_checkpoint, photos, tmp_path, sent):
    (old := tmp_path / "m.hxp").write_text("old")
    flags = "--target", "iq-9075", "--calibrate", photos, "-o", old
    interrupt("compile", tiny_checkpoint, *flags, when=has_worker, sent=sent, env={"TMPDIR": tmp_path})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

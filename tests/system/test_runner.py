"""The device runner, built for this host and for aarch64: it gives what `hexport run` gives, and needs nothing."""

import json
import os
import re
import runpy
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import conv_nets
import onnx_models
import references
from conftest import PROGRAM, ROOT

HOST = PROGRAM.with_name("hexport-runner")
AARCH64 = ROOT / "build/aarch64/hexport-runner"
ISA_OF_CPU = {"cortex-a72": "neon", "cortex-a76": "dotprod", "max": "i8mm"}


def run(*command, status=0, **variables):
    done = subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def files_in(folder):
    files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.npy")}
    assert files
    return files


@pytest.fixture(scope="module")
def dinov2(tmp_path_factory):
    cut = references.save_cut("facebook/dinov2-small", tmp_path_factory.mktemp("cut"), 2)
    return cut, "--size", "98x70"  # A seventh of the tokens at 224x224, as floats are slow under QEMU.


@pytest.fixture(scope="module")
def convolutions(tmp_path_factory):
    """A layer for each way to convolve: patches, Winograd, depthwise and pointwise."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 18, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(18, 22, 3, padding=1), nn.SiLU()),
        *(nn.Conv2d(22, 22, 5, padding=2, groups=22), nn.Hardswish()),
        *(nn.Conv2d(22, 35, 1), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(35, 10), nn.Sigmoid()),
    )
    path = tmp_path_factory.mktemp("convolutions") / "net.onnx"
    onnx_models.export(network, path, onnx_models.image_inputs(52), "scores")
    return path, "--mean", "0.5,0.5,0.5", "--std", "0.25,0.25,0.25"


@pytest.fixture(scope="module")
def bundle(hexport, convolutions, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "net.hxp"
    hexport("compile", *convolutions, "--target", "cpu", "-o", path)
    return path


@pytest.mark.parametrize("precision", ["int8", "f32"])
@pytest.mark.parametrize("model", ["dinov2", "convolutions"])
def test_each_arm_core_gives_the_hosts_bits(hexport, request, tmp_path, model, precision):
    bundle, photo = tmp_path / "m.hxp", tmp_path / "photo.jpg"
    references.make_photo(0, (160, 120)).save(photo)
    hexport("compile", *request.getfixturevalue(model), "--target", "cpu", "--precision", precision, "-o", bundle)
    expect_the_hosts_bits(hexport, bundle, photo, tmp_path)


@pytest.mark.parametrize("name", conv_nets.NETWORKS)
def test_images_of_bytes_give_the_hosts_bits(hexport, tmp_path, name):
    model = conv_nets.save(conv_nets.NETWORKS[name], tmp_path, (44, 52))
    hexport("compile", *model, "--target", "cpu", "-o", tmp_path / "m.hxp")
    np.save(tmp_path / "x.npy", conv_nets.pictures(1, (44, 52), seed=1))
    expect_the_hosts_bits(hexport, tmp_path / "m.hxp", tmp_path / "x.npy", tmp_path)


def expect_the_hosts_bits(hexport, bundle, given, folder):
    hexport("run", bundle, given, "-o", folder / "host")
    for cpu, isa in ISA_OF_CPU.items():
        done = run("qemu-aarch64", "-cpu", cpu, AARCH64, "run", bundle, given, "-o", folder / cpu, "--threads", 2)
        assert f"on the CPU ({isa}, 2 threads)" in done.stdout
        assert files_in(folder / cpu) == files_in(folder / "host"), cpu


def test_an_instruction_set_is_forced_only_where_the_core_has_it(bundle, photos, tmp_path):
    arguments = AARCH64, "run", bundle, photos / "photo0.png", "-o", tmp_path
    assert "(neon," in run("qemu-aarch64", "-cpu", "max", *arguments, HEXPORT_ISA="neon").stdout
    refused = run("qemu-aarch64", "-cpu", "cortex-a72", *arguments, HEXPORT_ISA="dotprod", status=1)
    assert "choose from scalar, neon\n" in refused.stderr


def test_outputs_are_laid_out_as_by_hexport(hexport, bundle, photos, tmp_path):
    np.save(tmp_path / "two samples.npy", np.random.default_rng(0).standard_normal((2, 3, 52, 52)))
    inputs = photos, tmp_path / "two samples.npy"
    hexport("run", bundle, *inputs, "-o", tmp_path / "hexport")
    assert "ran 10 inputs" in run(HOST, "run", bundle, *inputs, "-o", tmp_path / "runner").stdout
    assert files_in(tmp_path / "runner") == files_in(tmp_path / "hexport")


def test_it_reports_every_time_and_every_file(bundle, photos, tmp_path):
    report = json.loads(run(HOST, "run", bundle, photos, "-o", tmp_path, "--runs", 7, "--json").stdout)
    times = report["times_ms"]
    assert (report["backend"], report["emulated"], len(times)) == ("cpu", False, 7)
    statistics = [report[f"{name}_ms"] for name in ("mean", "min", "median", "p90", "p99")]
    assert statistics == pytest.approx([np.mean(times), *np.percentile(times, [0, 50, 90, 99])])
    assert min(report["load_ms"], report["preprocess_ms"], report["first_run_ms"]) > 0
    assert report["files"] == sorted(map(str, tmp_path.rglob("*.npy")))


def test_it_describes_a_bundle_as_hexport_does(hexport, bundle):
    described = hexport("inspect", bundle, "--json").json
    del described["steps"]
    assert json.loads(run(HOST, "inspect", bundle, "--json").stdout) == described


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "say what to do"),
        ("walk", 2, "not expected: walk"),
        ("run BUNDLE x.npz", 2, "--output is required"),
        ("run BUNDLE x.npz -o", 2, "1 required DIR missing"),
        ("run BUNDLE x.npz -o out --fast", 2, "not expected: --fast"),
        ("run BUNDLE x.npz -o out --threads 2x", 2, "2x not in range 1 to 256"),
        ("run BUNDLE x.npz -o out", 1, "save the array as .npy"),
        ("run BUNDLE missing.png -o out", 1, "cannot read missing.png"),
    ],
)
def test_mistakes_are_named(bundle, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", pixel_values=np.zeros((3, 52, 52)))
    words = [bundle if word == "BUNDLE" else word for word in arguments.split()]
    assert message in run(HOST, *words, status=status).stderr


@pytest.mark.parametrize("runner", [HOST, AARCH64], ids=["host", "aarch64"])
def test_it_needs_only_the_c_library_of_ubuntu_22_04(runner):
    facts = run("readelf", "--dynamic", "--version-info", runner, LC_ALL="C").stdout
    needed = {name for name in re.findall(r"Shared library: \[(.+)\]", facts) if not name.startswith("ld-linux")}
    assert needed == {"libc.so.6", "libm.so.6"}
    versions = re.findall(r"Name: (\S+)", facts)
    assert max(tuple(map(int, version.removeprefix("GLIBC_").split("."))) for version in versions) <= (2, 35)


def test_the_inner_loops_are_estimated_at_four_fifths_of_peak():
    rows = runpy.run_path(str(ROOT / "bench/arm.py"))["estimate"]()
    for row in rows:  # A depthwise loop loads a vector for each product, where the others use each one many times.
        assert row.products_per_cycle / row.peak_per_cycle >= (0.45 if "depthwise" in row.kernel else 0.8), row

"""Counts the instructions of one run of a network on each kind of Arm core, under QEMU. It counts no cycles."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cpu
from arm import output_of
from cpu_peers import Exports

RUNNER = Path(__file__).resolve().parents[1] / "build/aarch64/hexport-runner"
CORES = {"neon": "cortex-a72", "dotprod": "cortex-a76", "i8mm": "max"}
COUNTED = ["mobilenet_v2", "mobilenet_v3", "resnet18"]
HEADINGS = ["Network", "Images", *(f"`{isa}`" for isa in CORES)]


def build_counter(folder: Path) -> Path:
    """QEMU 9 refuses plug-ins for the first version of its interface, though nothing that this one uses has changed."""
    major = int(re.findall(r"\d+(?=\.)", output_of("qemu-aarch64", "--version"))[0])
    source, plugin = Path(__file__).with_name("count_instructions.cpp"), folder / "counter.so"
    version = f"-DINTERFACE_VERSION={1 if major < 9 else 2}"
    output_of("c++", "-std=c++20", "-O2", "-shared", "-fPIC", version, source, "-o", plugin)
    return plugin


def instructions(counter: Path, core: str, bundle: Path, inputs: list[Path]) -> int:
    command = ["qemu-aarch64", "-cpu", core, "-plugin", counter, RUNNER, "run", bundle, *inputs, "--threads", 1]
    command += "-o", bundle.with_name("out")
    return int(subprocess.run(list(map(str, command)), check=True, capture_output=True).stderr.split()[-1])


def measure(options: cpu.Settings) -> Iterator[list[str]]:
    """Under HEADINGS. Loading is taken out as the difference between two runs and one."""
    photos = options.calibration[: cpu.CALIBRATION_PHOTOS]
    with tempfile.TemporaryDirectory() as name:
        folder, bundle = Path(name), Path(name, "model.hxp")
        counter = build_counter(folder)
        for network in COUNTED:
            exports = Exports(network, cpu.all_networks(options)[network], options.cache / network, photos, None)
            data = cpu.save_all(folder / network, exports.calibration)
            for images, flags in {"bytes": ["--calibrate", *data, "--min-cosine", 0], "floats": []}.items():
                target = "--target", "cpu", "--precision", "int8", "-o", bundle
                cpu.hexport(options.hexport, "compile", exports.floats("TorchScript"), *target, *flags)
                runs = [[instructions(counter, core, bundle, data[:n]) for n in (1, 2)] for core in CORES.values()]
                yield [network, images, *(f"{(twice - once) / 1e6:.0f}" for once, twice in runs)]

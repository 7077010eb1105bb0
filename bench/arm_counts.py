"""Counts the instructions of one run of a network on each kind of Arm core, under QEMU. It counts no cycles."""

import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cpu
from cpu_peers import Exports
from networks import NETWORKS

RUNNER = Path(__file__).resolve().parents[1] / "build/aarch64/hexport-runner"
CORES = {"neon": "cortex-a72", "dotprod": "cortex-a76", "i8mm": "max"}
NETWORK = "mobilenet_v2"
HEADINGS = ["MobileNetV2 in int8, millions of instructions", *(f"`{isa}`" for isa in CORES)]


def instructions(core: str, *arguments: object) -> int:
    """QEMU lists each block of code when it first meets it, and names it each time that it runs."""
    with tempfile.NamedTemporaryFile() as log:
        command = ["qemu-aarch64", "-cpu", core, "-d", "in_asm,exec,nochain", "-D", log.name, RUNNER, *arguments]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        listing = subprocess.run(["grep", "--invert-match", "^Trace", log.name], capture_output=True, text=True).stdout
        traces = Counter(log)
    blocks = (re.findall(r"^0x(\w+):", block, re.MULTILINE) for block in listing.split("IN:"))
    lengths = {int(addresses[0], 16): len(addresses) for addresses in blocks if addresses}
    runs = ((line.split(b"/")[1], count) for line, count in traces.items() if line.startswith(b"Trace"))
    return sum(lengths[int(address, 16)] * count for address, count in runs)


def measure(options: cpu.Settings) -> Iterator[list[str]]:
    """Under HEADINGS. Loading is taken out as the difference between two runs and one."""
    photos = options.calibration[: cpu.CALIBRATION_PHOTOS]
    exports = Exports(NETWORK, NETWORKS[NETWORK], options.cache / NETWORK, photos, None)
    with tempfile.TemporaryDirectory() as name:
        folder, bundle = Path(name), Path(name, "model.hxp")
        data = cpu.save_all(folder / "calibration", exports.calibration)
        for row, flags in {"Images of bytes": ["--calibrate", *data], "Images of floats": []}.items():
            target = "--target", "cpu", "--precision", "int8", "-o", bundle
            cpu.hexport(options.hexport, "compile", exports.floats("TorchScript"), *target, *flags)
            counts = [
                [
                    instructions(core, "run", bundle, *data[:runs], "--threads", 1, "-o", folder / "out")
                    for runs in (1, 2)
                ]
                for core in CORES.values()
            ]
            yield [row, *(f"{(twice - once) / 1e6:.0f}" for once, twice in counts)]

"""Measures hexport's CPU target beside ONNX Runtime and OpenVINO.

They take turns, so that a machine whose speed drifts slows all alike. A time is the median over the turns of each
turn's median. Memory is the peak resident size of hexport's process. Agreement is with the float model, as a mean over
photos: for a backbone the cosines of its tokens, and for a convolutional network its top-1 answers and their cosine.
"Of peak" is the model's multiply-adds a second, over what its threads' cores do in registers at that precision.
A peer is timed on the model from each exporter, and its fastest counts.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import limits
import peers
from models import EXPORTERS, Backbone, ConvNet
from peers import Floats, Routes, Runner

DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexport" / "peers"
PEERS: dict[str, Callable[[Path, int], Runner]] = {"ONNX Runtime": peers.onnx_runtime, "OpenVINO": peers.open_vino}
HEADINGS = ["Row", "Threads", "hexport, ms", "Of peak", "Load, ms", "Memory, MB", "Peer", "Peer, ms"]
HEADINGS += ["Its exporter", "Speed-up", "hexport's agreement", "Peer's"]


@dataclass(frozen=True)
class Row:
    model: str
    precision: str
    photos: int = 32
    threads: tuple[int, ...] = (1, 2)
    peers: tuple[str, ...] = ("ONNX Runtime",)
    runs: int = 10  # In each turn.

    @property
    def name(self) -> str:
        return f"{self.model}-{self.precision}"


MAIN_ROWS = [
    Row("dinov2", "f32", photos=8, threads=(1,), peers=tuple(PEERS), runs=5),
    Row("dinov2", "int8"),
    Row("dinov3-720p", "int8", photos=3, threads=(2,), runs=1),
    Row("resnet50", "int8", photos=100, runs=20),
]
ROWS = [
    *MAIN_ROWS,
    Row("resnet18", "f32"),
    Row("resnet50", "f32"),
    Row("mobilenet_v3", "f32", runs=100),
    Row("mobilenet_v3", "int8", photos=250, runs=100),
    Row("convnext", "f32"),
    Row("unet", "f32", runs=100),
]


@dataclass
class Settings:
    photos: list[Path]  # For the agreement.
    calibration: list[Path]  # On the CPU, only ONNX Runtime's static quantizer gets these.
    hexport: Path = Path("build/release/hexport")
    dinov2: str = "facebook/dinov2-small"
    dinov3: str = "facebook/dinov3-vits16-pretrain-lvd1689m"
    threads: list[int] | None = None  # In place of each row's own.
    count: int | None = None  # Of the photos, likewise.
    turns: int = 5
    cache: Path = DEFAULT_CACHE


@dataclass
class Timing:
    """hexport's side of a race."""

    isa: str
    ms: float
    load_ms: float
    memory_mb: float


@dataclass
class Result:
    row: Row
    threads: int
    ours: Timing
    peer: str
    theirs: Routes
    our_agreement: str
    peer_agreement: str
    multiply_adds: int
    core_peak: float  # Multiply-adds a second, at the row's precision.

    @property
    def speed_up(self) -> float:
        return self.theirs.ms / self.ours.ms

    @property
    def share_of_peak(self) -> float:
        return self.multiply_adds / (self.ours.ms / 1000) / (self.core_peak * self.threads)

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        ours = [f"{self.ours.ms:.1f}", f"{self.share_of_peak:.0%}", f"{self.ours.load_ms:.1f}"]
        theirs = [self.peer, f"{self.theirs.ms:.1f}", self.theirs.describe(), f"{self.speed_up:.2f}x"]
        agreements = [self.our_agreement, self.peer_agreement]
        return [self.row.name, str(self.threads), *ours, f"{self.ours.memory_mb:.0f}", *theirs, *agreements]


def model_of(row: Row, options: Settings) -> Backbone | ConvNet:
    if row.model == "dinov2":
        return Backbone(options.dinov2, options.cache)
    if row.model == "dinov3-720p":
        return Backbone(options.dinov3, options.cache, size=(1280, 720))
    return ConvNet(row.model, options.cache, options.calibration, side=64 if row.model == "unet" else 224)


def hexport(program: Path, *arguments: object) -> tuple[str, float]:
    """Its output and its peak memory in MB. GNU time finds that, since our own child's would count our memory too."""
    command = ["time", "--format", "%M", str(program.absolute()), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout, int(result.stderr.split()[-1]) * 1024 / 1e6


def run_bundle(program: Path, bundle: Path, inputs: list[Floats], output: str) -> Floats:
    files = [bundle.with_name(f"{index}.npy") for index in range(len(inputs))]
    for file, pixels in zip(files, inputs, strict=True):
        np.save(file, pixels)
    hexport(program, "run", bundle, *files, "-o", bundle.parent)
    return np.concatenate([np.load(file.with_suffix("") / f"{output}.npy") for file in files])


def median_ms(run: Runner, pixels: Floats, runs: int) -> float:
    run(pixels)  # Like `hexport bench`, this leaves out the first run.
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        run(pixels)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def race(
    bench: Callable[[], tuple[str, float]], timers: Mapping[str, Callable[[], float]], turns: int
) -> tuple[Timing, Routes]:
    """`timers` each time the peer on one exporter's model."""
    reports, memory, theirs = [], [], []
    for _ in range(turns):
        report, megabytes = bench()
        reports.append(json.loads(report))
        memory.append(megabytes)
        theirs.append({exporter: timer() for exporter, timer in timers.items()})
    ms, load_ms = (statistics.median(report[key] for report in reports) for key in ("median_ms", "load_ms"))
    routes = Routes({exporter: statistics.median(turn[exporter] for turn in theirs) for exporter in timers})
    return Timing(reports[0]["isa"], ms, load_ms, max(memory)), routes


def measure_row(row: Row, options: Settings, bundle: Path) -> Iterator[Result]:
    """A result for each peer and number of threads."""
    model = model_of(row, options)
    inputs = model.inputs(options.photos[: options.count or row.photos])
    expected = np.concatenate(model.expected(inputs))
    hexport(options.hexport, "compile", *model.source(), "--target", "cpu", "--precision", row.precision, "-o", bundle)
    our_agreement = model.agreement(run_bundle(options.hexport, bundle, inputs, model.output), expected)
    exports = {exporter: model.for_peers(row.precision, inputs[0], exporter) for exporter in EXPORTERS}
    work = limits.multiply_adds(model.for_peers("f32", inputs[0], "dynamo"))
    for peer in row.peers:
        for threads in options.threads or row.threads:
            bench = partial(
                hexport, options.hexport, "bench", bundle, "--threads", threads, "--runs", row.runs, "--json"
            )
            runners = {exporter: PEERS[peer](path, threads) for exporter, path in exports.items()}
            timers = {exporter: partial(median_ms, run, inputs[0], row.runs) for exporter, run in runners.items()}
            ours, theirs = race(bench, timers, options.turns)
            their_agreement = model.agreement(np.concatenate(list(map(runners[theirs.best], inputs))), expected)
            peak = limits.peaks(ours.isa)[row.precision]
            yield Result(row, threads, ours, peer, theirs, our_agreement, their_agreement, work, peak)


def measure(options: Settings, rows: Iterable[Row]) -> Iterator[Result]:
    for row in rows:
        with tempfile.TemporaryDirectory() as folder:
            yield from measure_row(row, options, Path(folder) / "model.hxp")

"""Measures hexport's CPU target beside ONNX Runtime, OpenVINO and LiteRT.

A short trial finds each peer's fastest route, whatever its accuracy. Then all take turns, so that a machine whose speed
drifts slows all alike. A time is the median of a runtime's fastest turn, as neighbours only ever slow it.
Accuracy is against the float model.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import networks
import peers
from cpu_peers import OUTPUT, Exports, Routes, routes_of
from peers import Floats, Runner

DEFAULT_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hexport" / "peers"
PEERS = "ONNX Runtime", "OpenVINO", "LiteRT"
HEADINGS = ["Row", "Threads", "hexport", *PEERS, "Speed-up"]
MAIN_NETWORKS = "resnet50 mobilenet_v2 mobilenet_v3 yolov8n yolo11n convnext_t segformer_b0 dinov2_s".split()  # noqa: SIM905
TURN_MS = 100  # A runtime runs for about this long in each turn.
CALIBRATION_PHOTOS = 16
PHOTOS_FOR_RANDOM_WEIGHTS, PHOTOS_FOR_BACKBONES = 4, 16


@dataclass
class Settings:
    photos: list[Path]  # For the accuracy.
    calibration: list[Path]
    hexport: Path = Path("build/release/hexport")
    dinov2: str = "facebook/dinov2-small"
    dinov3: str = "facebook/dinov3-vits16-pretrain-lvd1689m"
    litert_python: Path | None = None  # Without it, LiteRT is left out.
    threads: list[int] | None = None
    count: int | None = None  # Of the photos, in place of each row's own number.
    turns: int = 10
    cache: Path = DEFAULT_CACHE


@dataclass(frozen=True)
class Row:
    network: str
    precision: str

    @property
    def name(self) -> str:
        return f"{self.network}-{self.precision}"


@dataclass
class Entrant:
    route: str
    accuracy: str
    turn: Callable[[], float]
    ms: float = 0

    def cell(self) -> str:
        return f"{self.ms:.1f} ms" + "".join(f"; {part}" for part in (self.route, self.accuracy) if part)


@dataclass
class Result:
    row: Row
    threads: int
    ours: Entrant
    theirs: dict[str, Entrant]

    @property
    def best_peer_ms(self) -> float:
        return min(peer.ms for peer in self.theirs.values())

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        theirs = [self.theirs[peer].cell() if peer in self.theirs else "" for peer in PEERS]
        return [self.row.name, str(self.threads), self.ours.cell(), *theirs, f"{self.best_peer_ms / self.ours.ms:.2f}x"]


def all_networks(options: Settings) -> dict[str, networks.Network]:
    return networks.NETWORKS | {"dinov3_720p": networks.backbone(options.dinov3, (1280, 720))}


def rows(options: Settings) -> list[Row]:
    return [Row(name, precision) for precision in ("int8", "f32") for name in all_networks(options)]


def hexport(program: Path, *arguments: object) -> tuple[str, float]:
    """Its output and its peak memory in MB. GNU time finds that, since our own child's would count our memory too."""
    command = ["time", "--format", "%M", str(program.absolute()), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout, int(result.stderr.split()[-1]) * 1024 / 1e6


def save_all(folder: Path, inputs: list[Floats]) -> list[Path]:
    folder.mkdir()
    files = [folder / f"{index}.npy" for index in range(len(inputs))]
    for file, pixels in zip(files, inputs, strict=True):
        np.save(file, pixels)
    return files


def runs_in_turn(ms: float) -> int:
    return max(round(TURN_MS / ms), 1)


def median_ms(run: Runner, pixels: Floats, runs: int) -> float:
    run(pixels)  # Like `hexport bench`, this leaves out the first run.
    again = getattr(run, "again", partial(run, pixels))
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        again()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


class Race:
    """One row's models, for any number of threads."""

    def __init__(self, row: Row, options: Settings, folder: Path) -> None:
        self.row, self.options, self.folder, self.bundle = row, options, folder, folder / "model.hxp"
        self.network = all_networks(options)[row.network]
        calibration = options.calibration[:CALIBRATION_PHOTOS]
        converter = options.litert_python if row.network in networks.NETWORKS else None
        self.exports = Exports(row.network, self.network, options.cache / row.network, calibration, converter)
        self.inputs = self.exports.inputs(options.photos[: options.count or self.usual_count()])
        floats = self.exports.floats("TorchScript")
        self.expected = np.concatenate(list(map(peers.onnx_runtime(floats, os.cpu_count() or 1), self.inputs)))
        self.accuracies: dict[str, str] = {}

        flags = "--target", "cpu", "--precision", row.precision, "-o", self.bundle
        data = save_all(folder / "calibration", self.exports.calibration)
        hexport(options.hexport, "compile", floats, *flags, *(["--calibrate", *data] if row.precision != "f32" else []))

    def usual_count(self) -> int | None:
        if not self.network.trained or self.row.precision == "f32":
            return PHOTOS_FOR_RANDOM_WEIGHTS
        return PHOTOS_FOR_BACKBONES if self.network.attends else None

    def accuracy(self, name: str, outputs: Callable[[], list[Floats]]) -> str:
        if name not in self.accuracies:
            self.accuracies[name] = self.agreement(np.concatenate(outputs())) if self.row.precision != "f32" else ""
        return self.accuracies[name]

    def agreement(self, actual: Floats) -> str:
        expected = self.expected
        if not self.network.trained:  # Its outputs are much the same for all photos, so any cosine would be near 1.
            return f"error {np.sqrt(np.square(actual - expected).mean() / expected.var(0).mean()):.0%}"
        if not self.network.attends:
            return f"top-1 {(actual.argmax(1) == expected.argmax(1)).mean():.1%}"
        cosines = (actual * expected).sum(-1) / np.linalg.norm(actual, axis=-1) / np.linalg.norm(expected, axis=-1)
        return f"cosine {cosines.mean():.4f}"

    def our_outputs(self) -> list[Floats]:
        files = save_all(self.folder / "inputs", self.inputs)
        hexport(self.options.hexport, "run", self.bundle, *files, "-o", self.folder / "outputs")
        return [np.load(self.folder / "outputs" / file.stem / f"{OUTPUT}.npy") for file in files]

    def ours(self, threads: int) -> Entrant:
        def turn(runs: int) -> float:
            flags = "--threads", threads, "--runs", runs, "--json"
            return float(json.loads(hexport(self.options.hexport, "bench", self.bundle, *flags)[0])["median_ms"])

        return Entrant("", self.accuracy("hexport", self.our_outputs), partial(turn, runs_in_turn(turn(1))))

    def best_of(self, peer: str, routes: Routes, threads: int) -> Entrant:
        trials = {name: median_ms(open_route(threads), self.inputs[0], 2) for name, open_route in routes.items()}
        name = min(trials, key=trials.__getitem__)
        run = routes[name](threads)
        accuracy = self.accuracy(peer + name, lambda: [run(pixels).copy() for pixels in self.inputs])
        return Entrant(name, accuracy, partial(median_ms, run, self.inputs[0], runs_in_turn(trials[name])))

    def run(self, threads: int) -> Result:
        routes = routes_of(self.exports, self.row.precision)
        ours, theirs = self.ours(threads), {peer: self.best_of(peer, routes[peer], threads) for peer in routes}
        entrants = [ours, *theirs.values()]
        turns = [[entrant.turn() for entrant in entrants] for _ in range(self.options.turns)]
        for entrant, times in zip(entrants, zip(*turns, strict=True), strict=True):
            entrant.ms = min(times)
        return Result(self.row, threads, ours, theirs)


def measure(options: Settings, wanted: list[Row]) -> Iterator[Result]:
    for row in wanted:
        with tempfile.TemporaryDirectory() as folder:
            race = Race(row, options, Path(folder))
            yield from map(race.run, options.threads or (1, 2))

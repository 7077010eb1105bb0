"""Qualcomm's estimate for the IQ-9075 of hexport's w8a16 and of ONNX Runtime's, compiled by the same library.

The peer gets the model from each exporter, and its best estimate counts. No board is needed, and the estimates repeat
exactly. A cosine is the least, over hexport's outputs, of the mean agreement with the float model: simulated on the
photos, and emulated on one calibration photo if that is quick.
"""

import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import limits
import peers
from cpu import Settings, hexport
from models import EXPORTERS, Backbone, Classifier

# Qualcomm states 100 dense 8-bit TOPS for the IQ-9075's two NPUs. A 16-bit activation takes two 8-bit products.
PEAK_MULTIPLY_ADDS = 100e12 / 2 / 2 / 2
HEADINGS = ["Model", "hexport, ms", "Of peak", "Spilled, MB", "Peer, ms", "Its exporter", "Speed-up"]
HEADINGS += ["Cosine, simulated", "Emulated", "Written as"]


@dataclass(frozen=True)
class Row:
    name: str
    model: Backbone
    calibration: int = 64  # Photos.
    photos: int = 32


@dataclass
class Result:
    row: Row
    ms: float
    spilled_mb: float
    peer: peers.Routes
    simulated: float
    emulated: float | None
    formulation: list[str]
    multiply_adds: int

    @property
    def speed_up(self) -> float:
        return self.peer.ms / self.ms

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        share = self.multiply_adds / (self.ms / 1000) / PEAK_MULTIPLY_ADDS
        ours = [f"{self.ms:.2f}", f"{share:.0%}", f"{self.spilled_mb:.0f}"]
        theirs = [f"{self.peer.ms:.2f}", self.peer.describe(), f"{self.speed_up:.1f}x"]
        cosines = [f"{self.simulated:.4f}", f"{self.emulated:.4f}" if self.emulated else ""]
        return [self.row.name, *ours, *theirs, *cosines, ", ".join(self.formulation)]


def rows(options: Settings, outliers: str | None) -> list[Row]:
    return [
        Row("DINOv2-S", Backbone(options.dinov2, options.cache)),
        Row("DINOv3-S", Backbone(options.dinov3, options.cache)),
        *([Row("DINOv3-S with outliers", Backbone(outliers, options.cache))] if outliers else []),
        Row("DINOv3-S, 1280x720", Backbone(options.dinov3, options.cache, size=(1280, 720)), calibration=8, photos=4),
        Row("ViT-B/16", Classifier("google/vit-base-patch16-224", options.cache)),
    ]


def spread(photos: list[Path], count: int) -> list[Path]:
    return photos[:: max(len(photos) // count, 1)][:count]


def measure_row(row: Row, options: Settings, bundle: Path) -> Result:
    flags = ["--target", "iq-9075", "--precision", "w8a16", "-o", bundle, "--json"]
    data = spread(options.calibration, row.calibration)
    compiled = json.loads(hexport(options.hexport, "compile", *row.model.source(), *flags, "--calibrate", *data)[0])
    estimate = compiled["estimate"]
    if estimate["uncosted"]:
        raise SystemExit(f"the estimate of {row.name} leaves out {estimate['uncosted']} kernels")
    photos = spread(options.photos, options.count or row.photos)
    verify = ["verify", bundle, *photos, "--against", row.model.checkpoint, "--backend", "sim", "--json"]
    simulated = min(each["cosine"] for each in json.loads(hexport(options.hexport, *verify)[0])["cosines"])
    emulated = min((each["cosine"] for each in compiled["check"].get("cosines", [])), default=None)

    (example,) = row.model.inputs(data[:1])  # Ranges do not change the peer's time, so one photo will do.
    peer = peers.Routes({by: peers.npu_estimate_ms(row.model.for_peers("w8a16", example, by)) for by in EXPORTERS})
    work = limits.multiply_adds(row.model.for_peers("f32", example, "dynamo"))
    formulation = compiled["entries"][0]["formulation"]
    ms, spilled_mb = estimate["microseconds"] / 1000, estimate["spill_bytes"] / 1e6
    return Result(row, ms, spilled_mb, peer, simulated, emulated, formulation, work)


def measure(options: Settings, chosen: Iterable[Row]) -> Iterator[Result]:
    for row in chosen:
        with tempfile.TemporaryDirectory() as folder:
            yield measure_row(row, options, Path(folder) / "model.hxp")

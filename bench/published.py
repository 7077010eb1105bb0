"""hexport's projected time on the IQ-9075, beside the best that Qualcomm has measured there for its own conversion.

Qualcomm's times are those published with qai-hub-models 0.65.0, for QAIRT 2.50 on the IQ-9075 EVK. An NPU's time does
not depend on the weights, so the models have random ones, and the gate is off.
"""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
import torchvision
import transformers

from cpu import Settings, hexport
from models import EXPORTERS, cached

HEADINGS = ["Model", "Precision", "Estimate, ms", "Projected, ms", "Qualcomm's, measured", "Speed-up", "Written as"]
SAMPLES = 4

Inputs = dict[str, torch.Tensor]


def from_config(kind: str, field: int | str = 0, **settings: int) -> torch.nn.Module:
    """A Transformers model that gives only its first output, or the one with this name."""
    architecture = getattr(transformers, kind)
    model = architecture(architecture.config_class(**settings))
    model.register_forward_hook(lambda _model, _inputs, outputs: outputs[field])
    return model


def yolo(name: str) -> torch.nn.Module:
    """As Ultralytics exports it: with the boxes decoded, and without the suppression of overlaps."""
    from ultralytics.nn.tasks import DetectionModel  # `scripts/install-deps --long` installs it.

    detector: torch.nn.Module = DetectionModel(f"{name}.yaml", verbose=False)
    for layer in detector.modules():
        if hasattr(layer, "export"):
            vars(layer).update(export=True, format="onnx")
    return detector


def image(side: int) -> Callable[[], Inputs]:
    return lambda: {"pixel_values": torch.randn(1, 3, side, side)}


def sentence() -> Inputs:
    kept = (torch.arange(384) < torch.randint(64, 384, ()))[None].long()
    return {"input_ids": kept * torch.randint(1000, 30000, (1, 384)), "attention_mask": kept}


@dataclass(frozen=True)
class Row:
    name: str
    qualcomm_ms: float
    make: Callable[[], torch.nn.Module]
    sample: Callable[[], Inputs]
    precision: str = "w8a16"

    def export(self, path: Path) -> None:
        torch.manual_seed(0)
        model, inputs = self.make(), self.sample()
        with torch.no_grad():
            for layer in model.modules():
                # Fresh weights make the values fade to nothing, and exporters drop biases that are all zeros.
                if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d) and layer.weight.requires_grad:
                    layer.reset_parameters()
                if isinstance(layer, torch.nn.BatchNorm2d):
                    layer.momentum = 1
            for vector in (each for each in model.parameters() if each.ndim == 1):
                vector += 0.01 * torch.randn_like(vector)
            model.train()(*(torch.cat([value, self.sample()[name]]) for name, value in inputs.items()))
        example = tuple(inputs.values())
        torch.onnx.export(model.eval(), example, path, input_names=list(inputs), **EXPORTERS["TorchScript"])


ROWS = [
    Row("ResNet-50", 0.839, torchvision.models.resnet50, image(224), "w8a8"),
    Row("EfficientNet-B4", 8.06, torchvision.models.efficientnet_b4, image(380)),
    Row("ConvNeXt-T", 2.37, partial(torchvision.models.convnext_tiny, layer_scale=0.1), image(224)),
    Row("Swin-T", 8.34, torchvision.models.swin_t, image(224)),
    Row("ViT-B/16", 5.86, partial(from_config, "ViTForImageClassification", num_labels=1000), image(224)),
    Row("SigLIP-B/16", 5.26, partial(from_config, "SiglipVisionModel", "pooler_output"), image(224)),
    Row("SegFormer-B0", 15.5, partial(from_config, "SegformerForSemanticSegmentation", num_labels=150), image(512)),
    Row("Depth Anything S", 27.3, partial(from_config, "DepthAnythingForDepthEstimation"), image(518)),
    Row("YOLOv8n", 3.65, partial(yolo, "yolov8n"), image(640)),
    Row("YOLO11n", 4.44, partial(yolo, "yolo11n"), image(640)),
    Row("DistilBERT", 5.88, partial(from_config, "DistilBertForMaskedLM"), sentence),
]


@dataclass
class Result:
    row: Row
    estimate_ms: float
    projected_ms: float
    formulation: list[str]

    @property
    def speed_up(self) -> float:
        return self.row.qualcomm_ms / self.projected_ms

    def cells(self) -> list[str]:
        """Under HEADINGS."""
        times = [f"{time:.2f}" for time in (self.estimate_ms, self.projected_ms, self.row.qualcomm_ms)]
        return [self.row.name, self.row.precision, *times, f"{self.speed_up:.2f}x", ", ".join(self.formulation)]


def summary_of(results: list[Result]) -> list[str]:
    """Under HEADINGS."""
    return ["Geometric mean", "", "", "", "", f"{geometric_mean(each.speed_up for each in results):.2f}x", ""]


def measure_row(row: Row, options: Settings, folder: Path) -> Result:
    model = cached(options.cache / "published" / f"{row.name.replace('/', '-')}.onnx", row.export)
    torch.manual_seed(1)
    samples = [row.sample() for _ in range(SAMPLES)]
    arrays = {name: np.concatenate([each[name] for each in samples]) for name in samples[0]}
    np.savez(folder / "samples.npz", allow_pickle=False, **arrays)
    flags = ["--target", "iq-9075", "--precision", row.precision, "--min-cosine", "0", "--emulate", "0", "--json"]
    files = ["--calibrate", folder / "samples.npz", "-o", folder / "model.hxp"]
    compiled = json.loads(hexport(options.hexport, "compile", model, *flags, *files)[0])
    estimate = compiled["estimate"]
    if estimate["uncosted"]:
        raise SystemExit(f"the estimate of {row.name} leaves out {estimate['uncosted']} kernels")
    formulation = compiled["entries"][0]["formulation"]
    return Result(row, estimate["microseconds"] / 1000, estimate["projected_microseconds"] / 1000, formulation)


def measure(options: Settings, chosen: Iterable[Row]) -> Iterator[Result]:
    for row in chosen:
        with tempfile.TemporaryDirectory() as folder:
            yield measure_row(row, options, Path(folder))

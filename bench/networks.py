"""The networks that are measured on a CPU, as PyTorch modules from a picture to one tensor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torchvision
import transformers
from torch import nn


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    size: tuple[int, int] = (224, 224)  # Width and height.
    trained: bool = False
    attends: bool = False  # The peers' quantizers have other settings for a transformer.


class Field(nn.Module):  # type: ignore[misc]
    """One field of what a Transformers model gives."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.network(pixels)[self.name]


class Yolo(nn.Module):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        from ultralytics.nn.tasks import DetectionModel

        super().__init__()
        self.network = DetectionModel(f"{name}.yaml", verbose=False)
        self.network.model[-1].export, self.network.model[-1].format = True, "onnx"

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        self.network.model[-1].shape = None  # Otherwise it keeps its grid from one call to the next.
        return self.network(pixels)


def from_timm(name: str) -> nn.Module:
    import timm

    return timm.create_model(name, pretrained=True)


def from_torchvision(name: str, side: int = 224, **options: float) -> Network:
    return Network(partial(torchvision.models.get_model, name, **options), (side, side))


def backbone(checkpoint: str, size: tuple[int, int]) -> Network:
    def make() -> nn.Module:
        return Field(transformers.AutoModel.from_pretrained(checkpoint), "last_hidden_state")

    return Network(make, size, trained=True, attends=True)


def segformer() -> nn.Module:
    config = transformers.SegformerConfig(num_labels=150)
    return Field(transformers.SegformerForSemanticSegmentation(config), "logits")


NETWORKS = {
    "resnet18": Network(partial(from_timm, "resnet18.a1_in1k"), trained=True),
    "resnet50": Network(partial(from_timm, "resnet50.a1_in1k"), trained=True),
    "mobilenet_v2": from_torchvision("mobilenet_v2"),
    "mobilenet_v3": from_torchvision("mobilenet_v3_large"),
    "yolov8n": Network(partial(Yolo, "yolov8n"), (640, 640)),
    "yolo11n": Network(partial(Yolo, "yolo11n"), (640, 640)),
    "convnext_t": from_torchvision("convnext_tiny", layer_scale=0.1),
    "segformer_b0": Network(segformer, (512, 512), attends=True),
    "dinov2_s": backbone("facebook/dinov2-small", (224, 224)),
    "efficientnet_b4": from_torchvision("efficientnet_b4", 380),
    "swin_t": Network(partial(torchvision.models.get_model, "swin_t"), attends=True),
}


@torch.no_grad()  # type: ignore[untyped-decorator]
def settle(module: nn.Module, pictures: torch.Tensor) -> None:
    """Makes random weights behave more as trained ones do. Batch norms get the pictures' statistics, or the signal
    would fade, and a bias, or a deep network would magnify any rounding."""
    for parameter in module.parameters():
        if parameter.ndim == 1:  # The exporters drop what is all ones or zeros.
            parameter.add_(torch.randn_like(parameter) / 100)
    for norm in module.eval().modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.reset_running_stats()
            norm.momentum, norm.training = None, True
            nn.init.normal_(norm.weight, 0.5, 0.05)
            nn.init.normal_(norm.bias, 0.75, 0.05)
    module(pictures)
    module.eval()

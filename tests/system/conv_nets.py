"""Small convolutional networks with random weights, each with a kind of block that small CPUs run."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def conv(given, taken, size=1, stride=1, groups=1, activation=nn.ReLU6, **options):
    layer = nn.Conv2d(given, taken, size, stride, options.pop("padding", size // 2), groups=groups, **options)
    return nn.Sequential(layer, nn.BatchNorm2d(taken), activation())


class Inverted(nn.Module):
    """MobileNetV3's block."""

    def __init__(self, channels, wide, size, activation):
        super().__init__()
        self.widen = nn.Sequential(conv(channels, wide), conv(wide, wide, size, groups=wide, activation=activation))
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, wide, 1), nn.Hardsigmoid())
        self.narrow = conv(wide, channels, activation=nn.Identity)

    def forward(self, x):
        wide = self.widen(x)
        return x + self.narrow(wide * self.excite(wide))


class Neck(nn.Module):
    """YOLO's splits, joins, pools and upsampling."""

    def __init__(self):
        super().__init__()
        self.stem, self.inner = conv(3, 32, 3, 2, activation=nn.SiLU), conv(16, 16, 3, activation=nn.SiLU)
        self.down, self.mix = conv(48, 24, 3, 2, activation=nn.SiLU), conv(80, 11, activation=nn.Identity)

    def forward(self, x):
        whole = self.stem(x)
        left, right = whole.chunk(2, 1)
        low = self.down(torch.cat([left, right, right + self.inner(right)], 1))
        low = torch.cat([low, functional.max_pool2d(low, 5, 1, 2)], 1)
        return self.mix(torch.cat([functional.interpolate(low, scale_factor=2.0), whole], 1))


class Bottleneck(nn.Module):
    """ResNeXt's block, with a dilation."""

    def __init__(self):
        super().__init__()
        middle = conv(32, 32, 3, 2, groups=4, activation=nn.ReLU, dilation=2, padding=2)
        self.branch = nn.Sequential(conv(20, 32, activation=nn.GELU), middle, conv(32, 37, activation=nn.Identity))
        self.shortcut = conv(20, 37, 1, 2, activation=nn.Identity)

    def forward(self, x):
        return torch.relu(self.branch(x) + self.shortcut(x))


def mobilenet_v1(colours=3):
    """At a quarter of its width, for two classes, as MLPerf Tiny's visual wake words have it."""
    widths, halving = [8, 16, 32, 32, 64, 64, *[128] * 6, 256, 256], {1, 3, 5, 11}
    layers = [conv(colours, 8, 3, 2)]
    for index, (given, taken) in enumerate(pairwise(widths)):
        layers += [conv(given, given, 3, 1 + (index in halving), given), conv(given, taken)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 2))


NETWORKS = {
    "inverted": lambda: nn.Sequential(
        conv(3, 16, 3, 1, activation=nn.Hardswish), Inverted(16, 72, 3, nn.ReLU), Inverted(16, 20, 5, nn.Hardswish)
    ),
    "neck": Neck,
    "bottleneck": lambda: nn.Sequential(conv(3, 20, 7, 2, activation=nn.ReLU), nn.MaxPool2d(3, 1, 1), Bottleneck()),
}


def pictures(count, size, colours=3, seed=0):
    """Smooth, and each of its own colour, with values from -1 to 1."""
    generator = torch.Generator().manual_seed(seed)
    coarse = torch.randn(count, colours, 6, 6, generator=generator) + torch.randn(
        count, colours, 1, 1, generator=generator
    )
    return torch.tanh(functional.interpolate(coarse, size, mode="bicubic")).numpy()


@torch.no_grad()
def save(make, folder, size, colours=3, batch=1):
    """Writes m.onnx and calibration/. Batch norms get the pictures' statistics, so that the signal does not fade."""
    torch.manual_seed(0)
    network, samples = make(), pictures(16, size, colours)
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
            nn.init.normal_(norm.weight, 0.5, 0.1), nn.init.normal_(norm.bias, 0.9, 0.1)
    network(torch.from_numpy(samples))
    options = {"input_names": ["x"], "output_names": ["y"], "dynamo": False, "opset_version": 17}
    torch.onnx.export(network.eval(), (torch.from_numpy(samples[:batch]),), folder / "m.onnx", **options)
    (folder / "calibration").mkdir()
    for index, batch_of_samples in enumerate(np.split(samples, len(samples) // batch)):
        np.save(folder / f"calibration/{index}.npy", batch_of_samples)
    return folder / "m.onnx", "--calibrate", folder / "calibration"

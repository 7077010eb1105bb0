#!/usr/bin/env python3
"""Exports a segmentation head for a DINO backbone."""

import argparse
from pathlib import Path

import torch
from torch import nn

CLASSES = 8
MIXED_CHANNELS = 64


class Head(nn.Module):  # type: ignore[misc]
    """Mixes the patch features of several blocks, and scores each class at four times their resolution."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.Conv2d(channels * layers, MIXED_CHANNELS, 1), nn.ReLU())
        self.upsample = nn.Upsample(scale_factor=4, mode="bilinear")
        self.classify = nn.Conv2d(MIXED_CHANNELS, CLASSES, 3, padding=1)

    def forward(self, *features: torch.Tensor) -> torch.Tensor:
        return self.classify(self.upsample(self.mix(torch.cat(features, dim=1))))


def export(path: Path, channels: int, layers: list[int], weights: Path | None) -> None:
    torch.manual_seed(0)
    head = Head(channels, len(layers)).eval()
    if weights:
        head.load_state_dict(torch.load(weights, weights_only=True))
    # The inputs' names join the head to the backbone. With free rows and columns it fits any --size.
    names = [f"layer_{layer}" for layer in layers]
    torch.onnx.export(
        head,
        tuple(torch.zeros(1, channels, 16, 16) for _ in layers),
        path,
        input_names=names,
        output_names=["scores"],
        dynamic_axes={name: {2: "rows", 3: "columns"} for name in names},
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("head", type=Path, help="the ONNX file to write")
    parser.add_argument("--channels", type=int, default=384, help="the backbone's width")
    parser.add_argument("--layers", type=int, nargs="+", default=[2, 5, 8, 11], help="the blocks to read")
    parser.add_argument("--weights", type=Path, help="the state_dict of a trained Head (default: random)")
    args = parser.parse_args()
    export(args.head, args.channels, args.layers, args.weights)


if __name__ == "__main__":
    main()

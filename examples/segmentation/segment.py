#!/usr/bin/env python3
"""Exports a segmentation head for a DINO backbone, and colours what `hexport run` makes of a photo with it."""

import argparse
import colorsys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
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


def colour(photo_path: Path, scores_path: Path, picture_path: Path) -> None:
    photo = ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB")
    scores = torch.from_numpy(np.load(scores_path))
    classes = nn.functional.interpolate(scores, (photo.height, photo.width), mode="bilinear")[0].argmax(dim=0)
    count = scores.shape[1]
    palette = np.array([colorsys.hsv_to_rgb(index / count, 0.9, 255) for index in range(count)], dtype=np.uint8)
    Image.blend(photo, Image.fromarray(palette[classes.numpy()]), 0.5).save(picture_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    exporter = commands.add_parser("export", help="write the head as an ONNX file")
    exporter.add_argument("head", type=Path)
    exporter.add_argument("--channels", type=int, default=384, help="the backbone's width")
    exporter.add_argument("--layers", type=int, nargs="+", default=[2, 5, 8, 11], help="the blocks to read")
    exporter.add_argument("--weights", type=Path, help="the state_dict of a trained Head (default: random)")
    painter = commands.add_parser("colour", help="lay the likeliest class of each pixel over the photo")
    for name in ("photo", "scores", "picture"):
        painter.add_argument(name, type=Path)
    args = parser.parse_args()
    if args.command == "export":
        export(args.head, args.channels, args.layers, args.weights)
    else:
        colour(args.photo, args.scores, args.picture)


if __name__ == "__main__":
    main()

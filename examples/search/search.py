#!/usr/bin/env python3
"""Finds the photos of a folder that are most like a given one, or matches the patches of two photos."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

import hexport

SHOWN_PHOTOS, SHOWN_PAIRS, HEIGHT = 5, 24, 480


def unit_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def list_similar(model: hexport.Model, query: Path, folder: Path) -> None:
    photos = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"))
    rows = unit_rows(np.array([model.run(photo)["pooler_output"].ravel() for photo in [query, *photos]]))
    cosines = rows[1:] @ rows[0]
    for index in np.argsort(-cosines)[:SHOWN_PHOTOS]:
        print(f"{cosines[index]:.3f} {photos[index]}")


def draw_matches(model: hexport.Model, patch: int, photos: list[Path], picture: Path) -> None:
    assert model.image_size is not None
    width, height = model.image_size
    columns, rows = width // patch, height // patch
    # The class token and any registers come before the patches.
    first, second = (unit_rows(model.run(photo)["last_hidden_state"][0, -rows * columns :]) for photo in photos)
    cosines = first @ second.T
    pairs = [(own, other) for own, other in enumerate(cosines.argmax(1)) if cosines[:, other].argmax() == own]
    pairs.sort(key=lambda pair: -cosines[pair])
    print(f"{len(pairs)} of {rows * columns} patches match")

    images = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
    left, right = (image.resize((image.width * HEIGHT // image.height, HEIGHT)) for image in images)
    both = Image.new("RGB", (left.width + right.width, HEIGHT))
    both.paste(left, (0, 0))
    both.paste(right, (left.width, 0))

    def centre(index: int, image: Image.Image, start: int) -> tuple[float, float]:
        row, column = divmod(index, columns)
        return start + (column + 0.5) * patch / width * image.width, (row + 0.5) * patch / height * HEIGHT

    for number, (own, other) in enumerate(pairs[:SHOWN_PAIRS]):
        ends = [centre(own, left, 0), centre(other, right, left.width)]
        ImageDraw.Draw(both).line(ends, f"hsl({number * 360 // SHOWN_PAIRS}, 100%, 60%)", 2)
    both.save(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--patch", type=int, default=14, help="the side of the backbone's patches")
    commands = parser.add_subparsers(dest="command", required=True)
    similar = commands.add_parser("similar", help="list the photos that are most like one")
    similar.add_argument("photo", type=Path)
    similar.add_argument("folder", type=Path)
    match = commands.add_parser("match", help="join the patches of two photos that belong together")
    match.add_argument("photos", type=Path, nargs=2)
    match.add_argument("picture", type=Path)
    args = parser.parse_args()
    model = hexport.Model(args.bundle)
    if args.command == "similar":
        list_similar(model, args.photo, args.folder)
    else:
        draw_matches(model, args.patch, args.photos, args.picture)


if __name__ == "__main__":
    main()

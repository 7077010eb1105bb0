from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Box: TypeAlias = tuple[float, float, float, float]
RawPrediction: TypeAlias = tuple[
    list[tuple[int, str, float]], list[tuple[int, str, float, Box]], int, bytearray, bytearray, bytearray, bool
]


@dataclass(frozen=True)
class Class:
    """A class, or one of the texts that a photo was matched with."""

    index: int
    label: str
    probability: float


@dataclass(frozen=True)
class Detection:
    index: int
    label: str
    score: float
    box: Box
    """Left, top, right and bottom, in the pixels of the upright photo."""


@dataclass(frozen=True)
class Prediction:
    """A model's answer for a photo. What does not belong to its task is empty, or None."""

    top: list[Class]
    detections: list[Detection]
    mask: NDArray[np.uint16] | None
    """The class of each of the photo's pixels."""
    depth: NDArray[np.float32] | None
    embedding: NDArray[np.float32] | None


def prediction_of(raw: RawPrediction) -> Prediction:
    top, detections, width, mask, depth, embedding, _ = raw
    return Prediction(
        [Class(*each) for each in top],
        [Detection(*each) for each in detections],
        np.frombuffer(mask, np.uint16).reshape(-1, width) if mask else None,
        np.frombuffer(depth, np.float32).reshape(-1, width) if depth else None,
        np.frombuffer(embedding, np.float32) if embedding else None,
    )

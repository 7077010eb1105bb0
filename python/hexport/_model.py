import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexport import _native
from hexport._data import DTYPES
from hexport._errors import UsageError
from hexport._images import Frame, Memory, Nv12, PathName, Photo, bytes_in, is_pil, is_rgb, raw_image
from hexport._jobs import Size, extents
from hexport._loading import BACKENDS, Backend, Loaded, LoadOptions
from hexport._predictions import Prediction, prediction_of

Outputs = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Port:
    """An input or an output, in the source model's layout."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Timings:
    """Milliseconds of wall time: of the load, the latest photo's preprocessing and the latest run."""

    load_ms: float
    preprocess_ms: float
    run_ms: float


def _ports(described: list[tuple[str, int, list[int]]]) -> dict[str, Port]:
    return {name: Port(np.dtype(DTYPES[dtype]), tuple(shape)) for name, dtype, shape in described}


def _samples(name: str, port: Port, given: ArrayLike) -> NDArray[Any]:
    """The array in the port's type, with one more axis in front of the port's shape."""
    array = np.asarray(given)
    single = port.shape[:1] == (1,)
    fits = array.shape == port.shape or (single and port.shape[1:] in (array.shape, array.shape[1:]))
    kinds = "biuf" if port.dtype.kind == "f" else "biu"
    if not fits or array.size == 0 or array.dtype.kind not in kinds:
        raise UsageError(f"the input {name!r} is {port.dtype}{list(port.shape)}, not {array.dtype}{list(array.shape)}")
    converted = array.astype(port.dtype, order="C", copy=False)
    if port.dtype.kind != "f" and not np.array_equal(converted, array):
        raise UsageError(f"the input {name!r} is {port.dtype}, which cannot hold all the values given")
    return converted.reshape(-1, *port.shape)


class Model(Loaded[_native.Model]):
    """A bundle or a QNN context binary, loaded where it was compiled for.

    Threads may share one and take turns. Separate models run at the same time.
    """

    target: str
    backend: Backend
    emulated: bool
    """Whether Qualcomm's emulator stands in for the NPU."""
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    task: str
    labels: list[str]
    """The classes' names."""
    image_size: tuple[int, int] | None
    """The width and height that a photo is brought to, if the model takes photos."""

    def __init__(self, bundle: PathName | Memory, *, entry: Size = "", **options: Unpack[LoadOptions]) -> None:
        """`entry` is one of a bundle's sizes, or of a context binary's graphs. By default it is the first."""
        super().__init__(_native.Model, bundle, extents((entry, entry) if isinstance(entry, int) else entry), options)
        with self._handle() as model:
            self.target, backend, self.emulated, inputs, outputs, self.labels, width, height, self.task = (
                model.describe()
            )
        self.backend = BACKENDS[backend]
        self.inputs, self.outputs = _ports(inputs), _ports(outputs)
        self.image_size = (width, height) if width else None

    @property
    def timings(self) -> Timings:
        with self._handle() as model:
            return Timings(*model.timings())

    def run(self, inputs: "Photo | Sequence[Photo] | ArrayLike | Mapping[str, ArrayLike]", /) -> Outputs:
        """Runs on a photo, a list of photos, the one input as it stands, or the inputs by name.

        It returns new arrays, by name. The results of photos lie along the batch axis, whatever the model's batch is.
        Where that is 1, an array too may lack the axis, or hold several samples along it.
        """
        if self._is_photo(inputs):
            return self._run_photos([inputs])
        if isinstance(inputs, list | tuple) and inputs and all(map(self._is_photo, inputs)):
            return self._run_photos(inputs)
        arrays = self._arrays(inputs)
        results = self._empty_outputs(len(arrays[0]))
        with self._handle() as model:
            for index in range(len(arrays[0])):
                self._run_into(model, [bytes_in(array[index, ...]) for array in arrays], results, index)
        return {name: _joined(result) for name, result in zip(self.outputs, results, strict=True)}

    def predict(self, photo: Photo, /, *, threshold: float | None = None, texts: Sequence[str] = ()) -> Prediction:
        """Runs on a photo, and gives its classes, boxes, mask, depth or embedding. SigLIP and CLIP rank the `texts`."""
        if isinstance(texts, str):
            raise UsageError("texts is a list of texts to choose among")
        image, encoded = raw_image(photo), [text.encode() for text in texts]
        with self._handle() as model:
            return prediction_of(model.predict(image, threshold, encoded))

    def embed(self, texts: str | Sequence[str], /) -> NDArray[np.float32]:
        """The embedding of a text, or a row for each of several. It warns of any that are cut."""
        if not isinstance(texts, str):
            return np.array([self.embed(text) for text in texts], np.float32)
        with self._handle() as model:
            *_, embedding, truncated = model.embed_text(texts.encode())
        if truncated:
            warnings.warn("a text is longer than the model takes, and has been cut", stacklevel=2)
        return np.frombuffer(embedding, np.float32)

    def _run_into(self, model: _native.Model, given: list[NDArray[Any]], results: list[NDArray[Any]], run: int) -> None:
        """Puts a shorter array in the place of a result whose shape depends on the data."""
        shapes = model.run(given, [bytes_in(result[run, ...]) for result in results])
        for index, (name, shape) in enumerate(zip(self.outputs, shapes, strict=True)):
            if tuple(shape) == results[index].shape[1:]:
                continue
            if len(results[index]) > 1:
                raise UsageError(f"the shape of {name!r} depends on the data, so run one input at a time")
            results[index] = results[index].reshape(-1)[: math.prod(shape)].reshape(1, *shape)

    def _run_photos(self, photos: Sequence[Any]) -> Outputs:
        batch = next(iter(self.inputs.values())).shape[0] if self.image_size else 1
        starts = range(0, len(photos), batch)
        results = self._empty_outputs(len(starts))
        for index, start in enumerate(starts):
            images = [raw_image(photo) for photo in photos[start : start + batch]]
            with self._handle() as model:
                model.set_images(images)
                self._run_into(model, [], results, index)
        return {name: _of_photos(runs, batch, len(photos)) for name, runs in zip(self.outputs, results, strict=True)}

    def _is_photo(self, value: object) -> bool:
        if is_rgb(value):  # Unless it is the input itself.
            return self.image_size is not None and all(port.dtype != np.uint8 for port in self.inputs.values())
        return is_pil(value) or isinstance(value, str | os.PathLike | Memory | Nv12 | Frame)

    def _arrays(self, inputs: Any) -> list[NDArray[Any]]:  # noqa: ANN401
        named = inputs if isinstance(inputs, Mapping) else {next(iter(self.inputs)): inputs}
        if named.keys() != self.inputs.keys():
            raise UsageError(f"the model's inputs are {list(self.inputs)}, not {list(named)}")
        arrays = [_samples(name, port, named[name]) for name, port in self.inputs.items()]
        if len(counts := sorted({len(array) for array in arrays})) > 1:
            raise UsageError(f"the inputs hold different numbers of samples: {counts}")
        return arrays

    def _empty_outputs(self, samples: int) -> list[NDArray[Any]]:
        return [np.empty((samples, *port.shape), port.dtype) for port in self.outputs.values()]


def _joined(samples: NDArray[Any]) -> NDArray[Any]:
    """One sample's output has its port's shape. Several lie along its batch axis, or else a new one."""
    if len(samples) == 1:
        return samples[0, ...]
    return samples[:, 0] if samples.shape[1:2] == (1,) else samples


def _of_photos(runs: NDArray[Any], batch: int, count: int) -> NDArray[Any]:
    """Without the results of the copies that filled the last batch."""
    return runs.reshape(len(runs) * batch, *runs.shape[2:])[:count] if runs.shape[1:2] == (batch,) else _joined(runs)

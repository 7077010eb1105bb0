"""What a job reads, in the one form that the library takes."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hexport._errors import UsageError
from hexport._images import PathName, bytes_in, c_string, is_pil, upright_rgb

if TYPE_CHECKING:
    import PIL.Image

Sample: TypeAlias = "PathName | NDArray[Any] | Mapping[str, ArrayLike] | PIL.Image.Image"
Data: TypeAlias = "Sample | Iterable[Sample]"
"""Files and folders, as the commands take them; arrays that stand for an .npy or an .npz; or PIL images."""

# By HexportDType. NumPy has no bfloat16, so that is its bits.
DTYPES = dict(enumerate(["f4", "f2", "u2", "f8", "i1", "u1", "i2", "u2", "i4", "i8", "?"], start=1))
_NUMBERS = {np.dtype(code): number for number, code in DTYPES.items()}
_MOST_AXES = 8


class Array(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    data: NDArray[np.uint8]
    lasts: bool
    """Whether it is the caller's own, and stays as it is. Any other is copied, and kept out of memory."""


class Datum(NamedTuple):
    path: bytes
    pixels: Array | None
    arrays: dict[bytes, Array]


def _array(values: object, lasts: bool) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"an array must hold real numbers or booleans: not {array.dtype}")
    if (dtype := array.dtype.newbyteorder("=")) not in _NUMBERS or array.ndim > _MOST_AXES:
        raise UsageError(
            f"hexport takes no array of {array.dtype}{list(array.shape)}\n  convert it to float32 or int64"
        )
    return Array(_NUMBERS[dtype], array.shape, bytes_in(np.require(array, dtype, "A")), lasts)


def datum(sample: object, name: str, lasts: bool = True) -> Datum:
    """What is in memory gets the name of the file that it stands for."""
    if isinstance(sample, str | os.PathLike):
        return Datum(c_string(sample), None, {})
    if is_pil(sample):
        return Datum(c_string(f"{name}.png"), _array(upright_rgb(sample), lasts=False), {})
    if isinstance(sample, Mapping) and sample:
        return Datum(c_string(f"{name}.npz"), None, {c_string(key): _array(sample[key], lasts) for key in sample})
    if hasattr(sample, "__array__"):
        return Datum(c_string(f"{name}.npy"), None, {b"": _array(sample, lasts)})
    raise TypeError(f"data is paths, arrays, dictionaries of arrays or PIL images: not {sample!r:.40}")


def each_datum(data: object) -> Iterator[Datum]:
    is_one = isinstance(data, str | Mapping) or hasattr(data, "__array__")
    samples = data if isinstance(data, Iterable) and not is_one else [data]
    lasts = isinstance(samples, list | tuple)  # A generator may fill one buffer again and again.
    index = -1
    for index, sample in enumerate(samples):
        yield datum(sample, f"{index:06}", lasts)
    if index < 0:
        raise UsageError("the data is empty")

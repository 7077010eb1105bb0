"""Photos and frames, in the one form that the library takes."""

import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from hexport._errors import UsageError

if TYPE_CHECKING:
    import PIL.Image

PathName: TypeAlias = str | os.PathLike[str]
Memory: TypeAlias = bytes | bytearray | memoryview

_FILE, _RGB, _NV12 = range(3)  # HexportImageFormat
_PACKED = {"rgb": _RGB, "bgr": 3, "yuyv": 4, "uyvy": 5}
_COLOURS = ["bt601", "bt709", "bt601-full", "bt709-full"]  # HexportColours


@dataclass(frozen=True)
class Nv12:
    """A camera's frame: a plane of luma, and then one with a pair of differences for each 2x2 pixels."""

    data: Memory | NDArray[np.uint8]
    width: int
    height: int
    colours: Literal["bt601", "bt709", "bt601-full", "bt709-full"] = "bt601"
    stride: int = 0
    """Bytes from one row to the next. By default there is no padding."""
    chroma_offset: int = 0
    """Bytes from the start to the second plane. By default it follows the first."""


@dataclass(frozen=True)
class Frame:
    """A camera's frame in one plane. An image of OpenCV's is "bgr"."""

    data: Memory | NDArray[np.uint8]
    width: int
    height: int
    format: Literal["rgb", "bgr", "yuyv", "uyvy"]
    colours: Literal["bt601", "bt709", "bt601-full", "bt709-full"] = "bt601"
    stride: int = 0
    """Bytes from one row to the next. By default there is no padding."""


Photo: TypeAlias = "PathName | Memory | NDArray[np.uint8] | Nv12 | Frame | PIL.Image.Image"
"""A file, by its path or its contents; RGB pixels as uint8 [height, width, 3]; a frame; or a PIL image."""


@dataclass(frozen=True)
class RawImage:
    """A HexportImage."""

    path: bytes | None = None
    data: NDArray[np.uint8] | None = None
    format: int = _FILE
    width: int = 0
    height: int = 0
    colours: int = 0
    stride: int = 0
    chroma_offset: int = 0


def bytes_in(data: Memory | NDArray[Any]) -> NDArray[np.uint8]:
    """It shares the memory, unless that has gaps."""
    array = data if isinstance(data, np.ndarray) else np.asarray(memoryview(data))
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def c_string(text: PathName | bytes) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError("a path or a text holds a null character, at which it would be cut")
    return encoded


def is_pil(value: object) -> "TypeGuard[PIL.Image.Image]":
    """Pillow is optional, and whoever has one of its images has imported it."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def is_rgb(value: object) -> TypeGuard[NDArray[np.uint8]]:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.shape[2:] == (3,)


def upright_rgb(image: "PIL.Image.Image") -> "PIL.Image.Image":
    """As hexport would read the file that it came from."""
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Pillow would clip it to 255.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return upright.convert("RGB")


def raw_image(photo: object) -> RawImage:
    if is_pil(photo):
        photo = np.asarray(upright_rgb(photo))
    if is_rgb(photo):
        return RawImage(None, bytes_in(photo), _RGB, photo.shape[1], photo.shape[0])
    if isinstance(photo, str | os.PathLike):
        return RawImage(c_string(photo))
    if isinstance(photo, Memory):
        return RawImage(None, bytes_in(photo))
    if not isinstance(photo, Nv12 | Frame):
        found = f"{photo.dtype}{list(photo.shape)}" if isinstance(photo, np.ndarray) else type(photo).__name__
        raise TypeError(
            f"a photo is a path, bytes, uint8[height, width, 3], an Nv12, a Frame or a PIL image: not {found}"
        )
    if photo.colours not in _COLOURS:
        raise UsageError(f"a frame's colours are one of {', '.join(_COLOURS)}: not {photo.colours!r}")
    layout, offset = (_NV12, photo.chroma_offset) if isinstance(photo, Nv12) else (_PACKED.get(photo.format), 0)
    if layout is None:
        raise UsageError(f"a frame's format is one of {', '.join(_PACKED)}")
    if min(photo.width, photo.height, photo.stride, offset) < 0:
        raise UsageError("a frame's width, height, stride and chroma_offset cannot be negative")
    colours = _COLOURS.index(photo.colours)
    pixels = bytes_in(photo.data)
    return RawImage(None, pixels, layout, photo.width, photo.height, colours, photo.stride, offset)

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hexport._data import Array
from hexport._images import RawImage

_Port = tuple[str, int, list[int]]

version: str

class Job:
    def __init__(self, tell: Callable[[bool, str], None], /) -> None: ...
    def set(self, name: bytes, values: Sequence[bytes], /) -> None: ...
    def add(self, path: bytes, pixels: Array | None, arrays: dict[bytes, Array], /) -> None: ...
    def cancel(self) -> None: ...
    def run(self, name: str, /) -> tuple[str, bool]: ...

class _Loaded:
    def __init__(
        self,
        source: bytes | NDArray[np.uint8],
        threads: int,
        entry: str,
        backend: str,
        settings: Sequence[bytes],
        plugins: Sequence[bytes],
        packages: Sequence[bytes],
        /,
    ) -> None: ...

class Model(_Loaded):
    def describe(self) -> tuple[str, int, bool, list[_Port], list[_Port], list[str], int, int]: ...
    def set_images(self, images: list[RawImage], /) -> None: ...
    def run(self, inputs: Sequence[NDArray[np.uint8]], outputs: Sequence[NDArray[np.uint8]], /) -> list[list[int]]: ...
    def timings(self) -> tuple[float, float, float]: ...

class Chat(_Loaded):
    def describe(self) -> tuple[str, int, bool, int, bool, int]: ...
    def start(
        self,
        system: bytes | None,
        chat_template: bytes | None,
        raw: bool,
        no_thinking: bool,
        temperature: float,
        top_k: int,
        top_p: float,
        seed: int,
        max_tiles: int,
        /,
    ) -> None: ...
    def first_piece(self, text: bytes, images: Sequence[RawImage], max_tokens: int, /) -> str | None: ...
    def next_piece(self) -> str | None: ...
    def finish(self) -> tuple[str, list[int], int, int, int, float, float, float]: ...
    def attach_lora(self, name: bytes, folder: bytes, /) -> str: ...
    def use_lora(self, name: bytes | None, scale: float, /) -> None: ...

"""What models and chats share."""

import operator
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Generic, Literal, Self, TypeAlias, TypedDict, TypeVar

from hexport._errors import UsageError
from hexport._images import Memory, PathName, bytes_in, c_string

Backend: TypeAlias = Literal["cpu", "htp", "sim"]
BACKENDS: list[Backend] = ["cpu", "htp", "sim"]  # HexportBackend

Native = TypeVar("Native")


class LoadOptions(TypedDict, total=False):
    backend: Literal["auto", "cpu", "htp", "sim"]
    """By default, where it was compiled for. "sim" is hexport's simulator of the NPU."""
    threads: int
    """For the CPU's work. By default, one for each core."""
    npu_settings: Mapping[str, str | int | bool]
    """The NPU's flags of `hexport run`: {"performance": "balanced", "plain_buffers": True}."""
    plugin: PathName | Sequence[PathName]
    op_package: str | Sequence[str]


def refuse_unknown(function: str, given: Collection[str], known: Collection[str]) -> None:
    if unknown := sorted(set(given) - set(known)):
        raise TypeError(f"{function}() got an unexpected keyword argument {unknown[0]!r}")


def natural(name: str, number: int, least: int = 0) -> int:
    """One that C can hold."""
    if not least <= operator.index(number) < 2**64:
        raise UsageError(f"{name!r} is {number}, but must be from {least} to below 2^64")
    return operator.index(number)


def _c_strings(given: PathName | Iterable[PathName]) -> list[bytes]:
    return list(map(c_string, [given] if isinstance(given, str | os.PathLike) else given))


def _settings(npu: Mapping[str, str | int | bool]) -> Iterator[str]:
    for name, value in npu.items():
        if value is not False:
            yield name.replace("_", "-") + ("" if value is True else f"={value}")


class Loaded(Generic[Native]):
    """Owns a handle, which it lends to one thread at a time."""

    def __init__(
        self, load: Callable[..., Native], bundle: PathName | Memory, entry: str, options: LoadOptions
    ) -> None:
        refuse_unknown(type(self).__name__, options, LoadOptions.__optional_keys__)
        threads = natural("threads", options.get("threads", 0))
        if not isinstance(bundle, str | os.PathLike | Memory):
            raise TypeError(f"a bundle is a path or bytes: not {type(bundle).__name__}")
        # The library may use the memory in place, so what could change is copied.
        source = bytes_in(bytes(bundle)) if isinstance(bundle, Memory) else c_string(bundle)
        lists = _settings(options.get("npu_settings", {})), options.get("plugin", ()), options.get("op_package", ())
        self._lock = threading.Lock()
        self._native: Native | None = load(
            source, threads, entry, options.get("backend", "auto"), *map(_c_strings, lists)
        )

    @contextmanager
    def _handle(self) -> Iterator[Native]:
        with self._lock:
            if self._native is None:
                raise UsageError(f"this {type(self).__name__} is closed")
            yield self._native

    def close(self) -> None:
        """Frees the memory, the threads and the NPU now, rather than with this object."""
        with self._lock:
            self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

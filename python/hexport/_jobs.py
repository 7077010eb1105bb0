"""The commands that make and judge models. Each option is the flag of its name, with underscores for dashes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from hexport._data import Data, datum, each_datum
from hexport._errors import Report, UsageError
from hexport._images import PathName
from hexport._running import run

Size: TypeAlias = str | int | tuple[int, int]
"""Width and height: "1280x720" or (1280, 720); or a square's side."""


class OnnxOptions(TypedDict, total=False):
    shape: Mapping[str, int | Sequence[int]] | Sequence[Mapping[str, int | Sequence[int]]]
    """Extents by name; or a list of such, for an entry each."""
    mean: Sequence[float]
    std: Sequence[float]
    resize: str


class CheckOptions(OnnxOptions, total=False):
    precision: str
    size: Size | list[Size]
    batch: int
    layers: Sequence[int]
    outputs: Sequence[str]
    task: Literal["classify", "detect", "segment", "depth", "embed", "tensors"]
    labels: PathName
    head: PathName
    plugin: PathName | Sequence[PathName]
    op_package: str | Sequence[str]
    allow_cpu_fallback: bool


class CompileOptions(CheckOptions, total=False):
    min_cosine: float
    emulate: int
    vtcm: int
    optimization_level: int
    byte_inputs: bool
    config: PathName
    threads: int
    context: int
    max_kl: float
    cache_bits: int
    variants: Sequence[int]
    contexts: Sequence[int]
    part_size: int
    lora: PathName
    lora_scale: float
    lora_rank: int
    lora_modules: Sequence[str]


class VerifyOptions(TypedDict, total=False):
    backend: Literal["auto", "cpu", "htp", "sim"]
    size: Size
    head: PathName
    labels: PathName
    text: str | Sequence[str]
    report: PathName
    min_cosine: float
    max_kl: float
    max_tokens: int
    prompt: str
    max_tiles: int
    lora: PathName
    lora_scale: float
    plugin: PathName | Sequence[PathName]
    op_package: str | Sequence[str]
    threads: int


class FitOptions(OnnxOptions, total=False):
    hidden: int | Sequence[int]
    loss: Literal["auto", "cross-entropy", "squared-error"]
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    validation: float
    seed: int
    threads: int
    labels: Sequence[str]
    predict: str
    backbone: PathName
    masks: PathName
    feature: str
    size: Size


def extents(value: int | str | Sequence[int]) -> str:
    return "x".join(map(str, value)) if isinstance(value, Sequence) and not isinstance(value, str) else str(value)


def _values(name: str, value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}={extents(shape)}" for key, shape in value.items())
    elif isinstance(value, os.PathLike):
        yield os.fspath(value)
    elif name == "size" and isinstance(value, tuple):
        yield extents(value)
    elif isinstance(value, Iterable) and not isinstance(value, str):
        for item in value:
            yield from _values(name, item)
    elif value == "":
        raise UsageError(f"the option {name} is empty")
    else:
        yield str(value)


def _named(**options: object) -> dict[str, list[str]]:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return {"--" + name.replace("_", "-"): list(_values(name, value)) for name, value in given.items()}


def check(model: PathName, *, target: str = "iq-9075", **options: Unpack[CheckOptions]) -> Report:
    """Lists, under `obstacles`, all that would stop a model from compiling."""
    return run("check", {"model": [os.fspath(model)]} | _named(target=target, **options))


def compile(
    model: PathName,
    output: PathName,
    *,
    target: str,
    calibrate: "Data | None" = None,
    **options: Unpack[CompileOptions],
) -> Report:
    """Compiles a Hugging Face id, a checkpoint's folder or an ONNX file into the bundle `output`."""
    named = {"model": [os.fspath(model)]} | _named(output=output, target=target, **options)
    return run("compile", named, () if calibrate is None else each_datum(calibrate))


def verify(bundle: PathName, data: Data, *, against: PathName, **options: Unpack[VerifyOptions]) -> Report:
    """Compares a bundle with the float model that it was compiled from. A missed gate raises `Error`."""
    return run("verify", {"bundle": [os.fspath(bundle)]} | _named(against=against, **options), each_datum(data))


def fit(data: PathName | tuple[ArrayLike, ArrayLike], output: PathName, **options: Unpack[FitOptions]) -> Report:
    """Trains a dense network on `(x, y)`, an .npz of them, a .csv, or a `backbone`'s features of folders of photos."""
    if np.size(options.get("hidden", 0)) == 0:
        options["hidden"] = 0  # How the flag says that there are no hidden layers.
    if lists := [name for name in options.get("labels", ()) if "," in str(name)]:
        raise UsageError(f"a class's name cannot hold a comma, as {lists[0]!r} does")
    examples = dict(zip("xy", data, strict=True)) if isinstance(data, tuple) else data
    return run("fit", _named(output=output, **options), [datum(examples, "data")])

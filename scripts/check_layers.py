"""Holds the sources' includes to the layers that src/CMakeLists.txt declares."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"

# The folders of src/, from the bottom up. Each may include only itself and those before it.
ORDER = ["core", "support", "tasks", "runtime", "compiler", "models", "api", "apps"]

# What a freestanding layer may include besides other layers: nothing that allocates, throws or calls an OS.
FREESTANDING_HEADERS = {
    *("algorithm", "array", "bit", "cfloat", "cmath", "concepts", "cstddef", "cstdint", "cstring", "initializer_list"),
    *("iterator", "limits", "new", "numbers", "numeric", "optional", "span", "type_traits", "utility"),
    *("arm_mve.h", "arm_neon.h", "hexport/micro.h", "immintrin.h", "xxhash.h"),
}


def read_layers() -> tuple[dict[str, set[str]], set[str]]:
    """For each layer all that it may include; and the layers that are freestanding."""
    reach: dict[str, set[str]] = {}
    freestanding = set()
    for name, rest in re.findall(r"hexport_layer\((\S+)([^)]*)\)", (SOURCES / "CMakeLists.txt").read_text()):
        used = rest.partition("LIBRARIES")[0].partition("USES")[2].split()
        reach[name] = {name}.union(*(reach[layer] for layer in reach if Path(layer).name in used))
        if "FREESTANDING" in rest:
            freestanding.add(name)
    return reach, freestanding


def violations() -> Iterator[str]:
    reach, freestanding = read_layers()

    def layer_of(path: str) -> str | None:
        return next((layer for layer in reach if path.startswith(layer + "/")), None)

    for user, used in reach.items():
        top = user.partition("/")[0]
        below = ORDER[: ORDER.index(top) + 1] if top in ORDER else []
        for other in sorted(other for other in used if other.partition("/")[0] not in below):
            yield f"the layer {user} uses {other}, against the order {' < '.join(ORDER)}"

    for source in sorted([*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")]):
        name = source.relative_to(SOURCES).as_posix()
        layer = layer_of(name)
        if layer is None:
            yield f"src/{name} is in no layer"
            continue
        for bracket, header in re.findall(r'^#include ([<"])(.+)[>"]', source.read_text(), re.MULTILINE):
            if bracket == '"' and layer_of(header) not in reach[layer]:
                yield f"src/{name} includes {header}, which the layer {layer} may not use"
            if bracket == "<" and layer in freestanding and header not in FREESTANDING_HEADERS:
                yield f"src/{name} includes <{header}>, but the layer {layer} is freestanding"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)

"""usage: stale_units.py BUILD STAMP

Prints a pattern for each translation unit of a build that has been compiled since the stamp was made, or never. Those
are all that clang-tidy could now find something new in.
"""

import json
import re
import shlex
import sys
from pathlib import Path


def is_stale(unit: dict[str, str], stamp: Path) -> bool:
    words = shlex.split(unit["command"])
    compiled = Path(unit["directory"], words[words.index("-o") + 1])
    return not (stamp.exists() and compiled.exists()) or compiled.stat().st_mtime_ns > stamp.stat().st_mtime_ns


if __name__ == "__main__":
    build, stamp = map(Path, sys.argv[1:])
    for unit in json.loads((build / "compile_commands.json").read_text()):
        if is_stale(unit, stamp):
            print(f"^{re.escape(unit['file'])}$")

"""Prints what the server's cache gains on a second turn, and what it costs to enforce a schema."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from guessing import PASSAGE, generate

TEXT = {"type": "string"}
SCHEMAS: dict[str, dict[str, Any]] = {
    "free text": {"properties": {"story": TEXT}, "required": ["story"]},
    "text of a limited length": {"type": "array", "minItems": 20, "items": TEXT | {"minLength": 200, "maxLength": 900}},
    "short texts": {"type": "array", "minItems": 200, "items": TEXT | {"maxLength": 24}},
    "text of a pattern": {"type": "array", "minItems": 20, "items": TEXT | {"pattern": "^[A-Za-z ,.]{100,400}$"}},
    "records": {
        "type": "array",
        "minItems": 40,
        "items": {
            "properties": {"age": {"type": "integer", "maximum": 99}, "born": TEXT | {"format": "date"}},
            "required": ["age", "born"],
        },
    },
}


def first_token(url: str, messages: list[dict[str, str]], user: str) -> tuple[float, dict[str, Any]]:
    body = json.dumps({"messages": messages, "max_tokens": 1, "user": user}).encode()
    request = urllib.request.Request(f"{url}/chat/completions", body, {"Content-Type": "application/json"})
    start = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return time.perf_counter() - start, json.load(response)


def time_turns(hexport: Path, bundle: Path, turns: int) -> None:
    with subprocess.Popen(
        [hexport, "serve", bundle, "--port", "0", "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            url = json.loads(server.stdout.readline() if server.stdout else "")["url"]
            opening = [{"role": "user", "content": PASSAGE * 19}]
            for turn in range(turns):
                first, answer = first_token(url, opening, str(turn))
                later = [
                    *opening,
                    answer["choices"][0]["message"],
                    {"role": "user", "content": "When does the tide go out?"},
                ]
                second, _ = first_token(url, later, str(turn))
                print(
                    f"{answer['usage']['prompt_tokens']} tokens: "
                    f"the first turn starts after {first:.3f} s, the second after {second:.3f} s"
                )
        finally:
            server.terminate()


def time_schemas(hexport: Path, bundle: Path, turns: int) -> None:
    def rate(*flags: str) -> float:
        return float(
            generate(hexport, bundle, "Tell a long story in JSON.", "--no-guess", *flags)["decode_tokens_per_s"]
        )

    print("| Schema | Tokens/s | With none |\n|---|---|---|")
    for name, schema in SCHEMAS.items():
        with tempfile.NamedTemporaryFile("w") as file:
            print(json.dumps(schema), file=file, flush=True)
            rates = [(rate("--schema", file.name), rate()) for _ in range(turns)]
        print(
            f"| {name} | {statistics.median(r[0] for r in rates):.1f} | {statistics.median(r[1] for r in rates):.1f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--hexport", type=Path, default=Path("build/release/hexport"))
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    time_turns(options.hexport, options.bundle, options.turns)
    time_schemas(options.hexport, options.bundle, options.turns)


if __name__ == "__main__":
    main()

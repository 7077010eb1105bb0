"""Prints the tables of docs/reference/performance.md, with the peers in the same run, and draws its charts."""

import argparse
import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import onnxruntime

import arm
import arm_counts
import chart
import cpu
import npu
import published


def photos_in(folder: str) -> list[Path]:
    photos = sorted(path for path in Path(folder).glob("*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    if not photos:
        raise argparse.ArgumentTypeError(f"{folder} holds no JPEG or PNG photos")
    return photos


def processor_name() -> str:
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def print_line(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def start_table(title: str, headings: list[str]) -> None:
    print(f"\n{title}\n")
    print_line(headings)
    print_line(["---"] * len(headings))


def draw(path: Path, title: str, bars: list[chart.Bar]) -> None:
    if bars:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chart.speed_ups(title, bars))


class Report:
    def __init__(self, settings: cpu.Settings, rows: list[str] | None, outliers: str | None, charts: Path) -> None:
        self.settings, self.rows, self.outliers, self.charts = settings, rows, outliers, charts

    def wants(self, name: str, by_default: bool = True) -> bool:
        return any(fnmatch(name, pattern) for pattern in self.rows) if self.rows else by_default

    def npu(self) -> None:
        title = f"The IQ-9075's NPU, beside ONNX Runtime {onnxruntime.__version__} (estimated)"
        start_table(title, npu.HEADINGS)
        rows = [row for row in npu.rows(self.settings, self.outliers) if self.wants(row.name)]
        bars = []
        for result in npu.measure(self.settings, rows):
            print_line(result.cells())
            bars.append((result.row.name, result.ms, result.peer.ms))
        draw(self.charts / "npu.svg", title, bars)

    def published(self) -> None:
        title = "The IQ-9075's NPU (projected), beside Qualcomm's best published times (measured)"
        start_table(title, published.HEADINGS)
        results = []
        for result in published.measure(self.settings, [row for row in published.ROWS if self.wants(row.name)]):
            print_line(result.cells())
            results.append(result)
        if results:
            print_line(published.summary_of(results))
        bars = [(each.row.name, round(each.projected_ms, 2), each.row.qualcomm_ms) for each in results]
        draw(self.charts / "published.svg", title, bars)

    def x86(self) -> None:
        title = f"{processor_name()}, beside the fastest peer (measured)"
        start_table(title, cpu.HEADINGS)
        rows = [row for row in cpu.rows(self.settings) if self.wants(row.name, row.network in cpu.MAIN_NETWORKS)]
        bars = []
        for result in cpu.measure(self.settings, rows):
            print_line(result.cells())
            if result.threads == 1:
                bars.append((result.row.name, round(result.ours.ms, 1), round(result.best_peer_ms, 1)))
        draw(self.charts / "x86.svg", title, bars)

    def arm(self) -> None:
        start_table("Arm's inner loops, by llvm-mca (estimated)", arm.HEADINGS)
        for row in arm.estimate():
            print_line(row.cells())
        start_table("Millions of instructions for a photo in int8, under QEMU (emulated)", arm_counts.HEADINGS)
        for cells in arm_counts.measure(self.settings):
            print_line(cells)


TABLES: dict[str, Callable[[Report], None]] = {
    "npu": Report.npu,
    "published": Report.published,
    "x86": Report.x86,
    "arm": Report.arm,
}


def parse_arguments() -> argparse.Namespace:
    usual = cpu.Settings
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=photos_in, help="a folder of JPEG or PNG photos, for the agreement")
    parser.add_argument("calibration", type=photos_in, help="another, for the static quantizers")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", help="names or patterns; '*' adds more networks on x86")
    parser.add_argument("--charts", type=Path, default=Path("build/charts"), help="the folder to draw into")
    parser.add_argument("--hexport", type=Path, default=usual.hexport, help="the program")
    parser.add_argument("--dinov2", default=usual.dinov2, help="a Hugging Face id or a folder")
    parser.add_argument("--dinov3", default=usual.dinov3, help="likewise; this is gated")
    parser.add_argument("--outliers", help="a DINOv3 stand-in with outliers, for a row of its own")
    parser.add_argument("--litert-python", type=Path, help="a Python with the packages of litert-requirements.txt")
    parser.add_argument("--threads", nargs="+", type=int, help="in place of 1 and 2")
    parser.add_argument("--count", type=int, help="how many of the photos to use, in place of each row's own number")
    parser.add_argument("--turns", type=int, default=usual.turns, help="how often each runtime is timed")
    parser.add_argument("--cache", type=Path, default=usual.cache, help="where the peers' ONNX models are kept")
    return parser.parse_args()


def main() -> None:
    arguments = vars(parse_arguments())
    tables, rows, outliers, charts = (arguments.pop(name) for name in ("tables", "rows", "outliers", "charts"))
    report = Report(cpu.Settings(**arguments), rows, outliers, charts)
    for name in tables:
        TABLES[name](report)


if __name__ == "__main__":
    main()

"""`fit` learns from a CSV file, however it was saved, just what it learns from the same numbers as arrays."""

import numpy as np
import pytest

X = np.random.default_rng(0).integers(-999, 999, (40, 3)) / 8
CLASSES, NAMES = (X[:, 0] > X[:, 1]).astype(int), np.array(["ash, dry", "élan"])
ROWS = [[*map(str, x), str(y)] for x, y in zip(X, CLASSES, strict=True)]
HEADINGS = ["a", "b", "c", "kind"]


def text_of(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


SAVED = {
    "plain": text_of([HEADINGS, *ROWS]),
    "no headings": text_of(ROWS),
    "excel": "\ufeff" + text_of([HEADINGS, *ROWS, [""] * 4], end="\r\n"),
    "german": "sep=;\n" + text_of([HEADINGS, *ROWS], ";").replace(".", ","),
    "tabs": text_of([HEADINGS, *ROWS], "\t").rstrip(),
    "quoted and spaced": text_of([[f'"{cell}"' for cell in row] for row in [HEADINGS, *ROWS]], ", ", "\n\n"),
    "pandas": text_of([["", "0", "1", "2", "3"], *([str(index), *row] for index, row in enumerate(ROWS))]),
    "label first": text_of([[row[3], *row[:3]] for row in [[*HEADINGS[:3], "Label"], *ROWS]]),
}


@pytest.fixture
def fit(hexport, tmp_path):
    def run(text, *flags, status=0):
        (tmp_path / "t.csv").write_bytes(text.encode())
        done = hexport("fit", tmp_path / "t.csv", "--epochs", 2, *flags, "-o", tmp_path / "t.onnx", status=status)
        return done.stderr if status else (tmp_path / "t.onnx").read_bytes()

    return run


@pytest.fixture
def from_arrays(hexport, tmp_path):
    def run(x, y, *flags):
        np.savez(tmp_path / "a.npz", x=x, y=y)
        hexport("fit", tmp_path / "a.npz", "--epochs", 2, *flags, "-o", tmp_path / "a.onnx")
        return (tmp_path / "a.onnx").read_bytes()

    return run


@pytest.mark.parametrize("kind", SAVED)
def test_it_is_as_from_arrays(fit, from_arrays, kind):
    assert fit(SAVED[kind]) == from_arrays(X, CLASSES)


def test_any_column_can_be_predicted(fit, from_arrays):
    assert fit(SAVED["plain"], "--predict", "b") == from_arrays(np.c_[X[:, [0, 2]], CLASSES], X[:, 1])


def test_words_name_the_classes(hexport, fit, tmp_path):
    fit(text_of([[*row[:3], f'"{name}"'] for row, name in zip(ROWS, NAMES[CLASSES], strict=True)]))
    hexport("compile", tmp_path / "t.onnx", "--target", "cpu", "-o", tmp_path / "m.hxp")
    np.save(tmp_path / "x.npy", X[0])
    top = hexport("run", tmp_path / "m.hxp", tmp_path / "x.npy", "-o", tmp_path, "--json").json["results"][0]["top"]
    assert {each["index"]: each["label"] for each in top} == dict(enumerate(NAMES))


@pytest.mark.parametrize(
    ("row", "cause", "status"),
    [
        ("1,2,3", "line 42 of", 1),
        ("1,,3,0", "nothing in the column 'b'", 1),
        ("1,n/a,3,0", "'n/a' in the column 'b'", 1),
        ("1,2,3,NA", "holds 'NA'", 1),
        ('"1,500",2,3,0', "decimal mark", 1),
        ("1,2,3,250", "classes or quantities", 2),
    ],
)
def test_a_doubtful_row_is_named(fit, row, cause, status):
    assert cause in fit(SAVED["plain"] + row, status=status)

"""What `run` reads from a folder, and what it leaves in one. `hexport-runner` has the same code."""

import shutil
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from onnx_graphs import compile_f32, graph, node, noise, save

SHAPE = 1, 3, 4, 4


@pytest.fixture(scope="module")
def negation(hexport, tmp_path_factory):
    """y = -x, so that an input and a result are of one type. It takes photos too."""
    folder = tmp_path_factory.mktemp("negation")
    compile_f32(hexport, save(folder, graph([node("Neg", "x")], {"x": SHAPE})), folder, "--mean", 0.5, "--std", 0.25)
    return folder / "m.hxp"


@pytest.fixture
def run(hexport, negation, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words, bundle=negation, **options: hexport("run", bundle, *words, **options)


def put(path, samples=1, seed=0):
    """Saves samples as an array, a raw file or a photo, and returns them."""
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    x = noise(samples, *SHAPE[1:], seed=seed)
    if path.suffix == ".npy":
        np.save(path, x)
    elif path.suffix == ".raw":
        x.tofile(path)
    else:
        Image.new("RGB", (4, 4), (seed, 2, 3)).save(path, "PNG")
    return x


def tree(folder):
    """Its files, and its folders that are empty."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file() or not any(path.iterdir())]
    return sorted(str(path.relative_to(folder)) for path in paths)


def inputs_of(done):
    return [result["input"] for result in done.json["results"]]


@pytest.mark.parametrize("inputs", [["data"], ["data/a.npy"], ["data/a.npy", "data/a/y.npy"]])
@pytest.mark.parametrize("output", ["data", "link"])
def test_data_that_lies_where_a_result_would_go_is_kept(run, inputs, output):
    put("data/a.npy")
    mine = put("data/a/y.npy", seed=1)
    Path("link").symlink_to("data")
    error = run(*inputs, "-o", output, status=1).stderr
    assert ("is not a result" if inputs == ["data/a.npy"] else "would destroy an input") in error
    assert np.array_equal(np.load("data/a/y.npy"), mine) and tree("data") == ["a.npy", "a/y.npy"]


def test_a_result_that_is_now_an_input_is_kept(run):
    x = put("a.npy", samples=2)
    run("a.npy", "-o", "out")
    assert "would destroy an input" in run("a.npy", "out/a/1/y.npy", "-o", "out", status=1).stderr
    put("a.npy")
    run("a.npy", "out/a/1/y.npy", "-o", "out")
    assert tree("out") == ["a/1/y.npy", "a/y.npy", "y/y.npy"]
    assert np.array_equal(np.load("out/y/y.npy"), x[1:])


def test_a_file_that_a_list_names_is_kept(run):
    x = put("Result_0/y.raw")
    Path("list.txt").write_text("Result_0/y.raw\n")
    assert "would destroy an input" in run("list.txt", "-o", ".", status=1).stderr
    assert Path("Result_0/y.raw").read_bytes() == x.tobytes()


@pytest.mark.parametrize(
    ("victim", "words"),
    [
        ("b/y.npy", ["a.npy", "b.npy"]),
        ("b/x.npy", ["b.npy", "--save-inputs"]),
        ("many/2/y.npy", ["a.npy", "many.npy"]),
        ("Result_1/y.raw", ["list.txt"]),
        ("000005/y.npy", ["--stream", "4x4"]),
    ],
)
def test_anothers_file_stops_the_run_before_anything_is_written(run, victim, words):
    put("a.npy"), put("b.npy"), put("many.npy", samples=3), put("a.raw")
    Path("list.txt").write_text("a.raw\n" * 2)
    (path := Path("out", victim)).parent.mkdir(parents=True)
    path.write_text("mine")
    assert f"{path} would be overwritten" in run(*words, "-o", "out", status=1, input="x" * 48).stderr
    assert tree("out") == [victim] and path.read_text() == "mine"


def test_a_photo_named_as_the_picture_is_kept(hexport, run, tiny_checkpoint, tmp_path):
    compile_f32(hexport, tiny_checkpoint, tmp_path)
    put("cat.png"), put("cat/features.png")
    assert "is not a result" in run("cat.png", "-o", ".", "--picture", bundle="m.hxp", status=1).stderr
    run("cat.png", "-o", ".", bundle="m.hxp")
    assert Image.open("cat/features.png").size == (4, 4)
    put("out/cat/features.png")
    assert "is not a result" in run("cat.png", "-o", "out", "--picture", bundle="m.hxp", status=1).stderr


def test_a_picture_is_replaced_even_in_a_copy_and_goes_when_it_is_stale(hexport, run, tiny_checkpoint, tmp_path):
    compile_f32(hexport, tiny_checkpoint, tmp_path)
    put("cat.png")
    run("cat.png", "-o", "out", "--picture", bundle="m.hxp")
    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    run("cat.png", "-o", "copy", "--picture", bundle="m.hxp")
    run("cat.png", "-o", "copy", bundle="m.hxp")
    assert tree("copy") == ["cat/last_hidden_state.npy", "cat/pooler_output.npy"]


@pytest.mark.parametrize("output", ["out", "data", "data/out", "."])
def test_a_second_run_leaves_only_its_own_results(run, output):
    results = Path(output, "a")
    for samples, flags, expected in [
        (4, ["--save-inputs"], [f"{index}/{name}.npy" for index in range(4) for name in "xy"]),
        (2, [], ["0/y.npy", "1/y.npy"]),
        (1, [], ["y.npy"]),
        (2, [], ["0/y.npy", "1/y.npy"]),
    ]:
        x = put("data/a.npy", samples, seed=samples)
        assert inputs_of(run("data", "-o", output, "--json", *flags)) == ["data/a.npy"] * samples
        assert tree(results) == expected
        assert np.array_equal(np.concatenate([np.load(path) for path in sorted(results.rglob("y.npy"))]), -x)


def test_a_shorter_list_or_stream_leaves_only_its_own_results(run):
    put("a.raw")
    for count in (3, 2):
        Path("list.txt").write_text("a.raw\n" * count)
        run("list.txt", "-o", ".")
        run("--stream", "4x4", "-o", ".", input="x" * 48 * count)
    assert tree(".") == ["000000/y.npy", "000001/y.npy", "Result_0/y.raw", "Result_1/y.raw", "a.raw", "list.txt"]


def test_only_stale_results_are_removed(run):
    put("a.npy", samples=5), put("b.npy")
    run("a.npy", "b.npy", "-o", "out")
    Path("out/a/2/notes.txt").write_text("mine")
    np.save("out/a/3/y.npy", np.load("out/a/3/y.npy") + 1)
    Path("out/a/4").rename("kept")
    Path("out/a/4").symlink_to("../../kept")
    put("a.npy", samples=2)
    run("a.npy", "-o", "out")
    assert tree("out") == ["a/0/y.npy", "a/1/y.npy", "a/2/notes.txt", "a/3/y.npy", "b/y.npy"]
    assert tree("kept") == ["y.npy"]


def test_results_are_replaced_whatever_their_shape_and_keep_their_permissions(hexport, run, tmp_path):
    x = put("a.npy")
    x.tofile("a.raw"), Path("list.txt").write_text("a.raw\n")
    run("a.npy", "list.txt", "-o", ".")
    Path("a/y.npy").chmod(0o600)
    compile_f32(hexport, save(tmp_path, graph([node("GlobalMaxPool", "x")], {"x": SHAPE})), tmp_path)
    run("a.npy", "list.txt", "-o", ".", bundle="m.hxp")
    assert np.load("a/y.npy").tobytes() == Path("Result_0/y.raw").read_bytes() == x.max((2, 3)).tobytes()
    assert stat.S_IMODE(Path("a/y.npy").stat().st_mode) == 0o600


def test_away_from_the_data_an_array_of_the_outputs_type_counts_as_a_result(run):
    x = put("a.npy")
    put("out/a/y.npy", samples=2)
    assert "is not a result" in run("a.npy", "-o", "out", status=1).stderr
    put("out/a/y.npy", seed=1)
    run("a.npy", "-o", "out")
    assert np.array_equal(np.load("out/a/y.npy"), -x)


def test_one_models_results_are_the_next_ones_inputs(run):
    x = put("a.npy")
    run("a.npy", "-o", "features")
    for _ in range(2):
        assert inputs_of(run("features/a", "-o", "features/a", "--json")) == ["features/a/y.npy"]
    assert np.array_equal(np.load("features/a/y/y.npy"), x)


def test_a_saved_input_does_not_take_an_outputs_file(hexport, run, tmp_path):
    body = graph([onnx.helper.make_node("Neg", ["a/b"], ["a_b"])], {"a/b": SHAPE}, outputs="a_b")
    compile_f32(hexport, save(tmp_path, body), tmp_path)
    x = put("x.npy")
    (result,) = run("x.npy", "-o", "out", "--save-inputs", "--json", bundle="m.hxp").json["results"]
    assert (result["outputs"], result["inputs"]) == ({"a_b": "out/x/a_b.npy"}, {"a/b": "out/x/a_b_input.npy"})
    assert np.array_equal(np.load("out/x/a_b.npy"), -x) and np.array_equal(np.load("out/x/a_b_input.npy"), x)


def test_linked_folders_are_read_once_each(run):
    put("data/real/a.png"), put("elsewhere/deep/b.png"), put("beside/c.png")
    links = {"data/alias": "real", "data/far": "../elsewhere", "data/real/up": "..", "data/top": "..", "data/gone": "x"}
    for link, target in (links | {"elsewhere/back": "../data", "data/self": "self"}).items():
        Path(link).symlink_to(target)
    done = run("data", "-o", "out", "--json")
    assert inputs_of(done) == ["data/far/deep/b.png", "data/real/a.png"]
    assert "passed over 2 links in data, such as gone" in done.stderr


def test_data_in_the_results_folder_is_still_read(run):
    put("data/a.png"), put("data/cats/b.png"), put("data/cats/more/c.npy")
    for _ in range(2):
        done = run("data", "-o", "data/cats", "--json")
        assert inputs_of(done) == ["data/a.png", "data/cats/b.png", "data/cats/more/c.npy"]


@pytest.mark.parametrize("name", ["b.CR2", "b.dng", "b.nef", "b.jxl", "b.gif", "b.raw", "no extension", "b.jpg_large"])
def test_no_photo_is_passed_over_in_silence(run, name):
    put("data/a.png"), put(f"data/below/{name}")
    if Path(name).suffix[1:].isalnum():
        Path("data/below", name).write_bytes(bytes(16))
    Path("data/BMW.txt").write_text("BMW")
    done = run("data", "-o", "out", "--json")
    assert inputs_of(done) == ["data/a.png"]
    assert done.stderr.count("passed over") == 1 and f"in data, such as below/{name}:" in done.stderr


def test_a_language_models_folder_and_a_folder_of_classes_are_read_alike(hexport, talker, tiny_checkpoint, tmp_path):
    for name in ("texts/a.heic", "classes/loose.dng", "classes/cat/0.png", "dogs/1.png", "dogs/2.heic"):
        put(tmp_path / name)
    (tmp_path / "texts/a.txt").write_text("the cat sat on the mat " * 30)
    (tmp_path / "classes/dog").symlink_to("../dogs")
    flags = "--target", "cpu", "--context", 32, "--calibrate", tmp_path / "texts", "-o", tmp_path / "m.hxp"
    assert "such as a.heic" in hexport("compile", talker.checkpoint, *flags).stderr
    assert (
        "such as a.heic" in hexport("verify", talker.bundle, tmp_path / "texts", "--against", talker.checkpoint).stderr
    )
    done = hexport("fit", tmp_path / "classes", "--backbone", tiny_checkpoint, "--epochs", 1, "-o", tmp_path / "h.onnx")
    assert "leaving out 1 photo" in done.stderr and "such as 2.heic" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        "--calibrate a.npy MODEL --target cpu -o m.hxp",
        "--target cpu -o m.hxp --calibrate a.npy MODEL",
        "--calibrate a.npy MODEL data --target cpu -o m.hxp",
        "--calibrate a.npy MODEL --calibrate data --target cpu -o m.hxp",
    ],
)
@pytest.mark.parametrize("kind", ["onnx", "checkpoint"])
def test_the_model_may_follow_the_calibration_data(hexport, tiny_checkpoint, tmp_path, words, kind):
    np.save(tmp_path / "a.npy", noise(2, 3, 48, 48))
    (tmp_path / "data").mkdir()
    shutil.copy(tmp_path / "a.npy", tmp_path / "data")
    model = save(tmp_path, graph([node("Neg", "x")], {"x": [1, 3, 48, 48]})) if kind == "onnx" else tiny_checkpoint
    words = [model if word == "MODEL" else word for word in words.split()]
    report = hexport("compile", *words, "--json", cwd=tmp_path).json
    assert report["calibration_samples"] == (4 if "data" in words else 2)


def test_calibration_data_is_not_taken_for_a_missing_model(hexport, photos, tmp_path):
    words = "--calibrate", photos, photos / "photo0.png", "--target", "cpu", "-o", tmp_path / "m.hxp"
    assert "model is required" in hexport("compile", *words, status=2).stderr

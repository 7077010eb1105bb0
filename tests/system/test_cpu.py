"""int8 on the CPU: its accuracy, and its sameness everywhere."""

import numpy as np
import pytest

import references

MODEL = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def bundle(hexport, tmp_path_factory):
    path = tmp_path_factory.mktemp("int8") / "dino.hxp"
    summary = hexport("compile", MODEL, "--target", "cpu", "-o", path, "--json").json
    assert summary["precision"] == "int8"
    assert summary["float_bytes"] > 3 * summary["file_bytes"]
    return path


def test_int8_keeps_the_features(hexport, bundle, evaluation_photos, tmp_path):
    photos = evaluation_photos[::8]
    hexport("run", bundle, *photos, "-o", tmp_path)
    assert min(references.token_cosines(MODEL, photos, tmp_path)) >= 0.994


def test_threads_do_not_change_the_output(hexport, bundle, photos, tmp_path):
    for threads in (1, 2, 5):
        done = hexport(
            "run", bundle, photos / "photo0.png", "-o", tmp_path / str(threads), "--threads", threads, "--json"
        )
        assert (done.json["backend"], done.json["threads"]) == ("cpu", threads)
    first, *others = (np.load(path) for path in tmp_path.glob("*/photo0/last_hidden_state.npy"))
    assert [np.array_equal(first, other) for other in others] == [True, True]


def test_the_scalar_path_gives_transformers_outputs(hexport, tiny_checkpoint, photos, tmp_path):
    hexport("compile", tiny_checkpoint, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp")
    done = hexport("run", tmp_path / "m.hxp", photos, "-o", tmp_path, "--json", env={"HEXPORT_ISA": "scalar"})
    assert done.json["isa"] == "scalar"
    assert min(references.token_cosines(tiny_checkpoint, sorted(photos.iterdir()), tmp_path)) > 0.99999

"""A command replaces what it would have written itself, keeps that file's permissions, and spares every other file."""

import os
import shutil
import stat
import struct

import numpy as np
import onnx
import pytest

from onnx_graphs import graph, node, noise, save

# Each ends in the flag that names its file. They run in a copy of `home`.
WRITERS = {
    "compile": ("compile model.onnx --target cpu --precision f32 -o", "new.hxp"),
    "fit": ("fit train.npz --hidden 0 --epochs 1 -o", "new.onnx"),
    "qdq": ("export npu.hxp --as onnx-qdq -o", "new.onnx"),
    "epcontext": ("export npu.hxp --as onnx-epcontext -o", "new.onnx"),
    "context": ("export npu.hxp --as context -o", "new.bin"),
    "c": ("export cpu.hxp --as c -o", "new.c"),
    "report": ("verify cpu.hxp data.npy --against model.onnx --report", "new.html"),
    "profile": ("generate talker.hxp --tokens 1,2 --max-tokens 1 --profile", "new.json"),
}
each_writer = pytest.mark.parametrize(("command", "name"), WRITERS.values(), ids=WRITERS)


@pytest.fixture(scope="module")
def home(hexport, sdk, talker, photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    save(folder, graph([node("MatMul", "x w")], {"x": [1, 8]}, w=noise(8, 4)))
    np.save(folder / "data.npy", noise(32, 8))
    np.savez(folder / "train.npz", x=noise(32, 8), y=np.arange(32) % 2)
    shutil.copy(photos / "photo0.png", folder)
    shutil.copy(talker.bundle, folder / "talker.hxp")
    hexport("compile", "model.onnx", "--target", "cpu", "--precision", "f32", "-o", "cpu.hxp", cwd=folder)
    compile_for_npu(hexport, "model.onnx", folder)
    return folder


@pytest.fixture
def here(home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    return tmp_path / "home"


def compile_for_npu(hexport, model, folder):
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", "data.npy", "--min-cosine", 0
    hexport("compile", model, *flags, "--emulate", 0, "-o", "npu.hxp", cwd=folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@each_writer
def test_a_command_replaces_its_own_file_and_keeps_the_permissions(hexport, here, command, name):
    (path := here / name).touch()  # As mktemp leaves it.
    for mode in (0o600, 0o664):
        path.chmod(mode)
        before = path.stat().st_ino
        hexport(*command.split(), name)
        assert (mode_of(path), path.stat().st_ino != before, path.stat().st_size > 0) == (mode, True, True)
    copy = shutil.copyfile(path, here / f"copy{path.suffix}")
    hexport(*command.split(), copy)


@each_writer
def test_no_other_file_is_replaced_whatever_its_name(hexport, here, command, name):
    (here / name).write_text("notes of my own")
    (here / "link").symlink_to("photo0.png")
    (here / "hard").hardlink_to(here / "model.onnx")
    before = contents(here)
    for victim in (name, "photo0.png", "model.onnx", "train.npz", "link", "hard"):
        error = hexport(*command.split(), victim, status=1).stderr
        assert f"{victim} would be overwritten" in error or f"{victim} would destroy an input" in error
    assert contents(here) == before and (here / "link").is_symlink()


def test_one_commands_file_is_not_anothers(hexport, here):
    kinds = ["compile", "fit", "qdq", "context", "c", "report", "profile"]
    for kind in kinds:
        hexport(*WRITERS[kind][0].split(), f"{kind}.out")
    before = contents(here)
    for kind in kinds:
        for other in set(kinds) - {kind}:
            assert (
                f"{other}.out would be overwritten"
                in hexport(*WRITERS[kind][0].split(), f"{other}.out", status=1).stderr
            )
    assert contents(here) == before


def test_an_export_that_became_a_source_or_was_edited_is_kept(hexport, here):
    export = WRITERS["qdq"][0].split()
    hexport(*export, "qdq.onnx")
    edited = onnx.load("qdq.onnx")
    edited.graph.output[0].doc_string = "mine"
    onnx.save(edited, "edited.onnx")
    assert "would be overwritten" in hexport(*export, "edited.onnx", status=1).stderr
    compile_for_npu(hexport, "qdq.onnx", here)
    assert "would be overwritten" in hexport(*export, "qdq.onnx", status=1).stderr


def test_another_name_for_a_replaced_file_keeps_the_old_one(hexport, here):
    (here / "hard.hxp").hardlink_to("npu.hxp")
    (here / "soft.hxp").symlink_to("npu.hxp")
    before = (here / "npu.hxp").read_bytes()
    for name in ("hard.hxp", "soft.hxp"):
        hexport(*WRITERS["compile"][0].split(), name)
        assert (here / name).read_bytes() == (here / "cpu.hxp").read_bytes()
    assert (here / "npu.hxp").read_bytes() == before


def test_a_replaced_file_keeps_its_access_list_and_owner(hexport, here):
    owner, one_user, group, mask, others = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access = struct.pack("<I" + "HHi" * 5, 2, *owner, *one_user, *group, *mask, *others)
    try:
        os.setxattr("cpu.hxp", "system.posix_acl_access", access)
        os.chown("cpu.hxp", 1234, 5678)
    except OSError as error:
        pytest.skip(f"it needs root, and a file system with access lists: {error}")
    hexport(*WRITERS["compile"][0].split(), "cpu.hxp")
    assert os.getxattr("cpu.hxp", "system.posix_acl_access") == access
    assert (os.stat("cpu.hxp").st_uid, os.stat("cpu.hxp").st_gid) == (1234, 5678)


def test_an_empty_folder_keeps_its_permissions(hexport, tmp_path):
    model = save(tmp_path, graph([node("Odd", "x", domain="example")], {"x": [1, 8]}))
    (folder := tmp_path / "package").mkdir(0o700)
    hexport("op-package", model, "-o", folder)
    assert (folder / "README.md").exists() and mode_of(folder) == 0o700


def test_python_spares_files_too(hx, here):
    before = contents(here)
    with pytest.raises(hx.Error, match="is not a bundle"):
        hx.compile("model.onnx", "photo0.png", target="cpu")
    with pytest.raises(hx.Error, match="is not a network"):
        hx.fit("train.npz", "model.onnx")
    assert contents(here) == before

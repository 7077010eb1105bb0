"""`hexport sdk install`, with Qualcomm's real wheels."""

import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from devices import write_script
from interrupts import each_signal, interrupt

PLATFORMS = {"x86_64": "manylinux_2_35_x86_64", "aarch64": "manylinux_2_34_aarch64"}


@pytest.fixture(scope="module")
def wheels(pytestconfig):
    """The wheel for each architecture, downloaded once."""
    folder = pytestconfig.cache.mkdir("onnxruntime-qnn-2.7.0")
    for platform in PLATFORMS.values():
        if not any(folder.glob(f"*{platform}.whl")):
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            wanted = ["--python-version", "3.11", "--platform", platform, "onnxruntime-qnn==2.7.0"]
            subprocess.run([*pip, "--dest", folder, *wanted], check=True)
    return {architecture: next(folder.glob(f"*{platform}.whl")) for architecture, platform in PLATFORMS.items()}


@pytest.fixture
def cache(tmp_path):
    yield tmp_path / "the caché"
    shutil.rmtree(tmp_path)  # Hundreds of megabytes, which pytest would keep.


@pytest.fixture
def install(hexport, cache):
    def run(*options, status=0, **env):
        no_network = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(cache)}
        return hexport("sdk", "install", *options, env={"XDG_CACHE_HOME": str(cache)} | no_network | env, status=status)

    return run


def installed(cache, architecture):
    [folder] = cache.glob(f"hexport/qnn/*/{architecture}/onnxruntime_qnn")
    return folder


def test_unpacks_what_we_load_and_points_to_the_licence(install, cache, wheels):
    result = install("--from", wheels["x86_64"])
    folder = installed(cache, "x86_64")
    with zipfile.ZipFile(wheels["x86_64"]) as wheel:
        assert (folder / "libQnnHtp.so").read_bytes() == wheel.read("onnxruntime_qnn/libQnnHtp.so")
    assert any(folder.parent.glob("onnxruntime_qnn.libs/libc++*"))
    assert not (folder / "libQnnGpu.so").exists()
    assert not (folder / "libHtpPrepare.so").exists()
    assert str(folder / "Qualcomm_LICENSE.pdf") in result.stdout + result.stderr


def test_gets_both_wheels_through_pip_and_only_once(install, cache, wheels):
    install(PIP_FIND_LINKS=str(wheels["x86_64"].parent))
    assert (installed(cache, "x86_64") / "libQnnSystem.so").exists()
    assert (installed(cache, "aarch64") / "libQnnHtpV73Skel.so").exists()
    install()


def test_two_installs_at_once_mend_a_broken_one(install, cache, wheels):
    install("--from", wheels["x86_64"])
    library = installed(cache, "x86_64") / "libQnnHtp.so"
    size = library.stat().st_size
    library.unlink()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: install("--from", wheels["x86_64"]), range(2)))
    assert library.stat().st_size == size


def test_refuses_a_wheel_with_another_checksum(install, cache, tmp_path):
    wheel = tmp_path / "onnxruntime_qnn-2.7.0-cp311-cp311-manylinux_2_35_x86_64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("onnxruntime_qnn/libQnnHtp.so", "not Qualcomm's")
    assert "SHA-256" in install("--from", wheel, status=1).stderr
    assert not any(cache.rglob("*.so"))


def test_says_why_pip_failed(install, cache):
    message = install(status=1).stderr
    assert "No matching distribution" in message
    assert "--from" in message
    assert not any(cache.rglob("onnxruntime_qnn"))


def test_a_password_that_pip_quotes_is_not_printed(install, tmp_path):
    fails = "echo 'Failed to parse: http://me:s3/c@ret@proxy:x'; exit 1"
    message = install(status=1, PATH=str(write_script(tmp_path / "bin/python3", fails).parent)).stderr
    assert "Failed to parse: http://proxy:x" in message


def test_says_that_python_is_missing(install, cache):
    assert "needs python3 with pip" in install(status=1, PATH=str(cache)).stderr


@each_signal
def test_an_interrupt_ends_pip_and_leaves_no_part_of_a_wheel(cache, tmp_path, sent):
    stalls = 'while [ "$1" != --dest ]; do shift; done; echo half >"$2/part.whl"; exec /bin/sleep 600'
    env = {"XDG_CACHE_HOME": cache, "PATH": write_script(tmp_path / "bin/python3", stalls).parent}
    interrupt("sdk", "install", when=lambda _: any(cache.rglob("*.whl")), sent=sent, env=env)
    assert [path.name for path in cache.rglob("*") if path.is_file()] == [".lock"]

"""`deploy` and `doctor` over real adb and dropbear, to the shells and tools of Android 7.0 and of Yocto."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

import real_devices
from conftest import ROOT
from devices import write_script
from onnx_graphs import runtime_outputs
from real_devices import Android, Yocto

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def models(hexport, sdk, tmp_path_factory):
    return real_devices.make_models(hexport, tmp_path_factory.mktemp("models"))


@pytest.fixture(params=[Android, Yocto])
def device(request, tmp_path):
    with request.param(tmp_path / "device") as device:
        yield device


@pytest.fixture
def deploy(hexport, device, models, tmp_path):
    def run(bundle, *flags, status=0):
        arguments = models / bundle, models / "x.npy", "--device", device.address, "-o", tmp_path / "out"
        return hexport("deploy", *arguments, *flags, env=device.env, status=status, timeout=600)

    return run


def test_the_device_lacks_what_a_real_one_does(device):
    assert device.run("echo $PATH $HOME").stdout == f"{device.tools} {device.home}\n"
    assert ("MIRBSD KSH" in device.run("sh -c 'echo $KSH_VERSION'").stdout) == isinstance(device, Android)
    absent = "sha256sum" if isinstance(device, Android) else "base64"
    for command in ("head -c 1", "dd iflag=fullblock", "dd status=none", "dd conv=sync", "df -i", absent):
        done = device.run(command)
        assert done.returncode != 0
        assert re.search("invalid|not found", done.stderr), command


def test_a_cpu_bundle_gives_the_right_answer(deploy, device, models):
    answer = deploy("cpu.hxp", "--json").json
    expected = runtime_outputs(models / "model.onnx", {"x": np.load(models / "x.npy")})["y"]
    np.testing.assert_allclose(np.load(answer["results"][0]["outputs"]["y"]), expected, atol=1e-5)
    assert [file["name"] for file in deploy("cpu.hxp", "--json").json["sent"]] == ["x.npy"]
    assert list((device.home / ".hexport/jobs").iterdir()) == []


def test_an_npu_bundle_and_the_self_test_pass(hexport, deploy, device, tmp_path):
    answer = deploy("npu.hxp", "--json").json
    assert answer["emulated"]
    assert answer["comparison"]["identical"]

    flags = "--device", device.address, "--self-test", "--report", tmp_path / "report.json"
    hexport("doctor", *flags, env=device.env, timeout=1200)
    text = (tmp_path / "report.json").read_text()
    report = json.loads(text)
    checks = {check["name"]: check for check in report["checks"]}
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert "unknown" not in checks["free space"]["detail"]
    assert report["models"]
    assert str(device.home) not in text
    assert device.address not in text


def test_a_failed_write_is_told_in_the_tools_own_words(deploy, device):
    limited = (device.tools / "dd").rename(device.tools / "limited")
    write_script(device.tools / "dd", f'trap "" XFSZ; ulimit -f 100; exec {limited} "$@"')
    assert re.search("cannot send hexport-runner .*: dd: .*File too large", deploy("cpu.hxp", status=1).stderr)
    limited.rename(device.tools / "dd")
    deploy("cpu.hxp")


@pytest.mark.parametrize("tool", ["dd", "sha1sum", "stat"])
def test_a_missing_tool_is_named(deploy, device, tool):
    (device.tools / tool).unlink()
    complaint = deploy("cpu.hxp", status=1).stderr
    assert re.search(f"{tool}: (inaccessible or )?not found", complaint)
    assert "was lost" not in complaint


@pytest.mark.parametrize("start", [2**31 - 50_000, 2**32 - 50_000, 5 * 2**30, 7 * 2**30])
def test_mksh_receives_the_rest_of_a_file_too_large_for_its_numbers(tmp_path, start):
    tools, upload, rest = tmp_path / "tools", tmp_path / "upload", os.urandom(100_001)
    real_devices.android_tools(tools)
    upload.touch()
    os.truncate(upload, start)
    script = f'. "$1"; [ $((1 << 31)) -lt 0 ] && receive {start + len(rest)} && cat'
    command = [tools / "sh", "-c", script, "sh", ROOT / "src/api/device/workspace.sh"]
    done = subprocess.run(command, input=rest + b"next", cwd=tmp_path, env={"PATH": tools}, capture_output=True)
    with upload.open("rb") as file:
        upload.unlink()
        file.seek(start)
        assert (done.stdout, done.stderr) == (b"next", b"")
        assert file.read() == rest

"""examples/ansible, against two hosts behind dropbear."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import real_devices
from conftest import PROGRAM, ROOT
from devices import AARCH64_RUNNER, write_script
from onnx_graphs import runtime_outputs
from real_devices import USER, Dropbear

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def models(hexport, sdk, tmp_path_factory):
    return real_devices.make_models(hexport, tmp_path_factory.mktemp("models"))


@pytest.fixture
def hosts(tmp_path):
    with Dropbear(tmp_path / "one") as one, Dropbear(tmp_path / "two") as two:
        yield {"one": one, "two": two}


@pytest.fixture
def play(hosts, models, tmp_path):
    """Runs the playbook, and gives each host's counts and all that was said. A host that is not in `hosts` is down."""
    clients = "".join(f'*{name}.test*) exec {host.client} "$@" ;;\n' for name, host in hosts.items())
    write_script(tmp_path / "bin/ssh", f'case "$*" in\n{clients}esac\necho No route to host >&2\nexit 255')
    (tmp_path / "ansible.cfg").write_text(
        "[defaults]\ninterpreter_python = /usr/bin/python3\n"
        "[ssh_connection]\npipelining = true\ntransfer_method = piped\nssh_args = -oControlMaster=no\n"
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    env |= {"PATH": f"{tmp_path}/bin:{PROGRAM.parent}:{env['PATH']}", "LC_ALL": "C.UTF-8"}
    env |= {"ANSIBLE_HOME": tmp_path / "ansible", "ANSIBLE_REMOTE_TMP": tmp_path / "ansible/remote"}

    def run(bundle, *flags, names=hosts, succeeds=True, **variables):
        login = f"ansible_user={USER} ansible_port={Dropbear.port}"
        lines = [f"{name} ansible_host={name}.test {login}" for name in names]
        (tmp_path / "inventory.ini").write_text("\n".join(["[boards]", *lines]))
        command = [Path(sys.executable).with_name("ansible-playbook"), ROOT / "examples/ansible/playbook.yml"]
        command += ["-i", "inventory.ini", "-e", f"bundle={os.path.relpath(models / bundle, tmp_path)}", *flags]
        done = subprocess.run(command, cwd=tmp_path, env=env | variables, input="", capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        recap = re.findall(r"^(\w+) +: (ok=.*)", done.stdout, re.MULTILINE)
        counts = {name: {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", line)} for name, line in recap}
        assert set(counts) == set(names), done.stdout + done.stderr
        return counts, done.stdout

    return run


def answer_of(host, bundle, models):
    done = host.run(f"hexport/hexport-runner run hexport/{bundle} {models}/x.npy -o out")
    assert done.returncode == 0, done.stderr
    return np.load(host.home / "out/x/y.npy")


def readiness(tmp_path):
    return {path.stem: json.loads(path.read_text())["ready"] for path in (tmp_path / "reports").iterdir()}


def test_each_host_runs_the_bundle_and_a_second_play_changes_nothing(hexport, play, hosts, models, tmp_path):
    counts, _ = play("npu.hxp")
    assert all(count["changed"] > 0 for count in counts.values())
    assert readiness(tmp_path) == {"one": True, "two": True}
    hexport("run", models / "npu.hxp", models / "x.npy", "-o", tmp_path / "out")
    for host in hosts.values():
        np.testing.assert_array_equal(answer_of(host, "npu.hxp", models), np.load(tmp_path / "out/x/y.npy"))

    counts, _ = play("npu.hxp")
    assert [count["changed"] for count in counts.values()] == [0, 0]


def test_hosts_that_fail_keep_their_reports_and_stop_no_other(play, hosts, models, tmp_path):
    (hosts["one"].home / ".hexport").touch()
    counts, said = play("cpu.hxp", names=["down", "one", "two"], succeeds=False)
    assert (counts["down"]["unreachable"], counts["one"]["failed"], counts["two"]["failed"]) == (1, 1, 0)
    assert "cannot work in" in said
    assert readiness(tmp_path) == {"down": False, "one": False, "two": True}
    expected = runtime_outputs(models / "model.onnx", {"x": np.load(models / "x.npy")})["y"]
    np.testing.assert_allclose(answer_of(hosts["two"], "cpu.hxp", models), expected, atol=1e-5)
    assert not (hosts["two"].home / "hexport/qnn").exists()


def test_an_arm_board_gets_its_own_runner_and_libraries(play, hosts, tmp_path):
    flags = "--skip-tags", "self-test", "-e", "architecture=aarch64"
    _, said = play("npu.hxp", *flags, names=["one"], succeeds=False, HEXPORT_RUNNER=tmp_path / "absent")
    assert "which is not a file" in said

    play("npu.hxp", *flags, names=["one"], HEXPORT_RUNNER=AARCH64_RUNNER)
    folder = hosts["one"].home / "hexport"
    assert (folder / "bin/hexport-runner").read_bytes() == AARCH64_RUNNER.read_bytes()
    libraries = {"libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV73Stub.so", "libQnnHtpV73Skel.so"}
    assert {path.name for path in (folder / "qnn").iterdir()} == libraries
    assert int.from_bytes((folder / "qnn/libQnnHtp.so").read_bytes()[18:20], "little") == 183  # EM_AARCH64

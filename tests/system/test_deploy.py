"""`deploy` and `doctor`, over a real sshd to the x86-64 runner, and to boards that are fakes."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import devices
from conftest import PROGRAM
from devices import AARCH64_RUNNER, wait_until
from expressions import EXAMPLES
from interrupts import each_signal, interrupt
from onnx_graphs import graph, node, noise, runtime_outputs, save

AWKWARD = """-a 'b' "c" $(touch made) `touch made` \\ * é"""
SHAPE = [1, 8, 4, 4]
BOARD_LIBRARIES = ["libQnnHtp.so", "libQnnSystem.so", "libQnnHtpV73Stub.so", "libQnnHtpV73Skel.so"]


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    server = devices.Sshd(tmp_path_factory.mktemp("sshd"))
    yield server
    server.stop()


@pytest.fixture
def device(sshd, tmp_path):
    yield devices.Device(sshd, tmp_path / "device")
    shutil.rmtree(tmp_path / "device")  # The emulator is large.


@pytest.fixture(scope="module")
def models(hexport, sdk, tmp_path_factory):
    """A folder with a convolution as model.onnx, cpu.hxp and npu.hxp, and its input as x.npy."""
    folder = tmp_path_factory.mktemp("models")
    model = save(folder, graph([node("Conv", "x w")], {"x": SHAPE}, w=noise(64, 8, 1, 1)))
    np.save(folder / "x.npy", noise(*SHAPE))
    np.save(folder / "data.npy", noise(64, *SHAPE[1:]))
    hexport("compile", model, "--target", "cpu", "--precision", "f32", "-o", folder / "cpu.hxp")
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", folder / "data.npy"
    hexport("compile", model, *flags, "-o", folder / "npu.hxp")
    return folder


@pytest.fixture
def deploy(hexport, device, models, tmp_path):
    def run(bundle="cpu.hxp", *flags, inputs=(models / "x.npy",), output="out", to=device, **options):
        arguments = models / bundle, *inputs, "--device", to.address, "-o", tmp_path / output
        return hexport("deploy", *arguments, *flags, env=to.env, **options)

    return run


@pytest.fixture
def doctor(hexport, device):
    def run(*flags, status=0):
        done = hexport("doctor", "--device", device.address, "--json", *flags, env=device.env, status=status)
        return {check["name"]: check for check in done.json["checks"]}

    return run


@pytest.fixture
def endless_deploy(device, models, tmp_path):
    """Starts a deploy of so many runs that it does not end, and waits until that many programs run on the device."""
    started = []

    def start(bundle, programs):
        arguments = models / bundle, models / "x.npy", "--device", device.address, "-o", tmp_path / "endless"
        command = [PROGRAM, "deploy", *arguments, "--runs", "1000000"]
        started.append(subprocess.Popen(command, env=os.environ | device.env, stderr=subprocess.PIPE, text=True))
        wait_until(lambda: len(device.programs()) == programs)
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
    wait_until(lambda: device.jobs() == [])


def outputs_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "timing.log"]
    assert files
    return {path.relative_to(folder): path.read_bytes() for path in files}


def sent(done):
    return [file["name"] for file in done.json["sent"]]


def assert_works(deploy, device):
    assert deploy("cpu.hxp", "--json").json["comparison"]["identical"]
    assert device.jobs() == []


def test_a_photo_gives_features_a_picture_and_the_time(hexport, deploy, device, sdk, tiny_checkpoint, photos, tmp_path):
    bundle, photo = tmp_path / "dino.hxp", photos / "photo0.png"
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", photos, "--emulate", 0
    summary = hexport("compile", tiny_checkpoint, *flags, "-o", bundle, "--json").json
    hexport("run", bundle, photo, "-o", tmp_path / "host", "--picture")

    text = deploy(bundle, inputs=[photo]).stdout
    assert outputs_in(tmp_path / "out") == outputs_in(tmp_path / "host")
    assert str(tmp_path / "out/photo0/features.png") in text
    time = re.search(r"^Avg Inference Time: \d+\.\d\d ms \(emulated.*, 1 run\)$", text, re.MULTILINE)[0]
    assert time in (tmp_path / "out/timing.log").read_text()
    assert f"{summary['estimate']['microseconds'] / 1000:.2f} ms on the real NPU" in text
    assert "identical; this host used Qualcomm's emulator" in text
    assert abs((device.kits("model")[0] / "dino.hxp").stat().st_size - summary["device_bytes"]) < 64
    assert summary["device_bytes"] < summary["file_bytes"]

    again = deploy(bundle, "--json", "--backend", "sim", inputs=[photo])
    assert sent(again) == ["photo0.png"]
    assert again.json["emulated"]
    assert again.json["comparison"]["backend"] == "sim"
    assert 0.999 < again.json["comparison"]["cosine"] < 1
    assert device.jobs() == []
    assert [path.name for path in device.home.iterdir()] == [".hexport"]


def test_a_cpu_bundle_gives_the_right_answer_and_its_times(deploy, models, tmp_path):
    answer = deploy("cpu.hxp", "--json", "--runs", 7, "--threads", 1).json
    expected = runtime_outputs(models / "model.onnx", {"x": np.load(models / "x.npy")})["y"]
    np.testing.assert_allclose(np.load(answer["results"][0]["outputs"]["y"]), expected, atol=1e-5)
    assert answer["results"][0]["input"] == str(models / "x.npy")
    assert answer["files"] == [str(tmp_path / "out/x/y.npy")]
    assert (answer["backend"], answer["emulated"], answer["threads"]) == ("cpu", False, 1)
    logged = re.findall(r"^run \d+: (\S+) ms$", (tmp_path / "out/timing.log").read_text(), re.MULTILINE)
    assert list(map(float, logged)) == pytest.approx(answer["times_ms"], abs=1e-3)
    assert len(logged) == 7


@pytest.mark.parametrize("second", ["two", "one"])
def test_archives_and_folders_are_laid_out_as_by_run(hexport, deploy, tmp_path, second):
    model = save(tmp_path, graph([node("Sub", "../a /b")], {"../a": [1, 3], "/b": [1, 3]}))
    hexport("compile", model, "--target", "cpu", "-o", tmp_path / "m.hxp")
    (tmp_path / "data/deeper").mkdir(parents=True)
    np.savez(tmp_path / "data/one.npz", **{"/b": noise(1, 3), "../a": noise(1, 3, seed=1)})
    np.savez_compressed(tmp_path / f"data/deeper/{second}.npz", **{"../a": noise(2, 3), "/b": noise(2, 3, seed=1)})
    hexport("run", tmp_path / "m.hxp", tmp_path / "data", "-o", tmp_path / "host")
    deploy(tmp_path / "m.hxp", inputs=[tmp_path / "data"])
    assert outputs_in(tmp_path / "out") == outputs_in(tmp_path / "host")


def test_a_bare_context_runs_on_an_input_list(hexport, deploy, models, tmp_path):
    [port] = hexport("export", models / "npu.hxp", "--as", "context", "-o", tmp_path / "m.bin", "--json").json["inputs"]
    for seed in range(2):
        noise(*port["shape"], seed=seed).tofile(tmp_path / f"{seed}.raw")
    (tmp_path / "input_list.txt").write_text(f"{port['name']}:=0.raw\n{tmp_path}/1.raw\n")
    hexport("run", tmp_path / "m.bin", "input_list.txt", "-o", tmp_path / "host", cwd=tmp_path)
    done = deploy(tmp_path / "m.bin", "--json", inputs=["input_list.txt"], cwd=tmp_path)
    assert done.json["comparison"]["identical"]
    assert outputs_in(tmp_path / "out") == outputs_in(tmp_path / "host")
    assert (tmp_path / "out/Result_1").is_dir()


def test_a_plugin_goes_along(hexport, deploy, tmp_path):
    runpy.run_path(EXAMPLES / "custom_op/make_model.py")["main"](tmp_path)
    plugin = tmp_path / "my plugin.so"
    source = EXAMPLES / "custom_op/plugin.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", EXAMPLES.parent / "include", source, "-lm", "-o", plugin], check=True
    )
    hexport("compile", tmp_path / "snake.onnx", "--target", "cpu", "--plugin", plugin, "-o", tmp_path / "m.hxp")
    np.save(tmp_path / "x.npy", noise(1, 16, 32))
    done = deploy(tmp_path / "m.hxp", "--json", "--plugin", plugin, inputs=[tmp_path / "x.npy"])
    assert done.json["comparison"]["identical"]


def test_awkward_names_stay_names(deploy, sshd, models, tmp_path):
    device = devices.Device(sshd, tmp_path / "other", home=AWKWARD)
    bundle = shutil.copy(models / "cpu.hxp", tmp_path / f"{AWKWARD}.hxp")
    sample = shutil.copy(models / "x.npy", tmp_path / f"{AWKWARD}\n.npy")
    done = deploy(bundle, "--json", inputs=[sample], output=AWKWARD, to=device, cwd=tmp_path)
    assert done.json["comparison"]["identical"]
    assert (tmp_path / AWKWARD / f"{AWKWARD}\n/y.npy").is_file()
    assert list(tmp_path.rglob("made")) == []
    assert device.jobs() == []


def test_only_what_is_damaged_is_sent_again(deploy, device):
    assert sent(deploy("cpu.hxp", "--json")) == ["cpu.hxp", "x.npy", "hexport-runner", "hexport-qnn-worker"]
    runner = device.kits("runner")[0] / "hexport-runner"
    runner.write_bytes(bytes(runner.stat().st_size))
    assert sent(deploy("cpu.hxp", "--json")) == ["x.npy", "hexport-runner"]


def test_a_file_that_arrives_damaged_is_not_kept(deploy, device):
    device.replace_tool("dd", f'{shutil.which("dd")} "$@" | tr a b')
    assert "it arrived damaged" in deploy(status=1).stderr
    assert [path for path in device.root.glob("kits/*/*")] == []


def test_nothing_is_needed_that_yocto_or_android_7_lacks(deploy, device):
    device.replace_tool("head", "echo head: invalid option >&2; exit 1")
    (device.tools / "sha256sum").unlink()
    assert_works(deploy, device)


@pytest.mark.parametrize("tool", ["dd", "stat", "sha1sum"])
def test_what_the_shell_complains_of_reaches_the_user(deploy, device, tool):
    device.replace_tool(tool, f"echo {tool}: invalid option >&2; exit 1")
    assert re.search(f"cannot send .*: {tool}: invalid option", deploy(status=1).stderr)
    wait_until(lambda: device.jobs() == [])


def test_the_last_words_of_a_shell_that_ends_reach_the_user(deploy, device):
    device.replace_tool("mv", "echo mv: the flash is worn out >&2; kill $PPID")
    assert re.search("was lost: mv: the flash is worn out", deploy(status=1).stderr)


def test_an_adbd_without_raw_shells_is_explained(deploy, device):
    device.become_android()
    devices.write_script(device.folder / "bin/adb", 'echo "error: target doesn\'t support PTY args -Tt" >&2; exit 1')
    assert re.search(r"older than Android 7's.*\n.*adb forward", deploy(status=1).stderr)


def test_a_dropped_connection_does_no_harm(deploy, device, sshd):
    with devices.cable(sshd.port, breaks_after=500_000) as port:
        device.address = device.address_at(port)
        assert "was lost" in deploy(status=1).stderr
    wait_until(lambda: device.jobs() == [])
    assert list(device.root.glob("kits/runner*/*")) == []
    device.address = device.address_at(sshd.port)
    assert_works(deploy, device)


def test_a_failed_write_does_no_harm(deploy, device):
    device.on_login("trap '' XFSZ; ulimit -f 100")
    assert re.search(r"cannot send hexport-runner to .*File too large", deploy(status=1).stderr)
    assert device.jobs() == []
    device.on_login("")
    assert_works(deploy, device)


def test_a_full_device_first_loses_old_files_and_is_then_refused(deploy, device):
    def fill(condition):
        free = f"$(if {condition}; then echo 0; else echo 999999; fi)"
        device.replace_tool("df", f'echo "a disk 999999 999999 {free} 100% /home"')

    (old := device.root / "kits/model-old").mkdir(parents=True)
    fill(f"[ -d {old} ]")
    assert_works(deploy, device)
    assert not old.exists()
    fill("true")
    assert "is full" in deploy(status=1).stderr
    fill("false")
    assert_works(deploy, device)


def test_a_device_that_cannot_measure_its_space_is_tried(deploy, doctor, device):
    device.replace_tool("df", """echo "df: .: can't find mount point" >&2; exit 1""")  # BusyBox's words in a chroot.
    assert_works(deploy, device)
    assert "unknown" in doctor()["free space"]["detail"]


def test_old_files_do_not_pile_up(deploy, device):
    for age in range(1, 13):
        (folder := device.root / f"kits/model-{age:02}").mkdir(parents=True)
        os.utime(folder, (0, 1e9 - age))
    (device.root / "jobs/cut-off").mkdir(parents=True)
    assert_works(deploy, device)
    assert len(device.kits()) == 8
    assert device.root / "kits/model-06" in device.kits()


def test_nothing_is_left_of_a_killed_run(deploy, device, endless_deploy):
    process = endless_deploy("npu.hxp", programs=2)
    process.kill()
    wait_until(lambda: not device.programs() and device.jobs() == [])

    process = endless_deploy("npu.hxp", programs=2)
    os.kill(next(pid for pid, name in device.programs().items() if name == "hexport-runner"), signal.SIGKILL)
    assert "ended: Killed" in process.communicate()[1]
    assert process.returncode == 1
    wait_until(lambda: not device.programs())
    assert_works(deploy, device)


@each_signal
def test_an_interrupt_leaves_nothing_on_either_side(device, models, tmp_path, sent):
    (scratch := tmp_path / "scratch").mkdir()
    flags = models / "x.npy", "--device", device.address, "-o", tmp_path / "out"
    options = {"sent": sent, "env": device.env | {"TMPDIR": scratch}}
    interrupt("deploy", models / "cpu.hxp", *flags, "--runs", 10**6, when=lambda _: device.programs(), **options)
    wait_until(lambda: not device.programs() and device.jobs() == [])
    assert not any((tmp_path / "out").iterdir())

    interrupt(
        "doctor", "--device", device.address, "--self-test", when=lambda _: any(scratch.rglob("*.onnx")), **options
    )
    assert not any(scratch.iterdir())


def test_deploys_at_once_keep_apart(deploy, device, tmp_path):
    def run(seed):
        (tmp_path / str(seed)).mkdir()
        np.save(sample := tmp_path / f"{seed}/x.npy", noise(*SHAPE, seed=seed))
        return deploy("cpu.hxp", "--json", inputs=[sample], output=f"out{seed}").json["comparison"]["identical"]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(4)))
    assert_works(deploy, device)


def test_files_in_use_are_never_removed(deploy, device, endless_deploy):
    process = endless_deploy("npu.hxp", programs=2)
    kits, jobs = device.kits(), device.jobs()
    device.replace_tool("df", "echo disk 9 9 0 100% /")
    assert "is full" in deploy(status=1).stderr
    assert set(kits) <= set(device.kits())
    assert (device.jobs(), process.poll()) == (jobs, None)


def test_wrong_outputs_fail(deploy, device, sdk, tmp_path):
    np.save(tmp_path / "wrong.npy", noise(1, 64, 4, 4))
    device.become_arm(f'{devices.HOST_RUNNER} "$@" && cp {tmp_path}/wrong.npy out0/x/y.npy')
    assert "The device's outputs are not this host's" in deploy(status=1).stdout


def test_a_bad_input_troubles_no_device(deploy, device, photos):
    assert "no preprocessing" in deploy(inputs=[photos], status=1).stderr
    assert not device.root.exists()


@pytest.mark.parametrize("address", ["board", "ssh://", "ssh://-v", "ssh://my board", "ssh://board:0", "ssh://board/x"])
def test_a_bad_address_is_refused(deploy, device, address):
    device.address = address
    assert "--device takes ssh://" in deploy(status=2).stderr


def test_an_unreachable_device_is_explained(deploy, device, doctor):
    devices.write_script(device.sshd.login, "echo This account is closed >&2; exit 1")
    assert re.search(r"cannot reach .*: This account is closed\n.*`ssh -p \d+ .*@board`", deploy(status=1).stderr)
    assert doctor(status=1)["connection"]["status"] == "failed"


def test_a_system_that_cannot_run_the_runner_is_explained(deploy, device):
    device.become_arm('echo "version GLIBC_2.34 not found" >&2; exit 1')
    assert re.search(r"GLIBC_2.34 not found\n.*glibc 2.35 or later", deploy(status=1).stderr)
    device.replace_tool("uname", "echo Linux armv7l")
    assert "install a 64-bit system" in deploy(status=1).stderr


def test_a_board_gets_one_release_its_paths_and_the_settings(deploy, device, sdk):
    device.become_board(sdk)
    done = deploy("npu.hxp", "--json", "--performance", "balanced", "--priority", "high", "--profile-layers")
    assert sent(done) == ["hexport-runner", *BOARD_LIBRARIES, "npu.hxp", "x.npy"]
    folder = device.kits("libraries")[0] / "qnn"
    for name in BOARD_LIBRARIES:
        assert (folder / name).read_bytes() == (sdk.parents[1] / "aarch64/onnxruntime_qnn" / name).read_bytes()
    variables = device.runner_environment()
    assert variables["HEXPORT_QNN_DIR"] == variables["LD_LIBRARY_PATH"] == str(folder)
    assert variables["ADSP_LIBRARY_PATH"].split(";")[0] == str(folder)
    assert ":" not in variables["ADSP_LIBRARY_PATH"]
    assert "--performance balanced --priority high --profile-layers --runs=100" in device.asked()[-1]
    assert done.json["layers"][0]["name"] in Path(done.json["timing_log"]).read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"soc": "SM8750", "htp_arch": 0},
            r"QCS9075 \(HTP v73\), but .* SM8750 \(v79\)\n.*--target snapdragon-8-elite",
        ),
        ({"soc": "QCS8300", "htp_arch": 75}, r"\(v75\)\n.*--target iq-8275"),
        ({"soc": "SM8750P", "htp_arch": 0}, r"--target snapdragon-8-elite"),
        ({"soc": "SM8845", "htp_arch": 81, "vtcm_megabytes": 8}, r"--target htp-v81 --vtcm 8"),
        ({"soc": "SM8635", "vtcm_megabytes": 4}, r"needs 8 MB of VTCM.*\n.*--target htp-v73 --vtcm 4"),
        ({"soc": "QCS8550", "vtcm_megabytes": 4}, r"--target qcs8550 --vtcm 4"),
        ({"soc": "", "htp_arch": 0, "fastrpc_nodes": []}, r"has no Snapdragon SoC\n.*--target cpu"),
        ({"fastrpc_nodes": []}, "there is no /dev/fastrpc-cdsp"),
        ({"fastrpc_nodes": [{"path": "/dev/fastrpc-cdsp", "group": "dsp", "readable": False}]}, "usermod -aG dsp"),
        (
            {"library_errors": dict.fromkeys(["libcdsprpc.so", "libatomic.so.1", "libstdc++.so.6"], "no such file")},
            r"(?s)qcom-fastrpc1.*libatomic1.*libstdc\+\+6",
        ),
    ],
)
def test_a_board_that_does_not_suit_is_refused_before_it_gets_the_model(deploy, device, sdk, changes, message):
    device.become_board(sdk, **changes)
    assert re.search(message, deploy("npu.hxp", status=1).stderr)
    assert device.asked() == ["probe --json"]
    assert device.kits() == device.kits("runner")


def test_a_missing_skeleton_is_named(deploy, device, sdk, tmp_path):
    device.become_board(sdk)
    make_libraries(tmp_path / "qairt/lib/aarch64-oe-linux-gcc11.2", *BOARD_LIBRARIES[:3])
    device.env["QNN_SDK_ROOT"] = tmp_path / "qairt"
    assert "libQnnHtpV73Skel.so is missing" in deploy("npu.hxp", status=1).stderr


def make_libraries(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text(folder.name)


def test_android_takes_its_own_runner_and_libraries(deploy, doctor, device, sdk, tmp_path):
    device.become_android()
    checks = doctor(status=1)
    assert "built with the NDK" in checks["runner"]["remedy"]
    assert "QAIRT's Android libraries" in checks["QNN to send"]["detail"]

    device.become_board(sdk)
    make_libraries(tmp_path / "qairt/lib/aarch64-android", *BOARD_LIBRARIES[:3])
    make_libraries(tmp_path / "qairt/lib/hexagon-v73/unsigned", "libQnnHtpV73Skel.so")
    device.env["QNN_SDK_ROOT"] = tmp_path / "qairt"
    assert deploy("npu.hxp", "--json", "--backend", "sim").json["comparison"]["passed"]
    assert device.asked("adb_asked") == ["-s A1B2C3 shell -T sh"] * 2
    libraries = {path.name: path.read_text() for path in device.root.glob("kits/libraries*/qnn/*")}
    assert (libraries["libQnnHtp.so"], libraries["libQnnHtpV73Skel.so"]) == ("aarch64-android", "unsigned")
    assert device.jobs() == []


def test_the_aarch64_runner_probes_a_board_and_runs_there(deploy, doctor, device, tmp_path):
    """QEMU looks for files under `board` first."""
    board = tmp_path / "board"

    def add(files):
        for name, text in files.items():
            (board / name).parent.mkdir(parents=True, exist_ok=True)
            (board / name).write_text(text)

    add({"sys/devices/soc0/family": "Snapdragon\n", "sys/devices/soc0/machine": "SM8635\n"})
    add({"dev/fastrpc-cdsp": "", "dev/fastrpc-cdsp1": ""})
    qemu = f"{shutil.which('qemu-aarch64')} -L {board} -E LD_LIBRARY_PATH={board} -E FAKE_CHIP='68 73 4 2'"
    device.become_arm(f'exec {qemu} {AARCH64_RUNNER} "$@"')
    checks = doctor(status=1)
    assert [name for name, check in checks.items() if check["status"] != "ok"] == [
        "SoC",
        "libcdsprpc.so",
        "NPU's files",
    ]
    assert checks["FastRPC"]["detail"].startswith("/dev/fastrpc-cdsp")

    shutil.copy(AARCH64_RUNNER.parent / "tests/libcdsprpc.so", board)
    firmware = "usr/share/qcom/sa8775p/Qualcomm/SA8775P-RIDE/dsp"
    add({f"{firmware}/cdsp/{name}": "" for name in ("fastrpc_shell_unsigned_3", "libc++.so.1", "libc++abi.so.1")})
    add({f"{firmware}/cdsp1/{name}": "" for name in ("libc++.so.1", "libc++abi.so.1")})
    assert doctor(status=1)["NPU's files"]["detail"] == "not found: fastrpc_shell_unsigned_4"
    add({f"{firmware}/cdsp1/fastrpc_shell_unsigned_4": ""})
    assert doctor()["SoC"]["detail"] == "SM8635 (HTP v73): compile with --target htp-v73 --vtcm 4"

    add({"sys/devices/soc0/machine": "QCS9100\n"})
    device.become_arm(f'exec {qemu.replace("68 73 4", "77 73 8")} {AARCH64_RUNNER} "$@"')
    assert doctor()["SoC"]["detail"] == "QCS9100 (HTP v73): compile with --target iq-9075"
    assert_works(deploy, device)
    assert re.search(r"QNN error 4000(?s:.*)No Snapdragon SOC", deploy("npu.hxp", status=1).stderr)


CAUSE = "fastrpc_apps_user.c:3800: Error 0x2: open_shell failed for domain 3"


@pytest.mark.parametrize(
    ("tool", "line"), [("journalctl", CAUSE), ("logcat", CAUSE), ("logread", f"Dec  1 10:00:00 secret-name {CAUSE}")]
)
def test_fastrpcs_log_is_fetched_when_something_fails(hexport, deploy, device, sdk, tool, line):
    device.become_board(sdk, missing_npu_files=["fastrpc_shell_unsigned_3"])
    device.replace_tool("dmesg", "exit 1")
    device.replace_tool(tool, f"echo 'sudo: alice : COMMAND=/usr/bin/chmod 666 /dev/fastrpc-cdsp'; echo '{line}'")
    answer = hexport("doctor", "--device", device.address, "--json", env=device.env, status=1).json
    assert answer["fastrpc_log"] == [CAUSE]

    failure = """printf '{\\n  "error": "cannot open the NPU"\\n}\\n'; exit 1"""
    device.become_arm(f'[ "$1" != probe ] || exec cat {device.folder}/probe.json\n{failure}')
    assert deploy("npu.hxp", status=1).stderr.endswith(f"FastRPC's log there ends with:\n  {CAUSE}\n")


def test_the_aarch64_runner_reads_a_context_with_qualcomms_library(hexport, sdk, models, tmp_path):
    hexport("export", models / "npu.hxp", "--as", "context", "-o", tmp_path / "m.bin")
    variables = os.environ | {"HEXPORT_QNN_DIR": str(sdk.parents[1] / "aarch64/onnxruntime_qnn")}
    command = ["qemu-aarch64", AARCH64_RUNNER, "inspect", tmp_path / "m.bin"]
    text = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout
    assert text == hexport("inspect", tmp_path / "m.bin").stdout
    assert "HTP v73" in text


def test_the_self_test_passes_on_the_emulator_and_writes_its_report(doctor, device, sdk, tmp_path):
    device.env["HF_TOKEN"] = "hf_secret"
    checks = doctor("--self-test", "--report", tmp_path / "report.json")
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert checks["CPU"]["detail"].startswith("identical against this host")
    assert re.fullmatch(r"identical against the first run; .* emulated", checks["NPU 0 --plain-buffers"]["detail"])

    text = (tmp_path / "report.json").read_text()
    for secret in (device.home, Path.home(), "@board", "hf_secret"):
        assert f"{secret}" not in text
    report = json.loads(text)
    assert report["versions"]["qairt"].startswith("v2.51") and report["versions"]["kernel"] == os.uname().release
    assert [check["name"] for check in report["checks"]] == list(checks)
    assert len(report["models"]) == 3
    for model in report["models"]:
        assert (model["time"], model["identical"]) == ("emulated", True)
        assert 0 < model["estimate_ms"] < model["median_ms"]
        assert model["first_outputs"]["device"] == model["first_outputs"]["emulator"] != [0] * 8


def test_a_report_of_a_failure_names_no_machine_and_replaces_only_a_report(hexport, doctor, device, tmp_path):
    devices.write_script(device.sshd.login, "echo alice at lab.example is barred >&2; exit 1")
    for _ in range(2):
        assert "alice" in doctor("--report", tmp_path / "report.json", status=1)["connection"]["detail"]
    assert not re.search("alice|board", (tmp_path / "report.json").read_text())
    (notes := tmp_path / "notes.json").write_text("{}")
    hexport("doctor", "--report", notes, status=1)
    assert notes.read_text() == "{}"


def test_the_self_test_tries_every_setting_on_each_npu(hexport, doctor, device, sdk):
    garble = 'for out in out*; do cp "$out/noise/0/y.npy" "$out/noise/1"; done'
    device.become_board(sdk, afterwards=f'case "$*" in *--plain-buffers*--npu=1*) {garble} ;; esac')
    checks = doctor("--self-test", status=1)
    assert [name for name, check in checks.items() if check["status"] != "ok"] == ["NPU 1 --plain-buffers", "camera"]
    assert checks["camera"]["detail"] == "it used 1 of 2 NPUs"
    settings = set(re.findall(r"^  (--[a-z-]+)", hexport("deploy", "--help").stdout.split("NPU:\n")[1], re.MULTILINE))
    for npu in ("--npu=0", "--npu=1"):
        tried = {word.split("=")[0] for line in device.asked() if npu in line for word in line.split()}
        assert settings - tried == {"--config"}


def test_a_self_test_that_cannot_try_the_npu_fails(doctor, device, sdk):
    device.become_board(sdk, soc="SM9999", htp_arch=85)
    assert "not tested" in doctor("--self-test", status=1)["NPU 0"]["detail"]


def test_doctor_checks_the_host(hexport, sdk, tmp_path):
    checks = {check["name"]: check for check in hexport("doctor", "--json").json["checks"]}
    assert checks["QNN for this host"]["detail"] == str(sdk)
    assert checks["runner for boards"]["status"] == "ok"
    bare = hexport("doctor", env={"XDG_CACHE_HOME": tmp_path, "PATH": tmp_path}, status=1).stdout
    assert re.search(r"failed +QNN for this host .*\n +run `hexport sdk install`", bare)
    assert "openssh-client" in bare


def test_doctor_explains_error_codes(hexport):
    assert "skeleton" in hexport("doctor", "--explain", 14001).stdout
    errors = hexport("doctor", "--explain", "all", "--json").json["errors"]
    assert {1003, 1008, 4000, 30010} < {error["code"] for error in errors if error["meaning"] and error["remedy"]}
    assert "no QNN error" in hexport("doctor", "--explain", 7, status=1).stderr
    hexport("doctor", "--explain", "seven", status=2)
    hexport("doctor", "--self-test", status=2)


def test_an_installed_hexport_carries_the_boards_runner(tmp_path):
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--prefix", tmp_path], check=True, capture_output=True)

    def report():
        return subprocess.run([tmp_path / "bin/hexport", "doctor"], capture_output=True, text=True, check=True).stdout

    runner = tmp_path / "libexec/hexport/aarch64/hexport-runner"
    assert runner.read_bytes() == AARCH64_RUNNER.read_bytes()
    assert (tmp_path / "bin/hexport-runner").is_file()
    assert str(runner) in report()
    runner.unlink()
    assert "cmake --build --preset aarch64" in report()


def test_a_second_deploy_leaves_only_its_own_results(deploy, tmp_path):
    for samples in (3, 2):
        np.save(tmp_path / "x.npy", noise(samples, *SHAPE[1:]))
        noise(*SHAPE).tofile(tmp_path / "x.raw")
        (tmp_path / "list.txt").write_text("x.raw\n" * samples)
        deploy("cpu.hxp", "--runs", 1, "--no-compare", inputs=[tmp_path / "x.npy", tmp_path / "list.txt"])
    names = sorted(map(str, outputs_in(tmp_path / "out")))
    assert names == ["Result_0/y.raw", "Result_1/y.raw", "x/0/y.npy", "x/1/y.npy"]


@pytest.mark.parametrize("name", ["x/y.npy", "timing.log"])
def test_anothers_file_is_kept_and_the_device_not_troubled(deploy, device, tmp_path, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    assert f"{name} would be overwritten" in deploy(status=1).stderr
    assert path.read_text() == "mine" and not device.root.exists()


def test_raw_pixels_are_refused_before_the_device_is_troubled(deploy, device, classifier, tmp_path):
    np.save(tmp_path / "white.npy", np.full((3, 32, 32), 255, np.uint8))
    assert "white.npy holds raw pixels" in deploy(classifier[1], inputs=[tmp_path / "white.npy"], status=1).stderr
    assert not device.root.exists()

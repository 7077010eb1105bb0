"""Stand-ins for a device: a real sshd on loopback, a fake adb, and what either finds at its other end."""

import contextlib
import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

from conftest import PROGRAM, ROOT

HOST_RUNNER = PROGRAM.with_name("hexport-runner")
AARCH64_RUNNER = ROOT / "build/aarch64/hexport-runner"
IQ_9075 = {
    "cpu": "aarch64",
    "isa": "dotprod",
    "cores": 8,
    "soc": "QCS9075",
    "htp_arch": 73,
    "fastrpc_nodes": [
        {"path": "/dev/fastrpc-cdsp", "group": "fastrpc", "readable": True},
        {"path": "/dev/fastrpc-cdsp-secure", "group": "root", "readable": False},
        {"path": "/dev/fastrpc-cdsp1", "group": "fastrpc", "readable": True},
    ],
    "heap_nodes": [],
    "library_errors": {},
}


def quote(path):
    return shlex.quote(str(path))


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Sshd:
    """With its own keys, port and configuration. Every login runs the script `login`."""

    def __init__(self, folder):
        self.login = folder / "login"
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            self.port = vacant.getsockname()[1]
        (folder / "known_hosts").write_text("board " + (folder / "host.pub").read_text())
        self.client_config = folder / "ssh_config"
        self.client_config.write_text(
            f"HostName 127.0.0.1\nHostKeyAlias board\nUserKnownHostsFile {folder}/known_hosts\nBatchMode yes\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nKexAlgorithms curve25519-sha256\n"
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            f"AuthenticationMethods publickey\nStrictModes no\nPidFile none\nPermitUserRC no\nSetEnv HOME={folder}\n"
            f"ForceCommand {self.login}\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # Root's sshd needs it, and only the service would make it.
        log = folder / "log"
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config", "-E", log])
        wait_until(lambda: self.process.poll() is not None or (log.exists() and "listening" in log.read_text()))
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Device:
    """A home of its own behind the sshd, with BusyBox's tools and no others. `env` is for hexport."""

    def __init__(self, sshd, folder, home="home"):
        self.sshd, self.folder = sshd, folder
        self.home = folder / home
        self.root = self.home / ".hexport"
        self.tools = folder / "tools"
        self.home.mkdir(parents=True)
        self.tools.mkdir()
        subprocess.run([shutil.which("busybox"), "--install", "-s", self.tools], check=True)
        write_script(folder / "bin/ssh", f'exec {shutil.which("ssh")} -F {sshd.client_config} "$@"')
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self.address = self.address_at(sshd.port)
        self.on_login("")

    @staticmethod
    def address_at(port):
        return f"ssh://{getpass.getuser()}@board:{port}"

    def on_login(self, commands):
        enter = f"export HOME={quote(self.home)} PATH={self.tools}\necho Welcome to the board"
        write_script(self.sshd.login, f"{commands}\n{enter}\nexec $SSH_ORIGINAL_COMMAND")

    def replace_tool(self, name, body):
        write_script(self.tools / name, body)

    def become_arm(self, runner):
        """`runner` is the body of the script that is sent as the runner."""
        self.replace_tool("uname", "echo Linux aarch64")
        self.env["HEXPORT_RUNNER"] = write_script(self.folder / "runner", runner)

    def become_board(self, emulator, afterwards="", **changes):
        """Its runner records what it is asked and probes an IQ-9075. The emulator then plays either NPU."""
        (self.folder / "probe.json").write_text(json.dumps(IQ_9075 | changes, indent=2))
        self.become_arm(f"""
            echo "$*" >>{self.folder}/asked
            env >{self.folder}/environment
            [ "$1" != probe ] || exec cat {self.folder}/probe.json
            echo "# Qualcomm's library talks"
            export LD_LIBRARY_PATH= HEXPORT_QNN_DIR={quote(emulator)}
            {HOST_RUNNER} $(echo "$*" | sed s/--npu=1/--npu=0/) || exit
            {afterwards}
        """)

    def become_android(self):
        self.root = self.folder / "data/local/tmp/hexport"
        self.address = "adb://A1B2C3"
        self.replace_tool("uname", "echo Linux aarch64")
        shell = f"exec env -i HOME=/ ANDROID_DATA={self.folder}/data PATH={self.tools} sh"
        write_script(self.folder / "bin/adb", f'echo "$*" >>{self.folder}/adb_asked\n{shell}')

    def asked(self, record="asked"):
        return (self.folder / record).read_text().splitlines()

    def runner_environment(self):
        return dict(line.split("=", 1) for line in self.asked("environment") if "=" in line)

    def kits(self, kind=""):
        return sorted((self.root / "kits").glob(f"{kind}*"))

    def jobs(self):
        return list((self.root / "jobs").iterdir())

    def programs(self):
        """The names of those that run from hexport's folder, by process id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                program = (process / "exe").readlink()
                if program.is_relative_to(self.root):
                    found[int(process.name)] = program.name
        return found


@contextlib.contextmanager
def cable(port, breaks_after):
    """Gives a port that leads to `port`, for one connection, until so many bytes have gone there."""

    def carry(source, destination, left):
        with contextlib.suppress(OSError):
            while left > 0 and (data := source.recv(65536)):
                destination.sendall(data)
                left -= len(data)
            for end in (source, destination):
                end.shutdown(socket.SHUT_RDWR)

    def serve():
        with server.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=carry, args=(far, near, float("inf")), daemon=True).start()
            carry(near, far, breaks_after)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]

"""Devices behind a real adbd or dropbear, with only the tools of Android 7.0 or of Yocto's default BusyBox.

Each has a network of its own, which holds its server and its clients. The server also has its own processes, /dev,
user and /bin/sh, so that it sees no USB device and nothing that it starts outlives it.
"""

import contextlib
import errno
import os
import shlex
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from conftest import ROOT
from devices import quote, wait_until, write_script
from onnx_graphs import graph, node, noise, save

ADB = ROOT / "build/adb/usr"
USER = "board"

# Of the commands in AOSP's shell_and_utilities/README.md, those for files, text and processes that Debian's toybox has.
ANDROID_TOOLS = """
    base64 basename bzcat cat chgrp chmod chown cksum cmp comm cp cpio cut date df dirname dmesg du echo env expand
    fallocate false find flock free grep head hostname id kill killall ln ls md5sum mkdir mknod mktemp mv nice nl nohup
    od paste patch pgrep pidof pkill printenv printf ps pwd readlink realpath rm rmdir sed seq setsid sha1sum sleep sort
    split stat strings sync tac tail tar taskset tee time timeout touch true truncate tty uname uniq usleep wc which
    whoami xargs xxd yes
"""
# The option letters that its toybox had, for the tools that hexport uses or might.
ANDROID_OPTIONS = {
    "cat": "uvte",
    "chmod": "vRf",
    "df": "HPkhta",
    "dmesg": "trsnc",
    "head": "n0-9",
    "ls": "ZgoACFHLRSacdfhiklmnpqrstux1",
    "mkdir": "Zvpm",
    "mv": "vnFfi",
    "rm": "fiRr",
    "sed": "efinEr",
    "sha1sum": "b",
    "stat": "cf",
    "tail": "fcn0-9",
    "touch": "acdmrth",
    "uname": "oamvrns",
}

# The same kinds, from openembedded-core's defconfig for BusyBox and its fragments.
YOCTO_TOOLS = """
    [ ash awk basename bunzip2 bzcat bzip2 cat chgrp chmod chown cmp cp cpio cut date df diff dirname dmesg du echo
    egrep env expr false fgrep find free grep gunzip gzip head hexdump hostname id kill killall ln ls md5sum
    mkdir mkfifo mknod mktemp mv nproc od patch pidof printf ps pwd readlink realpath rev rm rmdir sed seq setsid sh
    sha1sum sha256sum shuf sleep sort stat strings sync tail tar tee test time touch tr true tty uname uniq unlink unzip
    usleep wc which whoami xargs xzcat yes zcat
"""
# What is left without FEATURE_DF_FANCY, FEATURE_FANCY_HEAD, FEATURE_CATV, FEATURE_SYNC_FANCY and xargs's extras.
YOCTO_OPTIONS = {"cat": "unb", "df": "PkmhT", "head": "n0-9", "sync": "", "xargs": "trnseEIi"}


def make_models(hexport, folder):
    """Fills a folder with a convolution as model.onnx, cpu.hxp and npu.hxp, and its input as x.npy."""
    model = save(folder, graph([node("Conv", "x w")], {"x": [1, 8, 4, 4]}, w=noise(64, 8, 1, 1)))
    np.save(folder / "x.npy", noise(1, 8, 4, 4))
    np.save(folder / "data.npy", noise(64, 8, 4, 4))
    hexport("compile", model, "--target", "cpu", "--precision", "f32", "-o", folder / "cpu.hxp")
    flags = "--target", "iq-9075", "--precision", "w8a16", "--calibrate", folder / "data.npy"
    hexport("compile", model, *flags, "-o", folder / "npu.hxp")
    return folder


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:{ADB}/bin:{ADB}/sbin")
    assert found, f"there is no {name}: run scripts/install-deps --long"
    return found


def link_tools(folder, box, names, options):
    """Both systems' dd is BusyBox's, less the operands that either lacks."""
    folder.mkdir()
    for name in names.split():
        (folder / name).symlink_to(program(box))

    def limit(name, box, cases, complaint):
        check = f'for word; do case $word in {cases}) echo "{name}: {complaint}" >&2; exit 1 ;; esac; done'
        write_script(folder / name, f'{check}\nexec {program(box)} {name} "$@"')

    for name, letters in options.items():
        limit(name, box, f"--) break ;; -*[!{letters}]*" if letters else "-?*", "invalid option $word")
    limit("dd", "busybox", "if=*|of=*|bs=*|count=*|skip=*|seek=*) ;; *", "invalid argument $word")


def android_tools(folder):
    link_tools(folder, "toybox", ANDROID_TOOLS, ANDROID_OPTIONS)
    (folder / "sh").symlink_to(program("mksh"))


def yocto_tools(folder):
    link_tools(folder, "busybox", YOCTO_TOOLS, YOCTO_OPTIONS)


def vsock_filter():
    """A seccomp program for x86-64 that refuses vsock, which a network namespace does not confine."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    number, architecture, first_argument = 0, 4, 16
    x86_64, socket_call = 0xC000003E, 41
    steps = [
        (load, 0, 0, architecture),
        (jump_if_equal, 0, 4, x86_64),
        (load, 0, 0, number),
        (jump_if_equal, 0, 3, socket_call),
        (load, 0, 0, first_argument),
        (jump_if_equal, 0, 1, socket.AF_VSOCK),
        (give, 0, 0, 0x50000 | errno.EACCES),
        (give, 0, 0, 0x7FFF0000),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


class Device(contextlib.ExitStack):
    """`env` is for hexport. Leaving it stops its servers and deletes its home."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.home, self.tools = folder, folder / "home", folder / "tools"
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}

    def __enter__(self):
        try:
            self.home.mkdir(0o700, parents=True)
            self.callback(shutil.rmtree, self.home)  # The emulator is large.
            (self.folder / "passwd").write_text(f"{USER}:x:1000:1000::{self.home}:/bin/sh\n")
            (self.folder / "filter").write_bytes(vsock_filter())
            self.make_network()
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def make_network(self):
        unshare = ["unshare", "--map-root-user", "--net"]
        trial = [*unshare, program("bwrap"), "--unshare-all", "--bind", "/", "/", "--proc", "/proc", "true"]
        if subprocess.run(trial, capture_output=True).returncode != 0:
            pytest.skip("this user cannot make namespaces")
        command = [*unshare, "sh", "-c", f"{program('ip')} link set lo up && echo up && exec cat"]
        holder = self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline() == b"up\n"
        self.network = Path(f"/proc/{holder.pid}/net")
        self.enter = [program("nsenter"), f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]

    def confined(self, command, shell="/bin/sh", **variables):
        flags = ["--unshare-user", "--uid", "1000", "--gid", "1000", "--unshare-pid", "--die-with-parent"]
        flags += ["--bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--seccomp", "3", "--chdir", "/"]
        flags += ["--ro-bind", self.folder / "passwd", "/etc/passwd", "--ro-bind", shell, Path("/bin/sh").resolve()]
        flags += ["--clearenv", *(word for pair in variables.items() for word in ("--setenv", *pair))]
        with_filter = ["sh", "-c", f'exec "$@" 3<{quote(self.folder / "filter")}', "sh"]
        return [*with_filter, *self.enter, program("bwrap"), *flags, *command]

    def listens_on(self, port):
        sockets = [line.split() for table in self.network.glob("tcp*") for line in table.read_text().splitlines()]
        return any(fields[1].endswith(f":{port:04X}") and fields[3] == "0A" for fields in sockets)

    def serve(self, port, command, **settings):
        probe = [sys.executable, "-c", "import socket; socket.socket(socket.AF_VSOCK)"]
        refusal = subprocess.run(self.confined(probe), capture_output=True, text=True).stderr
        assert f"[Errno {errno.EACCES}]" in refusal
        log = self.folder / f"{port}.log"
        with log.open("w") as file:
            server = subprocess.Popen(
                self.confined(command, **settings), stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        self.callback(wait_until, lambda: not self.listens_on(port))
        self.enter_context(server)
        self.callback(server.kill)
        wait_until(lambda: server.poll() is not None or self.listens_on(port))
        assert server.poll() is None, log.read_text()

    def add_client(self, name, *command):
        return write_script(self.folder / "bin" / name, f'exec {shlex.join(map(str, [*self.enter, *command]))} "$@"')

    def run(self, script):
        return subprocess.run([*self.login, script], stdin=subprocess.DEVNULL, capture_output=True, text=True)


class Android(Device):
    """adbd, which asks for no key, with mksh and toybox."""

    address = "adb://127.0.0.1:5555"

    def start(self):
        android_tools(self.tools)
        libraries = ADB / "lib/x86_64-linux-gnu/android"
        self.serve(5555, [program("adbd")], shell=program("mksh"), PATH=self.tools, LD_LIBRARY_PATH=libraries)
        adb = ADB / "bin/adb"
        host = {"HOME": self.folder, "TMPDIR": self.folder, "LD_LIBRARY_PATH": libraries}
        self.serve(5037, [adb, "server", "nodaemon"], ADB_EMU="0", ADB_MDNS="0", **host)
        # A client that is given its server's address never starts one itself.
        variables = [f"{name}={value}" for name, value in host.items()]
        client = self.add_client("adb", "env", "-i", *variables, "ADB_SERVER_SOCKET=tcp:127.0.0.1:5037", adb)
        serial = self.address.removeprefix("adb://")
        for words in (["connect", serial], ["-s", serial, "wait-for-device"]):
            subprocess.run([client, *words], check=True, capture_output=True, timeout=60)
        self.login = [client, "-s", serial, "shell", "-T"]


class Dropbear(Device):
    """With this machine's tools. Its client takes any name for it, but needs its user and port."""

    port = 2222
    address = f"ssh://{USER}@board:{port}"

    def start(self, *flags):
        folder = self.folder
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "user"], check=True)
        (self.home / ".ssh").mkdir(0o700)
        shutil.copy(folder / "user.pub", self.home / ".ssh/authorized_keys")
        make_key = [program("dropbearkey"), "-t", "ed25519", "-f", folder / "host"]
        said = subprocess.run(make_key, check=True, capture_output=True, text=True).stdout
        (folder / "known_hosts").write_text("board " + said[said.index("ssh-ed25519 ") :].splitlines()[0] + "\n")
        (folder / "ssh_config").write_text(
            f"HostName 127.0.0.1\nHostKeyAlias board\nUserKnownHostsFile {folder}/known_hosts\nBatchMode yes\n"
            f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
        )
        flags += "-FEsjk", "-r", folder / "host", "-P", folder / "pid", "-p", f"127.0.0.1:{self.port}"
        self.serve(self.port, [program("dropbear"), *flags])
        self.client = self.add_client("ssh", program("ssh"), "-F", folder / "ssh_config")
        self.login = [self.client, "-p", str(self.port), f"{USER}@board"]


class Yocto(Dropbear):
    def start(self):
        yocto_tools(self.tools)
        super().start("-c", f'PATH={quote(self.tools)}; exec sh -c "$SSH_ORIGINAL_COMMAND"')

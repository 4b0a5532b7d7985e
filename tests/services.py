"""Real servers on loopback, and private namespaces. A missing program skips a test, except in CI."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import free_port, wait_until


def need(program, *folders):
    found = shutil.which(program, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


@contextmanager
def namespace():
    """Yields a command prefix that runs with only loopback for a network, and with mounts of its own."""
    script = f"{need('ip')} link set lo up && echo ready && exec sleep infinity"
    with subprocess.Popen([need("unshare"), "-rnm", "sh", "-c", script], stdout=subprocess.PIPE) as holder:
        try:
            if not holder.stdout.readline():
                pytest.skip("this machine allows no private namespaces")
            # Entering a mount namespace resets the working directory, so each command sets it again.
            enter = f'exec nsenter -t {holder.pid} -U -n -m --preserve-credentials env -C "$PWD" "$@"'
            yield ["sh", "-c", enter, "sh"]
        finally:
            holder.kill()


class Postgres:
    PASSWORD = "s3cret-word"

    def __init__(self):
        self._programs = Path(need("createdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder, self.port, self._databases = Path(tempfile.mkdtemp()), free_port(), 0
        (self.folder / "password").write_text(self.PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-U", "nas", "--pwfile", "password", "-A", "scram-sha-256", "--no-sync", "data")

    def _run(self, program, *arguments, **options):
        command = [self._programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL, **options)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def new_database(self):
        self._databases += 1
        where = ("-h", "127.0.0.1", "-p", str(self.port), "-U", "nas")
        self._run("createdb", *where, f"db{self._databases}", env={"PGPASSWORD": self.PASSWORD})
        return f"postgresql://nas:{self.PASSWORD}@127.0.0.1:{self.port}/db{self._databases}"


@contextmanager
def sshd(folder):
    """Yields the server's process, a target address, and the ssh command that trusts it."""
    port = free_port()
    for key in ("host", "user"):
        subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "StrictModes no\nPidFile none\nPasswordAuthentication no\n"
        'ForceCommand echo Welcome to the board; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen([need("sshd"), "-D", "-E", folder / "log", "-f", folder / "config"]) as server:
        try:
            wait_until(lambda: (folder / "log").exists() and "listening" in (folder / "log").read_text(), 20)
            ssh = f"ssh -F none -i {folder}/user -o UserKnownHostsFile={folder}/known"
            yield server, f"ssh://127.0.0.1:{port}{_bare_python(folder)}", ssh
        finally:
            server.terminate()


def _bare_python(folder):
    """A Python that has ONNX Runtime and NumPy, and nothing of ours."""
    import numpy

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    [packages] = (folder / "bare").glob("lib/*/site-packages")
    for path in Path(numpy.__file__).parent.parent.iterdir():
        if path.name.startswith(("numpy", "onnxruntime")):
            (packages / path.name).symlink_to(path)
    return folder / "bare/bin/python"

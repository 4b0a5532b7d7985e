"""An existing cluster of two nodes with pretend GPUs, in a network that has only loopback."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from faults import FaultySearch
from helpers import ROOT, busy_workers, finish, trials, wait_until

# Without these, a cluster reports its usage and asks cloud metadata addresses who it is.
PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "0" * 64,
}


@pytest.fixture
def start_node(isolated):
    """A node sees neither the driver's /tmp, with its data and database, nor our source."""
    nodes = []
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="r") as scratch:
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
        hidden = [ROOT / "nas", ROOT / "search_spaces", *([] if ROOT.is_relative_to("/tmp") else ["/tmp"])]
        hide = "".join(f"mount -t tmpfs none '{folder}' && " for folder in hidden)

        def start(*options):
            ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--node-ip-address=127.0.0.1"]
            command = [*isolated, "unshare", "-m", "sh", "-c", f'{hide}exec "$@"', "sh", *ray, *options]
            command += ["--object-store-memory=200000000", "--min-worker-port=0", "--max-worker-port=0"]
            if "--head" in options:
                command += [f"--temp-dir={scratch}", "--include-dashboard=false"]
            environment = os.environ | PRIVATE | {"HOME": scratch, "PYTHONUNBUFFERED": "1"}
            nodes.append(psutil.Popen(command, cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True))
            assert any("block forever" in line for line in nodes[-1].stdout)
            return nodes[-1]

        yield start
        for node in nodes:
            remove(node)


def remove(node):
    for process in [*node.children(recursive=True), node] if node.poll() is None else ():
        try:
            process.kill()
        except psutil.NoSuchProcess:
            continue
    node.wait()


def test_every_gpu_is_packed_and_a_lost_node_loses_no_trial(start_node, isolated, images, tmp_path):
    head = start_node("--head", "--port=6399", "--num-cpus=2", "--num-gpus=1")
    second = start_node("--address=127.0.0.1:6399", "--num-cpus=1", "--num-gpus=1")
    search = FaultySearch(tmp_path, images, total=6, proxy="epochs: 30\nbatch_size: 16")
    search.arguments += ["--ray-address", "127.0.0.1:6399", "--device", "cuda"]
    process = search.start(prefix=isolated, **PRIVATE)
    wait_until(lambda: (len(busy_workers(head)), len(busy_workers(second))) == (2, 1) or process.poll() is not None)
    remove(second)
    assert "its node left the cluster" in finish(process)[1]
    search.check_finished()
    assert {candidate.status for candidate in trials(search.db)} == {"complete"}

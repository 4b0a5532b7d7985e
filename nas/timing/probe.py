"""Times ONNX models on the machine it runs on.

This file is sent to the target as source, so it may use only Python 3.8, ONNX Runtime and NumPy.
A request is a line of JSON on stdin, followed by `bytes` bytes. A reply is MARK and a line of JSON on stdout.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MARK = "comnet-nas-probe "
WARM_UP_RUNS, WARM_UP_SECONDS = 3, 0.03


def time_calls(call: Callable[[], object], seconds: float, runs: int) -> list[float]:
    """Milliseconds per call, after a warm-up, for at least `seconds` and `runs`."""
    for least_runs, least_seconds in ((WARM_UP_RUNS, WARM_UP_SECONDS), (runs, seconds)):
        times: list[float] = []
        end = time.perf_counter() + least_seconds
        while len(times) < least_runs or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1000)
    return times


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # A container's quota.
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, max(1, int(quota) // int(period)))
    return cores


def describe_cpu() -> str:
    """Names the processor closely enough that two machines with one description run at one speed."""
    if platform.system() == "Darwin":
        name = subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        return f"{name}, {os.cpu_count()} cores"
    found: dict[str, set[str]] = {}
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        found.setdefault(key.strip(), set()).add(" ".join(value.split()))
    facts = {key: "+".join(sorted(values)) for key, values in found.items()}
    name = facts.get("Model") or facts.get("model name") or "CPU"
    kind = "-".join(facts[key] for key in ("cpu family", "model", "CPU implementer", "CPU part") if key in facts)
    return f"{name} ({platform.machine()} {kind}), {os.cpu_count()} cores"


def open_lock(folder: Path) -> int:
    """A descriptor to `flock`. It is of a folder, because any user can lock one, whoever made it."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o755)
    return os.open(folder, os.O_RDONLY)


def _time_model(model: bytes, request: dict[str, Any]) -> list[float]:
    import numpy
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    options.log_severity_level = 3
    # Other machines may be timing on this one too.
    lock = open_lock(Path("/tmp/comnet-nas-probe"))
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        session = onnxruntime.InferenceSession(model, options, providers=[request["provider"]])
        if request["provider"] not in session.get_providers():
            raise RuntimeError(f"ONNX Runtime could not start {request['provider']}")
        image = numpy.random.default_rng(0).standard_normal(request["shape"], dtype=numpy.float32)
        feed = {session.get_inputs()[0].name: image}
        return time_calls(lambda: session.run(None, feed), request["seconds"], request["runs"])
    finally:
        os.close(lock)


def serve() -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    models: dict[int, bytes] = {}
    for line in iter(sys.stdin.buffer.readline, b""):
        request = json.loads(line)
        reply: dict[str, Any] = {}
        if request["do"] == "describe":
            reply = {"hardware": describe_cpu(), "cores": usable_cores(), "version": onnxruntime.__version__}
            reply["providers"] = onnxruntime.get_available_providers()
        elif request["do"] == "load":
            models[request["slot"]] = sys.stdin.buffer.read(request["bytes"])
        else:
            try:
                reply = {"times": _time_model(models[request["slot"]], request)}
            except Exception as error:
                reply = {"error": str(error)}
        print(MARK + json.dumps(reply), flush=True)


if __name__ == "__main__":
    serve()

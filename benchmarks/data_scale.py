"""Time and peak memory of `nas data` as the number of images grows.

python benchmarks/data_scale.py
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_markdown
from PIL import Image


def measure(folder: Path) -> tuple[str, str]:
    start, environment = time.perf_counter(), os.environ | {"NAS_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "nas", "data", folder / "images"]
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("nas data failed")
    return f"{time.perf_counter() - start:.0f}", f"{usage.ru_maxrss / 1024:.0f}"


def main() -> None:
    random, rows, written = np.random.default_rng(0), [], 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (60_000, 600_000):
            for number in range(written, count):
                (class_folder := folder / "images" / str(number % 100)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(class_folder / f"{number}.jpg")
            written = count
            shutil.rmtree(folder / "cache", ignore_errors=True)
            rows.append((f"{count:,}", f"{count * 3072 / 1e6:.0f}", *measure(folder), *measure(folder)))
    print_markdown(("images", "pixels, MB", "first run, s", "peak MB", "cached, s", "peak MB"), rows)


if __name__ == "__main__":
    main()

"""Measures networks on a target: in several passes, on a quiet machine, and longer near a limit."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Self

from torch import nn

from nas import machine
from nas.budget import Budgets
from nas.errors import Failure, InputError
from nas.timing.connection import ConnectionLost, check_address
from nas.timing.latency import TAIL_RUNS, Latency
from nas.timing.probe import describe_cpu
from nas.timing.runtimes import CannotRun, OnnxRuntime, Torch
from nas.timing.target import MAX_INPUT_SIZE, Target
from search_spaces import Shape
from search_spaces.documents import unknown

log = logging.getLogger(__name__)

LEAST_PASSES, MOST_PASSES = 3, 7
PASS_SECONDS, PASS_RUNS = 0.08, 5
# One image rarely keeps more threads busy.
MOST_DEFAULT_THREADS = 4
RECONNECT_WAITS = (1, 3, 6)
_RUNTIMES: dict[str, type[OnnxRuntime] | type[Torch]] = {"onnxruntime": OnnxRuntime, "torch": Torch}


class Timer:
    """An open line to a target. Use it as a context manager."""

    def __init__(
        self, shape: Shape, address: str | None = None, runtime: str | None = None, threads: int | None = None
    ) -> None:
        address = check_address(address or "cpu")
        runtime = (runtime or ("torch" if address == "cuda" else "onnxruntime")).lower()
        if runtime not in _RUNTIMES:
            raise InputError(unknown("runtime", runtime, _RUNTIMES))
        if not 1 <= shape.size <= MAX_INPUT_SIZE:
            raise InputError(f"the input size must be from 1 to {MAX_INPUT_SIZE}")
        self._runtime = _RUNTIMES[runtime](address)
        try:
            found = self._runtime.describe()
            if threads is not None and not 1 <= threads <= found.cores:
                raise InputError(f"--threads must be from 1 to {found.cores}, the cores that {address} may use")
        except BaseException:
            self._runtime.close()
            raise
        self.version = found.version
        threads = threads or min(found.cores, MOST_DEFAULT_THREADS)
        settings = {"address": address, "hardware": found.hardware, "runtime": runtime, "threads": threads}
        self.target = Target.model_validate({**settings, **shape._asdict()})

    @classmethod
    def reopen(
        cls, target: Target, address: str | None = None, runtime: str | None = None, threads: int | None = None
    ) -> Self:
        """A timer for a stored target. Only a new `address` may lead to other hardware."""
        if address is not None:
            timer = cls(target.shape, address, runtime, threads)
            if timer.target.hardware == target.hardware:
                timer.__exit__()
                timer = cls(target.shape, address, runtime or target.runtime, threads or target.threads)
            return timer
        timer = cls(target.shape, target.address, runtime or target.runtime, threads)
        if timer.target.hardware != target.hardware:
            timer.__exit__()
            raise InputError(
                f"this was timed on {target.hardware}, but {target.address} is now {timer.target.hardware}. "
                "Timings from different hardware are never mixed; say where to time it with --target"
            )
        timer.target = timer.target.model_copy(update={"threads": threads or target.threads})
        return timer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runtime.close()

    def prepare(self, network: nn.Module) -> Any:
        """The network in the form that `measure` takes."""
        with machine.working():
            return self._runtime.prepare(network, self.target)

    def measure_one(self, model: Any, budgets: Budgets, shape: Shape | None = None) -> Latency:
        """A careful measurement of one prepared model, optionally at another input size."""
        target = self.target.with_shape(shape) if shape else self.target
        [result] = self._measure_with_retries([model], budgets, target, MOST_PASSES)
        if isinstance(result, CannotRun):
            raise Failure(f"the model does not run on {target.address}: {result}")
        return result

    def measure(self, models: Sequence[Any], budgets: Budgets) -> list[Latency | CannotRun]:
        """Measures prepared models together, taking turns, so that drift touches all alike."""
        return self._measure_with_retries(models, budgets, self.target, LEAST_PASSES) if models else []

    def _measure_with_retries(
        self, models: Sequence[Any], budgets: Budgets, target: Target, least_passes: int
    ) -> list[Latency | CannotRun]:
        waits = iter(RECONNECT_WAITS)
        while True:
            try:
                if self._runtime.describe().hardware != target.hardware:
                    raise Failure(f"{target.address} now leads to other hardware than {target.hardware}")
                return self._measure(models, budgets, target, least_passes)
            except ConnectionLost as error:
                if (wait := next(waits, None)) is None:
                    raise
                log.warning("%s. Trying again in %d s.", str(error).rstrip("."), wait)
                time.sleep(wait)
                self._runtime.close()
                self._runtime = _RUNTIMES[target.runtime](target.address)

    def _measure(
        self, models: Sequence[Any], budgets: Budgets, target: Target, least_passes: int
    ) -> list[Latency | CannotRun]:
        for slot, model in enumerate(models):
            self._runtime.load(slot, model)
        runs = TAIL_RUNS // LEAST_PASSES if budgets.on("p99") else PASS_RUNS
        passes: dict[int, list[list[float]]] = {slot: [] for slot in range(len(models))}
        results: dict[int, Latency | CannotRun] = {}
        # An ssh address may lead back here, so go by the hardware.
        with machine.quiet() if describe_cpu() in target.hardware else nullcontext():
            while len(results) < len(models):
                for slot in sorted(passes.keys() - results.keys()):
                    try:
                        passes[slot].append(self._runtime.time(slot, target, PASS_SECONDS, runs))
                    except CannotRun as error:
                        results[slot] = error
                        continue
                    latency = Latency.from_passes(passes[slot])
                    settled = latency.is_steady and not budgets.unclear(latency)
                    if latency.passes >= (least_passes if settled else MOST_PASSES):
                        results[slot] = latency
        return [results[slot] for slot in passes]

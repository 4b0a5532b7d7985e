"""From a trained network to the file that would ship: its precision, validation score and latency."""

import logging
from dataclasses import dataclass, field, replace

from torch import nn

from nas.cost.budget import Budgets
from nas.cost.latency import LEAST_MARGIN
from nas.cost.target import WORTHWHILE_SPEEDUP
from nas.data import Dataset
from nas.entries.evidence import fit_temperature
from nas.entries.manifest import Provenance, Variant
from nas.ship.files import Bench, TimedFile, float_file
from nas.ship.lowering import Inputs, Lowered, Lowering, Validation
from nas.ship.precisions import lower_precision
from nas.timing.timer import Timer
from search_spaces import Architecture, Counts

log = logging.getLogger(__name__)

# The most of the validation score that a lower precision may cost. Exactly one point passes.
MOST_LOSS = 0.01 + 1e-9
# The most where only that precision meets the budget, and the caller weighs the file's own score against other models'.
MOST_LOSS_IF_COMPARED = 0.03


@dataclass(frozen=True)
class Shipment:
    """`training` holds the file's precision, validation score and temperature.

    If a lower precision was tried, `variants` holds fp32 and that one, and `fallback` says why it does not ship.
    """

    arch: Architecture
    network: nn.Module
    training: Provenance
    counts: Counts
    budgets: Budgets
    file: TimedFile
    variants: list[Variant] = field(default_factory=list)
    fallback: str | None = None

    @property
    def latency_ms(self) -> float:
        """At the size at which the budget holds."""
        return self.file.judged.latency.median_ms

    @property
    def loss(self) -> float:
        """Of validation score in the lower precision, if one was tried, whether it ships or not."""
        return self.variants[0].validation_score - self.variants[1].validation_score if self.variants else 0

    @property
    def breach(self) -> str | None:
        if self.file.breach and self.fallback:
            return f"in fp32, {self.file.breach}, and {self.fallback}"
        return self.file.breach


def prepare_shipment(
    arch: Architecture,
    network: nn.Module,
    training: Provenance,
    data: Dataset | None,
    timer: Timer,
    budgets: Budgets,
    precision: str = "fp32",
    budget_size: int | None = None,
    is_compared: bool = False,
) -> Shipment:
    """Exports, checks, scores and times a network that is on the CPU. It never touches the test split.

    The timer's own size and precision play no part. The budgets hold at `budget_size`, if not at the trained size.
    Only fp32 can do without `data`; the scores in `training` then stand.
    """
    lower, budget_size = lower_precision(timer.target, precision), budget_size or training.size
    # A proxy's own size says nothing about deployment, so its entry shows the latency on the target.
    size = training.size if training.kind == "full" else budget_size
    bench = Bench(arch, network, timer, budgets, size, budget_size)
    exact = bench.time(float_file(network, training.shape._replace(size=size)), "fp32")
    plain = Shipment(arch, network, training, bench.counts, budgets, exact)
    if data is None:
        assert lower is None and training.precision == "fp32"
        return plain
    inputs = Inputs(data, training)
    validation = inputs.validate(exact.onnx)
    plain = replace(plain, training=_scored(training, "fp32", validation))
    if not lower:
        return plain
    most_loss = MOST_LOSS_IF_COMPARED if is_compared and plain.breach else MOST_LOSS
    lowering = Lowering(exact.onnx, lower, inputs, validation)
    return _at_lower_precision(plain, lowering, bench, precision == "auto", most_loss)


def _scored(training: Provenance, precision: str, validation: Validation) -> Provenance:
    """Test scores that `training` may hold are of another file."""
    temperature = fit_temperature(validation.logits, validation.labels)
    changes = {"precision": precision, "validation_score": validation.score, "temperature": temperature, "test": None}
    return training.model_copy(update=changes)


def _at_lower_precision(
    plain: Shipment, lowering: Lowering, bench: Bench, only_if_faster: bool, most_loss: float
) -> Shipment:
    float_score, precision, lowered = plain.training.validation_score, lowering.precision, lowering.plain()
    file = bench.time(lowered.onnx, precision)
    # Mending would only make it slower.
    if _pays(file, plain) or not only_if_faster:
        lowered, file = _mended(lowered, file, lowering, bench, float_score - MOST_LOSS)
    validation = lowered.validation
    variants = [_variant(plain.file, float_score), _variant(file, validation.score, lowered.float_layers)]

    if only_if_faster and not _pays(file, plain):
        fallback = f"{precision} is not much faster on this target"
    elif (loss := float_score - validation.score) > most_loss:
        fallback = f"{precision} loses {100 * loss:.1f} points on the validation split"
        fallback += ", even with its sensitive layers in floating point" if lowered.float_layers else ""
    elif file.breach and not plain.breach:
        fallback = f"in {precision}, {file.breach}"
    else:
        return replace(plain, training=_scored(plain.training, precision, validation), file=file, variants=variants)
    return replace(plain, variants=variants, fallback=fallback)


def _mended(
    lowered: Lowered, file: TimedFile, lowering: Lowering, bench: Bench, least_score: float
) -> tuple[Lowered, TimedFile]:
    if (truest := lowering.truest(lowered)) is not lowered:
        lowered, file = truest, bench.time(truest.onnx, file.precision)
    slower_files = lowering.partly_float(truest)
    while lowered.validation.score < least_score and (slower := next(slower_files, None)):
        if slower.validation.score > lowered.validation.score:
            slower_file = bench.time(slower.onnx, file.precision)
            if not _has_margin(slower_file, bench.budgets):
                break
            lowered, file = slower, slower_file
    return lowered, file


def _has_margin(file: TimedFile, budgets: Budgets) -> bool:
    """Layers in floating point must not use up what the search left for a machine's changes of speed."""
    slowest = (1 + LEAST_MARGIN) * file.judged.latency.median_ms
    return not file.breach and all(budget.allows(slowest) for budget in budgets.timed)


def _pays(lowered: TimedFile, plain: Shipment) -> bool:
    only_it_fits = plain.breach is not None and lowered.breach is None
    return only_it_fits or lowered.judged.latency.median_ms * WORTHWHILE_SPEEDUP < plain.latency_ms


def _variant(file: TimedFile, score: float, float_layers: int = 0) -> Variant:
    latency_ms = file.timing.latency.median_ms
    return Variant(precision=file.precision, latency_ms=latency_ms, validation_score=score, float_layers=float_layers)


def warn_of_loss(shipment: Shipment) -> None:
    if shipment.loss > MOST_LOSS and not shipment.fallback:
        text = "This model loses %.1f points in %s. In fp32 it breaks the budget, and none so far is better."
        log.warning(text, 100 * shipment.loss, shipment.training.precision)


def warn_of_fallback(shipment: Shipment, asked: str) -> None:
    if shipment.fallback and asked != "auto":
        log.warning("The entry is fp32, since %s.", shipment.fallback)

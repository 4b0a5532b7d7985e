"""Keeps the best model so far in the zoo."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from nas.engine.session import Session
from nas.entries import Entry
from nas.entries.folder import destination
from nas.pipeline.choice import Offer, choose
from nas.pipeline.options import FitOptions
from nas.pipeline.trained import Trained, best_weights, probed, trained_in_full
from nas.study import Candidate
from nas.study.metrics import METRICS, effective_images
from nas.support.errors import Failure
from nas.support.importing import long_lived_imports
from nas.timing.paced import kin

log = logging.getLogger(__name__)

# About what checking and writing one model takes, in fp32. A lower precision takes so many times as long.
SHIPPING_SECONDS, LOWERING_FACTOR = 5, 3
# A probe's large weights magnify rounding. One that loses no more than this in INT8 may still ship once fine-tuned.
MOST_LOSS_OF_A_PROBE = 0.08


def _default_name(source: str, study: str) -> str:
    words = re.sub(r"[^A-Za-z0-9.]+", "-", f"{Path(source).stem[:30]}-{study[:60]}").strip("-.")
    return words if words[:1].isalpha() else f"fit-{words}"


def _own_entry(folder: Path, study: str, fingerprint: str) -> Entry | None:
    with suppress(Failure, OSError):
        entry = Entry.read(folder)
        if (entry.manifest.training.fitted_for, entry.manifest.training.fingerprint) == (study, fingerprint):
            return entry
    return None


def check_name(options: FitOptions) -> None:
    """Before any work. Whether an entry of that name is this study's own is known only later."""
    if options.name is None:
        return
    is_fitted = False
    with suppress(Failure, OSError):
        is_fitted = bool(Entry.read(options.zoo / options.name).manifest.training.fitted_for)
    destination(options.zoo, options.name, replace=options.force or is_fitted)


class Shelf:
    """`entry` is the best so far. It is replaced only if this study's fit wrote it, or with `force`."""

    def __init__(self, session: Session, options: FitOptions) -> None:
        self._session, self._options, self._ledger = session, options, session.ledger
        study, data = session.ledger.study, session.data
        name = options.name or _default_name(data.source, study.name)
        own = _own_entry(options.zoo / name, study.name, data.fingerprint)
        self._folder = destination(options.zoo, name, replace=options.force or bool(own))
        self.entry = own if own and not own.faults() else None
        self.images = effective_images(study.settings.metric, data.labels[data.splits["validation"]])
        self.refusal: str | None = None
        # The entry's own comes first.
        self._offers = [self._offer_of(self.entry)] if self.entry else []
        self._tried: set[int] = set()
        self._refused: set[str] = set()
        # For networks that do not survive a lower precision, how many times slower they are in fp32.
        self._slowdowns: dict[str, float] = {}

    def may_ship(self, model: Candidate) -> bool:
        """As far as is known. It must have been timed."""
        budgets, slowdown = self._ledger.study.settings.budgets, self._slowdowns.get(kin(model.arch), 1)
        fits = all(slowdown * model.known_cost("latency") <= budget.limit for budget in budgets.timed)
        return fits and model.id not in self._refused

    def seconds_to_ship(self, model: Candidate) -> float:
        is_lowered = self._ledger.study.settings.precision_of(model) != "fp32"
        return SHIPPING_SECONDS * (LOWERING_FACTOR if is_lowered else 1)

    def update(self) -> None:
        """Checks, as it would ship, each model that could be chosen, and writes the entry if the choice changes."""
        self._consider(trained_in_full(self._ledger))
        for probe in probed(self._ledger):
            if not self.entry:
                self._consider([probe])

    def settle(self) -> None:
        """At the end, a probe that no full training has beaten gives way to a better one."""
        if self.entry and self.entry.manifest.training.kind != "full":
            self._consider(probed(self._ledger))

    def _consider(self, models: list[Trained]) -> None:
        for model in models:
            if self._has_no_time_for(model):
                return
            could_win = choose([*self._offers, model.offer(model.score)], self.images) == len(self._offers)
            if could_win and model.training.id not in self._tried and self.may_ship(model.candidate):
                self._tried.add(model.training.id)
                self._try(model)

    def _has_no_time_for(self, model: Trained) -> bool:
        """A more accurate model is worth ending late, and one that is only faster is not."""
        is_late = self._options.search.limits.seconds_left_with_grace < self.seconds_to_ship(model.candidate)
        return is_late and any(offer.score >= model.score for offer in self._offers)

    def _try(self, model: Trained) -> None:
        with long_lived_imports():
            from nas.pipeline.trying import try_shipping
            from nas.ship.publish import write_entry
            from nas.ship.results import record_in_study
            from nas.ship.shipment import MOST_LOSS, warn_of_loss
            from nas.ship.testing import tested

        data, study, (candidate, stored, _) = self._session.data, self._ledger.study, model
        shipment = try_shipping(self._session, model)
        training = shipment.training
        if shipment.breach:
            self.refusal = f"{candidate.arch.summary()} at {training.size} px cannot ship: {shipment.breach}"
            log.info("%s.", self.refusal)
            if not model.is_full and MOST_LOSS < shipment.loss <= MOST_LOSS_OF_A_PROBE:
                return
            self._refused.add(candidate.id)
            if shipment.fallback and candidate.is_pretrained:
                self._slowdowns[kin(candidate.arch)] = shipment.latency_ms / candidate.known_cost("latency")
            return
        if shipment.arch != candidate.arch:  # It ships only at a smaller size, so more training at its own is wasted.
            self._refused.add(candidate.id)
        offer = model.offer(training.validation_score)._replace(latency_ms=shipment.latency_ms)
        if choose([*self._offers, offer], self.images) != len(self._offers):
            return
        shipment = tested(shipment, data)
        self._ledger.record_choice(candidate.id)
        self.entry = write_entry(shipment, self._folder, self._options.force or bool(self.entry_on_disk()))
        # What it beat stays known, or a run of ever faster models could drift away from the best score.
        self._offers.insert(0, offer)
        if model.is_full and shipment.arch == candidate.arch:
            db, name = self._options.db, self.entry.name
            record_in_study(db, study, shipment, entry=name, seconds=stored.seconds, curve=stored.curve)
        log.info(
            "Best so far, in %s: %s at %d px in %s, %.1f%% validation %s, %.2f ms.",
            *(self._folder, candidate.arch.summary(), training.size, shipment.training.precision),
            *(100 * offer.score, METRICS[training.metric], offer.latency_ms),
        )
        warn_of_loss(shipment)

    def entry_on_disk(self) -> Entry | None:
        return _own_entry(self._folder, self._ledger.study.name, self._session.data.fingerprint)

    def _offer_of(self, entry: Entry) -> Offer:
        score, latency_ms = entry.manifest.training.validation_score, entry.manifest.timing.latency.median_ms
        its_own = (model for model in best_weights(self._ledger) if model.candidate.id == entry.manifest.id)
        return Offer(score, latency_ms, next((model.offer(score).loss for model in its_own), None))

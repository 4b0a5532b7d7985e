"""The models of a study that have weights worth shipping, and what more training should give them."""

import math
from typing import NamedTuple

from nas.pipeline.choice import Offer, contenders
from nas.storage.ledger import Ledger
from nas.study import Candidate, Status, Training
from nas.study.front import eligible
from nas.timing.paced import kin
from search_spaces.families.stock import Stock

# A model's error falls with about this power of its training time.
SCRATCH_POWER, PRETRAINED_POWER = 0.2, 0.07
# Fine-tuning leaves about this share of a probe's errors, and less of a transformer's that was trained on labels.
LEFT_BY_FINE_TUNING, LEFT_OF_A_TRANSFORMERS = 0.75, 0.6
# It keeps a ratio of errors finite.
_SOME_ERROR = 0.001


class Trained(NamedTuple):
    """A full training, or the probe of a pretrained network. `before` is the full training that it went on from."""

    candidate: Candidate
    training: Training
    before: Training | None = None

    @property
    def score(self) -> float:
        assert self.training.accuracy is not None
        return self.training.accuracy

    @property
    def loss(self) -> float | None:
        return self.training.details.get("calibrated_loss")

    @property
    def badness(self) -> float:
        """Of a probe, once it is fine-tuned. Errors and loss together rank models better than either alone."""
        expected = self.offer(self.outlook(0))
        return (1 - expected.score + _SOME_ERROR) * (1 if expected.loss is None else expected.loss)

    @property
    def is_full(self) -> bool:
        return self.training.as_confirmation().is_full

    @property
    def seconds(self) -> float:
        """Of one core or GPU, over all its trainings."""
        return _seconds(self.training)

    def offer(self, score: float) -> Offer:
        """If it had that score. Its loss is taken to move as its errors do."""
        loss = self.loss and self.loss * (1 - score + _SOME_ERROR) / (1 - self.score + _SOME_ERROR)
        return Offer(score, self.candidate.cost("latency") or math.inf, loss)

    def outlook(self, more_seconds: float) -> float:
        """Its expected score after so much more training. What it gained last time counts for half."""
        if not self.is_full:
            is_underrated = isinstance(arch := self.candidate.arch, Stock) and arch.patch and "dino" not in arch.name
            return 1 - (LEFT_OF_A_TRANSFORMERS if is_underrated else LEFT_BY_FINE_TUNING) * (1 - self.score)
        power, error = PRETRAINED_POWER if self.candidate.is_pretrained else SCRATCH_POWER, 1 - self.score
        if self.before and self.before.accuracy and error > 0 and self.before.accuracy < 1:
            longer = max(1.1, self.seconds / _seconds(self.before))
            observed = math.log((1 - self.before.accuracy) / error) / math.log(longer)
            power = (power + min(max(observed, 0), 2 * power)) / 2
        return 1 - error * (1 + more_seconds / self.seconds) ** -power


def _seconds(training: Training) -> float:
    details = training.details
    return max(1e-3, details.get("earlier_seconds", 0) + training.seconds * details.get("threads", 1))


def trained_in_full(ledger: Ledger) -> list[Trained]:
    """The best full training of each model that meets the budgets, the most accurate first."""
    return _best_of_each(_full_trainings(ledger, _fitting(ledger)))


def probed(ledger: Ledger) -> list[Trained]:
    """The pretrained front, the most accurate first."""
    return [Trained(model, ledger.store.training_of(model)) for model in reversed(ledger.pretrained_front)]


def best_weights(ledger: Ledger) -> list[Trained]:
    """Of each model that meets the budgets. A fine-tuning that was too short can be worse than its probe."""
    return _best_of_each([*_full_trainings(ledger, _fitting(ledger)), *probed(ledger)])


def best_of_each_network(probes: list[Trained], images: float) -> list[Candidate]:
    """The most promising network first. Among sizes that the validation split cannot tell apart, more pixels help."""
    networks: dict[str, list[Trained]] = {}
    for probe in sorted(probes, key=lambda probe: probe.badness):
        networks.setdefault(kin(probe.candidate.arch), []).append(probe)
    chosen = []
    for own in networks.values():
        close = sorted(contenders([probe.offer(probe.score) for probe in own], images))
        chosen.append(max((own[place].candidate for place in close), key=lambda model: model.input_size or 0))
    return chosen


def teachers(ledger: Ledger) -> list[Trained]:
    """The best weights of each pretrained model, whatever it costs."""
    store = ledger.store
    models = [c for c in ledger.candidates.values() if c.is_pretrained and c.status == Status.COMPLETE]
    probes = [Trained(model, store.training_of(model)) for model in models if store.has_weights(model.training)]
    return _best_of_each([*_full_trainings(ledger, models), *probes])


def _fitting(ledger: Ledger) -> list[Candidate]:
    return eligible(ledger.candidates.values(), ledger.study.settings.budgets)


def _full_trainings(ledger: Ledger, models: list[Candidate]) -> list[Trained]:
    by_id = {model.id: model for model in models}
    trainings = {one.id: one for one in ledger.store.second_trainings(ledger.study) if one.status == Status.COMPLETE}
    return [
        Trained(by_id[one.architecture], one, trainings.get(one.details.get("earlier_training", 0)))
        for one in trainings.values()
        if one.architecture in by_id and one.as_confirmation().is_full
    ]


def _best_of_each(found: list[Trained]) -> list[Trained]:
    best: dict[str, Trained] = {}
    for one in sorted(found, key=lambda one: (-one.score, -one.training.id)):
        best.setdefault(one.candidate.id, one)
    return list(best.values())

"""The steps of a fit, and how much of its time each gets."""

import logging
import math
import time
from collections.abc import Callable

from nas.cost.units import format_duration
from nas.engine.limits import CLOSING_SECONDS, Limits
from nas.engine.probe_plan import Aim
from nas.engine.probing import Probing
from nas.engine.session import Session
from nas.pipeline import coach
from nas.pipeline.choice import contenders, noise
from nas.pipeline.options import FitOptions
from nas.pipeline.shelf import SHIPPING_SECONDS, Shelf
from nas.pipeline.teaching import STRONG_PROBE_SHARE, strong_teacher, teacher_worth_tuning
from nas.pipeline.trained import Trained, best_of_each_network, best_weights
from nas.study import Candidate
from nas.study.front import eligible
from nas.timing.paced import kin

log = logging.getLogger(__name__)

# Shares of the time that is left when a step begins. Probing and searching go on in such slices while they gain.
PROBING_SLICE, TEACHER_SHARE, SEARCH_SLICE, AUDITION_SHARE = 0.06, 0.04, 0.09, 0.15
MOST_SLICES = 3
# For the first networks from scratch, where a pretrained one has been fine-tuned.
FIRST_AUDITION_SHARE = 0.1
# For a teacher or other networks, once the leader has nothing more to learn alone.
TEACHER_TUNING_SHARE = 0.3
# Which network it is matters most, so each gets one probe if so much of the time allows it.
NEW_NETWORKS_SHARE = 0.35
# Each step towards the first entry takes at most so many seconds.
FIRST_SECONDS = 25
# No step is begun with less time than this, and no search with less than that left in the run.
LEAST_SECONDS, LEAST_FOR_A_SEARCH = 4, 45
# A shorter fine-tuning says no more than the probe did.
LEAST_FOR_FINE_TUNING, LEAST_FOR_FINE_TUNING_ON_A_GPU = 30, 6
# With less time left, a CPU could not fine-tune and use a teacher that is over the budget.
LEAST_FOR_A_TEACHER = 400
MOST_AT_ONCE = 6
# From scratch, a network learns little in fewer epochs.
ENOUGH_EPOCHS = 40


class Steps:
    def __init__(self, session: Session, shelf: Shelf, options: FitOptions) -> None:
        self._session, self._ledger, self._shelf, self._limits = session, session.ledger, shelf, options.search.limits
        self._may_use_strong_teacher, self._has_sought_a_teacher = options.has_shipped_weights, False

    @property
    def seconds_left(self) -> float:
        """For training, with the last entry still to be written."""
        return self._limits.seconds_left - SHIPPING_SECONDS - CLOSING_SECONDS

    def first_probe(self) -> None:
        if self._session.probing:
            self._announce("Probing pretrained networks")
            self._session.probe(time.monotonic() + self._first(PROBING_SLICE), aim=Aim.BEST)

    def first_training(self) -> None:
        """Of the best of a very short search."""
        if self._session.proposers:
            self._announce("Searching networks to train from scratch")
            self._search(self._first(SEARCH_SLICE))
            self._train(self._from_scratch(), self._first(2 * AUDITION_SHARE))

    def try_pretrained(self) -> None:
        """Probes while that gains, and fine-tunes the best beside a teacher."""
        probing = self._session.probing
        if not probing or self.seconds_left < LEAST_SECONDS or self._is_behind(pretrained=True):
            return

        def probe(seconds: float) -> None:
            self._session.probe(time.monotonic() + seconds, aim=Aim.BEST)

        if not probing.is_done:
            self._announce("Probing more pretrained networks")
            self._session.probe(time.monotonic() + NEW_NETWORKS_SHARE * self.seconds_left, aim=Aim.NEW_NETWORKS)
            self._while_it_gains(probe, PROBING_SLICE, lambda: self._ledger.pretrained_front)
        models = self._auditions()
        if not self._has_sought_a_teacher and (teacher := self._teacher_to_fine_tune(probing)):
            models = [*(model for model in models if model.id != teacher.id), teacher]
        if 2 * AUDITION_SHARE * self.seconds_left >= self._least_for_fine_tuning:
            self._train(models, max(AUDITION_SHARE * self.seconds_left, self._least_for_fine_tuning))

    def try_from_scratch(self) -> None:
        """Searches while that gains, and trains the best. Against a pretrained model it must first earn that time."""
        if not self._may_search:
            return
        self._announce("Searching networks to train from scratch")
        if {one.candidate.is_pretrained for one in self._by_outlook() if one.is_full} == {True}:
            self._search(SEARCH_SLICE * self.seconds_left)
            self._train(self._from_scratch(), FIRST_AUDITION_SHARE * self.seconds_left)
        if self._may_search:
            self._while_it_gains(self._search, SEARCH_SLICE, lambda: self._ledger.front)
            self._train(self._from_scratch(), AUDITION_SHARE * self.seconds_left)

    def train_the_leaders(self) -> None:
        """The rest of the time goes to the models that should then be best."""
        while self._find_a_better_way():
            self._shelf.update()
        if self.seconds_left < LEAST_SECONDS or not (models := self._by_outlook()):
            return
        offers = [model.offer(self._outlook(model)) for model in models]
        close = [models[place] for place in contenders(offers, self._shelf.images)]
        # Other cuts and sizes of one network are too alike to be worth half of the time.
        unlike: dict[str, Candidate] = {}
        learning = [one.candidate for one in close if not self._is_spent(one)]
        for model in learning or [models[0].candidate]:
            unlike.setdefault(kin(model.arch) if model.is_pretrained else model.id, model)
        leaders = list(unlike.values())[: min(self._session.trainer.workers.slots, MOST_AT_ONCE)]
        seconds = self.seconds_left + SHIPPING_SECONDS - max(map(self._shelf.seconds_to_ship, leaders))
        self._train(coach.without_crowding(self._session, leaders, seconds, self._shelf.images), seconds)

    def _is_spent(self, model: Trained) -> bool:
        return coach.is_spent(self._session, model, self.seconds_left, self._shelf.images)

    def _find_a_better_way(self) -> bool:
        """For a spent leader, fine-tunes a teacher or else other networks. Returns whether there was any such work."""
        seconds, ranked = TEACHER_TUNING_SHARE * self.seconds_left, self._by_outlook()
        if seconds < self._least_for_fine_tuning or not ranked or not self._is_spent(ranked[0]):
            return False
        teacher = teacher_worth_tuning(self._session, ranked[0].candidate, seconds, self.seconds_left - seconds)
        models = [teacher] if teacher else self._auditions()
        self._train(models, seconds)
        return bool(models)

    @property
    def _least_for_fine_tuning(self) -> float:
        return LEAST_FOR_FINE_TUNING_ON_A_GPU if self._session.trainer.workers.on_gpu else LEAST_FOR_FINE_TUNING

    @property
    def _may_search(self) -> bool:
        has_time = self.seconds_left >= LEAST_FOR_A_SEARCH
        return bool(self._session.proposers) and has_time and not self._is_behind(pretrained=False)

    def _search(self, seconds: float) -> None:
        self._session.search(Limits(math.inf, seconds), finals=None)

    def _teacher_to_fine_tune(self, probing: Probing) -> Candidate | None:
        """Probes teachers. The strong one teaches as it is, and makes the others needless unless it trails."""
        self._has_sought_a_teacher = True
        leader = max((model.score for model in self._ledger.pretrained_front), default=0)
        to_beat = leader + self._noise(leader)
        if self._may_use_strong_teacher and (arch := strong_teacher(self._session, self.seconds_left)):
            self._announce("Probing a teacher")
            strong = probing.outsider(arch, 2 * STRONG_PROBE_SHARE * self.seconds_left)
            if strong and strong.score > leader:
                return None
        if not self._session.trainer.workers.on_gpu and self.seconds_left < LEAST_FOR_A_TEACHER:
            return None
        teacher = probing.teacher(TEACHER_SHARE * self.seconds_left)
        return teacher if teacher and teacher.score > to_beat and not teacher.confirmation else None

    def _while_it_gains(
        self, step: Callable[[float], None], share: float, front: Callable[[], list[Candidate]]
    ) -> None:
        for _ in range(MOST_SLICES):
            before = max((model.score for model in front()), default=0)
            step(share * self.seconds_left)
            if max((model.score for model in front()), default=0) <= before + self._noise(before) / 2:
                return

    def _auditions(self) -> list[Candidate]:
        """The next to fine-tune: of the probes that could still lead, the best of each network."""
        fitting = eligible(self._ledger.candidates.values(), self._ledger.study.settings.budgets)
        store = self._ledger.store
        probes = [Trained(m, store.training_of(m)) for m in fitting if m.is_pretrained and self._shelf.may_ship(m)]
        leader = max((probe.outlook(0) for probe in probes), default=0)
        near = [probe for probe in probes if probe.outlook(0) >= leader - 3 * self._noise(leader)]
        untried = [probe for probe in near if not probe.candidate.confirmation]
        return best_of_each_network(untried, self._shelf.images)[: self._at_once]

    def _from_scratch(self) -> list[Candidate]:
        """The front's best that the time left can train well, and then its other best. None has had its turn."""
        front = [model for model in reversed(self._ledger.front) if self._shelf.may_ship(model)]
        first = next((model for model in front if self._epochs_left(model) >= ENOUGH_EPOCHS), None)
        ordered = [first, *(model for model in front if model is not first)] if first else front[::-1]
        return [model for model in ordered[: self._at_once] if not (model.confirmation and model.confirmation.is_full)]

    def _epochs_left(self, model: Candidate) -> float:
        task, settings = self._session.trainer.task, self._ledger.study.settings
        pixels = (settings.size_of(model) / settings.proxy_size_of(model)) ** 2
        seconds_an_image = pixels * self._ledger.store.training_of(model).seconds / (task.steps * task.batch_size)
        return self.seconds_left / max(1e-9, seconds_an_image * len(self._session.data.splits["train"]))

    def _by_outlook(self) -> list[Trained]:
        models = [model for model in best_weights(self._ledger) if self._shelf.may_ship(model.candidate)]
        return sorted(models, key=self._outlook, reverse=True)

    def _outlook(self, model: Trained) -> float:
        return model.outlook(max(0, self.seconds_left))

    def _is_behind(self, pretrained: bool) -> bool:
        """Whether a kind has had its turn, and its best would trail even with all the time that is left."""
        models = self._by_outlook()
        own = next((one for one in models if one.is_full and one.candidate.is_pretrained == pretrained), None)
        return own is not None and self._outlook(own) < self._outlook(models[0]) - self._noise(models[0].score)

    def _train(self, models: list[Candidate], seconds: float) -> None:
        coach.train(self._session, models, max(LEAST_SECONDS, seconds), self._shelf.images)

    @property
    def _at_once(self) -> int:
        return min(max(2, self._session.trainer.workers.slots), MOST_AT_ONCE)

    def _first(self, share: float) -> float:
        return max(0, min(FIRST_SECONDS, share * self.seconds_left))

    def _noise(self, score: float) -> float:
        return noise(score, self._shelf.images)

    def _announce(self, step: str) -> None:
        log.info("%s, with %s left.", step, format_duration(self._limits.seconds_left))

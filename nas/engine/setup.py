"""Turns a search's options into an open study, with all that its steps need."""

import logging
import math
import platform
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nas.cost.budget import Budgets
from nas.data import Dataset, load_dataset
from nas.engine.advisor import check_sampler
from nas.engine.measurer import Measurer
from nas.engine.options import SearchOptions, listed
from nas.engine.probing import Probing
from nas.engine.progress import OnProgress
from nas.engine.proposers import Proposers
from nas.engine.reach import within_counts, within_times
from nas.engine.screen import Screen
from nas.engine.session import Session
from nas.engine.spaces import Spaces, load_spaces, with_sizes
from nas.engine.studies import data_facts, default_recipe, recipe_for_sizes, say_why_it_is_new, studies_with_trials
from nas.engine.trainer import Trainer
from nas.storage import Store
from nas.storage.ledger import Ledger, open_study
from nas.study import Settings, check_study_name
from nas.study.architectures import preset_or_file
from nas.support.versions import library_version
from nas.timing.exporters import Exporters
from nas.timing.paced import PacedTimer
from nas.timing.timer import Timer
from nas.training.recipe import load_proxy_recipe
from nas.training.task import Task
from nas.workers import Workers

log = logging.getLogger(__name__)

# Data that loads within so many seconds is checked before Ray starts, and other data while it does.
_QUICK_LOAD_SECONDS = 1
_LIBRARIES = ("comnet-nas", "torch", "timm", "onnxruntime", "optuna", "ray")


@contextmanager
def open_session(options: SearchOptions, on_progress: OnProgress) -> Iterator[Session]:
    budgets, sampler, named = Budgets.parse(options.budget), check_sampler(options.sampler), load_spaces(options.space)
    own_recipe = None if options.proxy in (None, "") else load_proxy_recipe(options.proxy)
    first = list(map(preset_or_file, listed(options.start_with)))
    name = None if options.study is None else check_study_name(options.study)
    earlier = studies_with_trials(options.db)
    continued = earlier.get(name or "")
    # Stored trainings may be all that --trials asks for. Ray then starts only if they are not.
    will_train = not (earlier and options.trials)

    with ExitStack() as stack:
        # The data loads, the exporters and the workers import torch, and Ray starts, all side by side.
        loading = _load_in_background(options.data)
        exporters = stack.enter_context(Exporters())
        workers = stack.enter_context(Workers(options.device, options.ray_address, options.workers))
        if will_train and not wait([loading], _QUICK_LOAD_SECONDS).done:
            workers.start()
        data = loading.result()
        data.check_trainable()
        metric = data.choose_metric(options.metric)
        spaces = with_sizes(named, data, options.input_size, continued.settings if continued else None)
        timer = Timer(data.shape(spaces.size), options.target, options.runtime, options.threads, options.precision)
        stack.enter_context(timer)
        in_reach = within_counts(spaces.scratch, budgets, timer.target.shape, may_be_none=bool(spaces.pretrained))
        if will_train:
            workers.start()

        if spaces.varies_size:
            target = timer.target.with_shape(data.shape(spaces.largest_from_scratch))
            first = [arch.with_size(arch.input_size or min(data.size, target.size)) for arch in first]
            recipe = recipe_for_sizes(own_recipe, data, budgets, target, workers.on_gpu, continued)
        else:
            recipe = own_recipe or default_recipe(data, workers.on_gpu, continued)
        task = Task.proxy(data, recipe, metric, options.seed)
        settings = _settings(spaces, budgets, data, task, timer)
        paced, screen = PacedTimer(timer, exporters, workers.local_gpus), Screen(budgets, timer.target.shape)
        if (name or settings.default_name()) not in earlier:
            say_why_it_is_new(settings, earlier)
            workers.wait_until_started()
            in_reach = within_times(in_reach, screen, paced, may_be_none=bool(spaces.pretrained))
        store = stack.enter_context(Store(options.db, create=True))
        ledger = stack.enter_context(Ledger.claim(store, open_study(store, settings, name), timer.version))
        ledger.begin_run(_record_of(options))
        log.info("Study %s, %d trials so far. Training on %s.", ledger.study.name, ledger.trials, workers)
        log.info("Timing on %s.", settings.target_text)

        paced.recall(ledger.candidates.values())
        proposers = Proposers(in_reach, screen, sampler, options.seed, ledger)
        proposers.queue(first, store.trained_elsewhere(ledger.study), options.limits.trials)
        yield Session(
            data=data,
            ledger=ledger,
            trainer=stack.enter_context(Trainer(ledger, task, workers)),
            timer=timer,
            screen=screen,
            measurer=Measurer(ledger, screen, paced, time_all=sampler == "random"),
            proposers=proposers,
            probing=Probing(ledger, paced, exporters, workers, data, spaces.pretrained) if spaces.pretrained else None,
            on_progress=on_progress,
        )
        if untried := [arch.summary() for arch in first if all(c.id != arch.id for c in ledger.candidates.values())]:
            log.warning("The run ended before it tried %s; raise --trials or --time.", ", ".join(untried))


def _settings(spaces: Spaces, budgets: Budgets, data: Dataset, task: Task, timer: Timer) -> Settings:
    first, *more = (space.document() for space in (*spaces.scratch, *spaces.pretrained))
    return Settings(
        space=first,
        more_spaces=more,
        budget=budgets.texts(),
        proxy=task.recipe.model_dump(exclude_defaults=True),
        data=data_facts(data, task),
        target=timer.target,
        metric=task.metric,
        seed=task.seed,
    )


def _load_in_background(source: str | Path) -> Future[Dataset]:
    """In a daemon thread, which an interruption does not wait for."""
    loading: Future[Dataset] = Future()

    def load() -> None:
        try:
            loading.set_result(load_dataset(source))
        except BaseException as error:
            loading.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    return loading


def _record_of(options: SearchOptions) -> dict[str, object]:
    """What a run is recorded with. The database's address is left out, since it may hold a password."""
    chosen = {name: getattr(options, name) for name in ("sampler", "finalists", "trials", "time", "device", "workers")}
    chosen["seconds_left"] = options.limits.seconds_left if math.isfinite(options.limits.seconds) else None
    return {
        **chosen,
        "versions": {"python": platform.python_version(), **{name: library_version(name) for name in _LIBRARIES}},
    }

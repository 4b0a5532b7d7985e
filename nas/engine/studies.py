"""Finds the study that a search continues, or says why it starts a new one."""

import logging
from pathlib import Path

from nas.cost.budget import Budgets
from nas.cost.target import Target
from nas.data import Dataset
from nas.engine.spaces import LAST_STAGE
from nas.storage import Store
from nas.storage.database import NoStudies
from nas.study import DataFacts, Settings, Study
from nas.study.sizes import proxy_scale, scaled
from nas.training.recipe import ProxyRecipe, load_proxy_recipe
from nas.training.task import Task
from search_spaces.space import INPUT_SIZE

log = logging.getLogger(__name__)


def studies_with_trials(db: str | Path | None) -> dict[str, Study]:
    """By name, the latest first. No database is made."""
    try:
        with Store(db) as store:
            return {study.name: study for study in store.studies() if store.has_trials(study)}
    except NoStudies:
        return {}


def default_recipe(data: Dataset, on_gpu: bool, named: Study | None) -> ProxyRecipe:
    """For networks of one size: the device's own, unless a named study began with the other device's."""
    ours, other = (load_proxy_recipe(on_gpu=gpu) for gpu in (on_gpu, not on_gpu))
    if named and ProxyRecipe.model_validate(named.settings.proxy) == other.for_data(data):
        return other
    return ours


def recipe_for_sizes(
    own: ProxyRecipe | None, data: Dataset, budgets: Budgets, target: Target, on_gpu: bool, named: Study | None
) -> ProxyRecipe:
    """For networks with sizes of their own, up to the target's, which all see their images shrunk by one `scale`."""
    if named and named.settings.varies_size and not own:
        return ProxyRecipe.model_validate(named.settings.proxy)
    recipe, written = own or load_proxy_recipe(on_gpu=on_gpu, for_sizes=True), own.model_fields_set if own else ()
    if "scale" in written:
        scale = recipe.scale
    elif "size" in written:
        scale = min(1, round(recipe.size / min(target.size, data.size), 3))
    else:
        scale = proxy_scale(budgets, target.threads, data.size, on_gpu)
    return recipe.model_copy(update={"scale": scale, "size": scaled(max(target.size, data.size), scale)})


def data_facts(data: Dataset, task: Task) -> DataFacts:
    return DataFacts(
        source=data.source,
        fingerprint=data.fingerprint,
        classes=data.classes,
        value_range=data.value_range,
        proxy_size=task.shape.size,
        validation_images=len(task.validation),
    )


def say_why_it_is_new(settings: Settings, earlier: dict[str, Study]) -> None:
    """Where the command looks like an earlier study's, but its scores or latencies would not be comparable."""

    def typed(one: Settings) -> tuple[object, ...]:
        spaces = [space | {INPUT_SIZE: None, LAST_STAGE: None} for space in one.spaces]
        return spaces, sorted(one.budget), one.data.source, one.target.address, one.metric, one.seed

    for study in earlier.values():
        if typed(study.settings) == typed(settings) and (differences := study.settings.differences(settings)):
            log.info(
                "Starting a new study, since results would not be comparable with those of %s. It differs in: %s.",
                study.name,
                "; ".join(differences),
            )
            return

"""The commands that the pages suggest. Each is whole: it works when pasted into any folder."""

import itertools
import json
import os
import shlex
from pathlib import Path
from typing import Any

from nas.analysis.next_step import NextStep
from nas.cost.target import AUTO
from nas.data.decoding import PAPER_SIZE
from nas.study import Candidate, Settings, Study
from nas.study.architectures import default_name
from nas.study.sizes import pretrained_sizes_for, scaled, sizes_for
from search_spaces import load_space
from search_spaces.space import SHIPPED, parse_space

from .decision import Decision
from .workspace import Workspace


def spare_name(zoo: Path, default: str) -> str | None:
    """A name for a new entry, if its default one is taken."""
    if not os.path.lexists(zoo / default):
        return None
    names = (f"{default}-{number}" for number in itertools.count(2))
    return next(name for name in names if not os.path.lexists(zoo / name))


def train(workspace: Workspace, study: Study, model: Candidate) -> str:
    name = spare_name(workspace.zoo, default_name(model.arch))
    return workspace.command("train", model.id, study=study.name, name=name, zoo=workspace.zoo)


def export_options(workspace: Workspace, decision: Decision, model: Candidate) -> dict[str, object]:
    default = default_name(model.arch) + ("" if decision.view.is_fully_trained(model) else "-proxy")
    return {
        "study": decision.study.name,
        "budget": ",".join(decision.tighter.texts()) or None,
        "name": spare_name(workspace.zoo, default),
        "zoo": workspace.zoo,
    }


def next_step(workspace: Workspace, decision: Decision, model: Candidate) -> tuple[str, str]:
    """What makes a deployable entry of a model that has none: in words, and as a command."""
    if decision.view.has_weights(model, full=True):
        command = workspace.command("export", model.id, **export_options(workspace, decision, model))
        return f"{model.id} is fully trained. This puts it in the zoo:", command
    return f"This trains {model.id} fully, tests it and puts it in the zoo:", train(workspace, decision.study, model)


def _as_file(document: dict[str, Any]) -> str:
    """Bash and zsh hand this to a command as a file."""
    return f"<(echo {shlex.quote(json.dumps(document))})"


def _default_sizes(settings: Settings, pretrained: bool) -> list[int]:
    """Those that `--input-size auto` gives a space on the study's data, or none if they cannot be told.

    A study does not hold the data's own size, but its proxy's follows from that.
    """
    scale, proxy_size = settings.proxy.get("scale", 1), settings.data.proxy_size
    largest = max(parse_space(settings.space).input_sizes)
    for own in range(1, PAPER_SIZE + 1):
        if min(own, scaled(max(own, largest), scale)) == proxy_size and max(sizes_for(own)) == largest:
            return pretrained_sizes_for(own) if pretrained else sizes_for(own)
    return []


def _space_name(document: dict[str, Any], settings: Settings) -> str | None:
    """Of the shipped space that the command's `--input-size` makes into this one."""
    for path in SHIPPED.glob("*.yaml"):
        space = load_space(path.stem)
        if settings.varies_size:
            space = space.with_input_sizes(_default_sizes(settings, space.is_pretrained))
        elif space.is_pretrained:
            space = space.with_input_sizes([settings.target.size])
        if space.document() == document:
            return path.stem
    return None


def for_evidence(workspace: Workspace, study: Study, step: NextStep) -> str:
    """What an analysis asks for."""
    if step.model:
        return workspace.command(step.command, step.model, study=study.name, **step.options)
    return f"{continue_search(workspace, study, step.options['sampler'])} --trials {step.options['trials']}"


def continue_search(workspace: Workspace, study: Study, sampler: str | None = None) -> str:
    """It repeats every setting, since a search with any other is another study."""
    settings, target = study.settings, study.settings.target
    options = {
        "study": study.name,
        "sampler": sampler,
        "budget": ",".join(settings.budget) or None,
        "data": settings.data.source,
        "input-size": AUTO if settings.varies_size else target.size,
        "precision": None if target.precision == "fp32" else target.precision,
        "metric": settings.metric,
        "seed": settings.seed,
        "target": target.address,
        "runtime": target.runtime,
        "threads": target.threads,
    }
    files = [f"--space {_space_name(space, settings) or _as_file(space)}" for space in settings.spaces]
    # A study whose networks from scratch have sizes of their own keeps its proxy recipe by itself.
    if not settings.varies_size or parse_space(settings.space).is_pretrained:
        files.append(f"--proxy {_as_file(settings.proxy)}")
    return " ".join([workspace.command("search", **options), *files])

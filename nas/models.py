"""What a MODEL argument stands for."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from nas.budget import Budgets
from nas.entries import Entry
from nas.entries.folder import locate_entry
from nas.errors import Failure, InputError, first_line
from nas.storage import Store
from nas.study import REFERENCE, Study
from nas.timing.target import Target, too_large
from search_spaces import Architecture, load_architecture, parse_architecture, presets
from search_spaces.families.stock import Stock

_ID = re.compile(r"[0-9a-fA-F]{1,12}")
# Any other OWNER/NAME may be a mistyped path, which must not cause a download.
_HUB_NAME = re.compile(r"(?:hf[-_]hub:|(?=timm/))(\w[\w-]*/\w[\w.-]*)")


@dataclass(frozen=True)
class Model:
    """`weights` is a timm folder with trained weights. A search result or an entry brings a target and budgets."""

    arch: Architecture
    name: str
    weights: Path | None = None
    study: Study | None = None
    entry: Entry | None = None
    target: Target | None = None
    budgets: Budgets = Budgets()  # noqa: RUF009 (it is frozen)


def default_name(arch: Architecture) -> str:
    preset = next((name for name, known in presets().items() if known == arch), None)
    return preset or (arch.name if isinstance(arch, Stock) else f"{arch.name_of_family}-{arch.id[:8]}")


def _preset(name: str) -> Architecture | None:
    return presets().get(name.lower().replace("_", "-"))


def named_architecture(name: str) -> Architecture:
    """A preset, or one of timm's networks without its weights."""
    if preset := _preset(name):
        return preset
    import timm

    if not timm.is_model(name.lower()) or "." in name:
        raise InputError(
            f"'{name}' is not a preset, a timm model, an architecture file, a candidate's id or a zoo entry. "
            f"The presets are {', '.join(presets())}"
        )
    return Stock(name=name.lower())


def preset_or_file(name: str | Path) -> Architecture:
    if preset := _preset(str(name)):
        return preset
    if not (path := Path(name).expanduser()).is_file():
        raise InputError(
            f"'{name}' is neither an architecture file nor a preset. The presets are {', '.join(presets())}"
        )
    arch = load_architecture(path)
    if reason := too_large(arch.counts()):
        raise InputError(f"{path}: {reason}")
    return arch


def sized(arch: Architecture, size: int) -> Architecture:
    """The architecture for one input size. Only some of timm's networks depend on it."""
    if not isinstance(arch, Stock):
        return arch
    import timm

    config = timm.models.get_pretrained_cfg(arch.name)
    return Stock(name=arch.name, img_size=size) if config and config.fixed_input_size else arch


def resolve_model(text: str, zoo: Path, db: str | None = None, study: str | None = None) -> Model:
    """Tries a preset, a file, a timm network, an entry, an id, a timm folder and a hub name, in that order.

    An entry that has a preset's or a timm network's name is given by its path.
    """
    path = Path(text.removeprefix("local-dir:")).expanduser()
    if path.is_file() and text.lower() not in presets():
        return Model(arch := preset_or_file(path.absolute()), default_name(arch))
    folder = locate_entry(str(path), zoo)
    if folder and not _is_known_name(text):
        return _from_entry(Entry.read(folder))
    if _ID.fullmatch(text):
        with Store(db) as store:
            found, candidate = store.find(text, study)
        budgets = Budgets() if candidate.origin == REFERENCE else found.settings.budgets
        arch = candidate.arch
        return Model(arch, default_name(arch), study=found, target=found.settings.target, budgets=budgets)
    if (path / "config.json").is_file():
        return _from_timm_folder(path.resolve(), path.resolve().name)
    if hub := _HUB_NAME.fullmatch(text):
        return _from_timm_folder(_download(hub[1]), hub[1].split("/")[1])
    if "/" in text or "." in text:
        raise InputError(
            f"there is no architecture file, zoo entry or timm folder at '{text}'. "
            "A model on the hub is written timm/NAME or hf-hub:OWNER/NAME"
        )
    return Model(arch := named_architecture(text), default_name(arch))


def _is_known_name(text: str) -> bool:
    try:
        return bool(named_architecture(text))
    except InputError:
        return False


def _from_entry(entry: Entry) -> Model:
    manifest = entry.manifest
    arch, budgets = parse_architecture(manifest.arch, entry.folder), Budgets.parse(manifest.budget)
    weights = entry.folder if manifest.training.kind == "full" else None
    return Model(arch, entry.name, weights, entry=entry, target=manifest.timing.target, budgets=budgets)


def _download(repository: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(repository, name) for name in ("config.json", "model.safetensors")]
    except Exception as error:  # The hub's client has no common base for its errors.
        raise Failure(f"cannot fetch {repository} from the Hugging Face Hub: {first_line(error)}") from error
    return Path(paths[0]).parent


def _from_timm_folder(folder: Path, name: str) -> Model:
    if not (folder / "model.safetensors").is_file():
        raise InputError(f"{folder} has no model.safetensors. Pickled weights are never opened, as they can run code")
    try:
        architecture = json.loads((folder / "config.json").read_bytes())["architecture"].split(".")[0]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{folder / 'config.json'} is not a timm configuration") from None
    return Model(named_architecture(architecture), name, weights=folder)

"""Grad-CAM: where in an image the evidence for a class lies (Selvaraju et al., 2017)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from timm.models import VisionTransformer

from nas.entries import Entry
from nas.entries.classifier import preprocess
from nas.support.errors import InputError
from nas.support.images import open_rgb
from nas.zoo.registration import load_timm_folder

# On small images the last stages see one pixel, so the deepest stage with a map this wide is used.
LEAST_MAP_SIZE = 3
_SHOWN_SIZES = (224, 1024)


class GradCam:
    def __init__(self, entry: Entry) -> None:
        entry.require("config.json", "model.safetensors")
        self._training = entry.manifest.training
        self._network: Any = load_timm_folder(entry.folder)
        self._maps: list[torch.Tensor] = []
        self._patches = self._network.patch_embed.grid_size if isinstance(self._network, VisionTransformer) else None
        for module in self._watched():
            module.register_forward_hook(lambda _module, _inputs, output: self._maps.append(output))

    def _watched(self) -> list[torch.nn.Module]:
        if self._patches:  # The last place from which the patches can still reach the class token.
            return [self._network.blocks[-1].norm1]
        return [self._network.get_submodule(stage["module"]) for stage in getattr(self._network, "feature_info", ())]

    def heat(self, path: str, label: int) -> np.ndarray:
        """The map, from 0 to 1."""
        self._maps.clear()
        logits = self._network(torch.from_numpy(preprocess(path, self._training))[None])
        chosen = self._maps[-1] if self._patches else self._deepest_map()
        [gradient] = torch.autograd.grad(logits[0, label], chosen)
        if self._patches:
            chosen, gradient = (_as_map(tokens, *self._patches) for tokens in (chosen, gradient))
        heat = (gradient.mean((2, 3), keepdim=True) * chosen).sum(1)[0].relu().detach()
        return (heat / heat.max().clamp(min=1e-12)).numpy()

    def _deepest_map(self) -> torch.Tensor:
        maps = [m for m in self._maps if isinstance(m, torch.Tensor) and m.ndim == 4 and m.shape[2] == m.shape[3]]
        if not maps:
            raise InputError("--gradcam needs a convolutional network or a plain vision transformer")
        return ([m for m in maps if m.shape[-1] >= LEAST_MAP_SIZE] or maps[:1])[-1]

    def write(self, path: str, label: int, folder: Path) -> Path:
        """Lays the map over the image, from blue to red, in a new file."""
        image = open_rgb(path, self._training.value_range)
        scale = np.clip(max(image.size), *_SHOWN_SIZES) / max(image.size)
        image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
        heat = np.asarray(Image.fromarray(self.heat(path, label)).resize(image.size, Image.Resampling.BILINEAR))
        colours = (1.5 - np.abs(4 * heat[..., None] - [3, 2, 1])).clip(0, 1)
        folder.mkdir(parents=True, exist_ok=True)
        file, number = folder / f"{Path(path).stem}.gradcam.png", 1
        while file.exists():
            file = folder / f"{Path(path).stem}-{(number := number + 1)}.gradcam.png"
        Image.blend(image, Image.fromarray((255 * colours).astype(np.uint8)), 0.45).save(file)
        return file


def _as_map(tokens: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """A transformer's patches, which follow its other tokens, in the layout of a convolution's output."""
    return tokens[:, -rows * columns :].mT.unflatten(2, (rows, columns))

"""The cheap augmentations, applied to a whole batch at once."""

import torch
from torch import Tensor


def shifted_and_flipped(images: Tensor, shift: int, flip: bool, random: torch.Generator | None = None) -> Tensor:
    """Moves and mirrors each of images × height × width × channels on its own. Edge pixels fill the gap."""
    if not (flip or shift):
        return images
    count, size = images.shape[:2]
    offsets = torch.randint(-shift, shift + 1, (2, count, 1), generator=random)
    rows, columns = (torch.arange(size) + offsets).clamp(0, size - 1)
    if flip:
        columns = torch.where(torch.rand(count, 1, generator=random) < 0.5, columns.flip(1), columns)
    pixels = (torch.arange(count)[:, None, None] * size + rows[:, :, None]) * size + columns[:, None, :]
    return images.flatten(0, 2).index_select(0, pixels.flatten().to(images.device)).view_as(images)

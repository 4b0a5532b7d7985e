"""Which input sizes a search tries, and how far its proxy shrinks them."""

from nas.cost.budget import Budgets

LADDER = (32, 48, 64, 80, 96, 128, 160, 192, 224)
# Smaller images are also tried enlarged, since a network then loses less of them to its strides.
TINY = 64
# A probe costs little, so pretrained networks get finer steps. They gain from images enlarged up to so many times.
_FINER_STEPS, _MOST_ENLARGEMENT = (112, 144, 176), 4
_WORTH_A_STEP = 1.16
# The proxy keeps at least so many pixels of the images' own detail.
LEAST_DETAIL = 32
# About what one thread of a desktop CPU gets through.
FLOPS_PER_MS = 50e6
# The most FLOPs that a proxy affords at each scale. Beyond the last, the scale is the smallest.
_CPU_SCALES, _SMALLEST_CPU_SCALE = ((15e6, 1), (150e6, 1 / 2), (400e6, 1 / 3)), 1 / 4
_GPU_SCALES, _SMALLEST_GPU_SCALE = ((150e6, 1),), 1 / 2


def sizes_for(own_size: int) -> list[int]:
    """Up to the images' own size, and up to twice that for tiny ones."""
    largest = 2 * own_size if own_size < TINY else own_size
    sizes = sorted({min(own_size, LADDER[0]), *(size for size in LADDER if size <= largest)})
    return [*sizes, largest] if largest > _WORTH_A_STEP * sizes[-1] else sizes


def pretrained_sizes_for(own_size: int) -> list[int]:
    """Their weights were made for large images, so they may go beyond the images' own size."""
    sizes = [size for size in (*LADDER, *_FINER_STEPS) if size <= _MOST_ENLARGEMENT * own_size]
    return sorted(sizes) or [LADDER[0]]


def proxy_scale(budgets: Budgets, threads: int, own_size: int, on_gpu: bool) -> float:
    """It goes by the budget as it is written, not by any timing, so the same command always finds its study."""
    limits = [budget.limit * threads * FLOPS_PER_MS for budget in budgets.timed]
    limits += [budget.limit for budget in budgets.counted if budget.metric == "flops"]
    flops = min(limits, default=float("inf"))
    scales, smallest = (_GPU_SCALES, _SMALLEST_GPU_SCALE) if on_gpu else (_CPU_SCALES, _SMALLEST_CPU_SCALE)
    scale = next((scale for most, scale in scales if flops <= most), smallest)
    return round(min(1, max(scale, LEAST_DETAIL / own_size)), 3)


def scaled(size: int, scale: float) -> int:
    return max(1, round(scale * size))

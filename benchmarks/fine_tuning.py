"""Variants of the `after-probe` recipe at equal epochs, over several networks and seeds. It needs a GPU to be quick.

python benchmarks/fine_tuning.py PHOTOS [--seeds 2] [--epochs 15]

It trains on at most 2,600 images, and scores on the validation split.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from common import Results, print_markdown

from nas.data import load_dataset
from nas.training.devices import choose_device
from nas.training.fleet import Fleet
from nas.training.recipe import load_full_recipe
from nas.training.task import Job, Task
from search_spaces.families.stock import Stock

MOST_IMAGES = 2600
NETWORKS = [
    Stock(weights="mobilenetv3_small_100.lamb_in1k", input_size=160),
    Stock(weights="mobilenetv3_large_100.ra_in1k", input_size=128),
    Stock(weights="mobilenetv4_conv_small.e2400_r224_in1k", input_size=96),
]
BASE = {"optimizer": "adamw", "learning_rate": 0.0002, "frozen": 0.4, "frozen_statistics": True, "mixup": 0}
BASE |= {"head_scale": 1}
FASTER, LIVE = {"learning_rate": 0.0006}, {"learning_rate": 0.001, "frozen_statistics": False}
VARIANTS = {
    "AdamW": {},
    "three times the rate": FASTER,
    "no layer frozen": {"frozen": 0},
    "five times the rate, new statistics": LIVE,
    "the same, no layer frozen": LIVE | {"frozen": 0},
    "Muon": {"optimizer": "muon"},
    "Muon, three times the rate, new statistics": LIVE | FASTER | {"optimizer": "muon"},
    "three times the rate, mixup": FASTER | {"mixup": 0.3},
}
results = Results("fine-tuning")


def compare(folder: Path, seeds: int, epochs: int) -> None:
    data, device, size = load_dataset(folder), choose_device(), max(arch.input_size for arch in NETWORKS)

    def fleet(task: Task) -> Fleet:
        return Fleet(replace(task, train=task.train[:: -(-len(task.train) // MOST_IMAGES)]), device)

    probes = fleet(Task.probe(data, "accuracy", size)).train(*(Job(*pair) for pair in enumerate(NETWORKS)))
    jobs = [Job(number, arch, probes[number].weights) for number, arch in enumerate(NETWORKS)]
    for seed in range(seeds):
        for name, changes in VARIANTS.items():
            with results.job(data=folder.name, variant=name, epochs=epochs, seed=seed) as record:
                if record:
                    recipe = load_full_recipe("after-probe", epochs).model_copy(update=BASE | changes)
                    outcomes = fleet(Task.full(data, recipe, "accuracy", seed, size)).train(*jobs)
                    record(accuracies=[round(outcome.accuracy or 0, 4) for outcome in outcomes])


def report() -> None:
    frame = results.frame().explode("accuracies").astype({"accuracies": float})
    table = frame.pivot_table("accuracies", "variant", ["data", "epochs"], sort=False).map("{:.1%}".format)
    print_markdown(["", *(f"{data}, {epochs} epochs" for data, epochs in table.columns)], table.itertuples())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()
    torch.set_num_threads(1)
    compare(args.photos, args.seeds, args.epochs)
    report()

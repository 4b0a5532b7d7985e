"""What a capable user writes in place of `nas fit`: fine-tune the best stock mobile network and size that fits.

It takes the data's splits and decoded pixels from this project, and nothing else.
"""

import io
import statistics
import time
from typing import NamedTuple

import numpy as np
import onnxruntime
import timm
import torch
from torch.nn import functional
from torchvision.transforms import v2

from nas.data import Dataset

NETWORKS = (
    "mobilenetv3_small_050.lamb_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
)
SIZES = (224, 192, 160, 128, 112, 96, 80, 64, 48, 32)
BATCH, RATE, WARMUP, PROBED = 64, 1e-3, 0.15, 1000
MEAN, STD = (255 * torch.tensor(values).view(3, 1, 1) for values in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))


class Model(NamedTuple):
    name: str
    size: int
    test_accuracy: float
    epochs: float
    onnx: bytes


def exported(network: torch.nn.Module) -> bytes:
    file, axes = io.BytesIO(), {"input": {2: "height", 3: "width"}}
    example = (torch.zeros(1, 3, 64, 64),)
    torch.onnx.export(network.eval(), example, file, dynamo=False, input_names=["input"], dynamic_axes=axes)
    return file.getvalue()


def largest_size_within(network: torch.nn.Module, deadline_ms: float, most: int) -> int | None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported(network), options)
    for size in (size for size in SIZES if size <= most):
        image, times = {"input": np.zeros((1, 3, size, size), np.float32)}, []
        for _ in range(30):
            start = time.perf_counter()
            session.run(None, image)
            times.append(1000 * (time.perf_counter() - start))
        if statistics.median(times[10:]) < deadline_ms:
            return size
    return None


def pixels(data: Dataset, rows: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(data.read(rows)).permute(0, 3, 1, 2)


def normalised(images: torch.Tensor) -> torch.Tensor:
    return ((images - MEAN) / STD).contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def outputs(network: torch.nn.Module, data: Dataset, rows: np.ndarray, size: int) -> torch.Tensor:
    network.eval()
    batches = (v2.functional.resize(pixels(data, some), [size, size]) for some in np.array_split(rows, len(rows) // 32))
    return torch.cat([network(normalised(batch)) for batch in batches])


def frozen_score(name: str, data: Dataset, size: int) -> float:
    """Of a ridge regression on its features, on the validation split."""
    network = timm.create_model(name, pretrained=True, num_classes=0).to(memory_format=torch.channels_last)
    train, validation = data.splits["train"][:PROBED], data.splits["validation"]
    with torch.autocast("cpu", torch.bfloat16):
        known, unknown = (outputs(network, data, rows, size).float() for rows in (train, validation))
    centre, spread = known.mean(0), known.std()
    known, unknown = (known - centre) / spread, (unknown - centre) / spread
    targets = functional.one_hot(torch.tensor(data.labels[train]).long()).float()
    weights = known.T @ torch.linalg.solve(known @ known.T + len(known) * torch.eye(len(known)), targets)
    return float(((unknown @ weights).argmax(1).numpy() == data.labels[validation]).mean())


def fine_tune(network: torch.nn.Module, data: Dataset, size: int, end: float) -> float:
    """One cycle, timed by the clock. Returns the epochs that it took."""
    augment = v2.Compose([v2.RandomResizedCrop(size, (0.5, 1)), v2.RandomHorizontalFlip()])
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05, fused=True)
    random, rows, start, steps = np.random.default_rng(0), data.splits["train"], time.monotonic(), 0
    network.train()
    while True:
        for batch in np.array_split(random.permutation(rows), len(rows) // BATCH):
            if (progress := (time.monotonic() - start) / (end - start)) >= 1:
                return steps / (len(rows) // BATCH)
            optimiser.param_groups[0]["lr"] = RATE * min(progress / WARMUP, (1 - progress) / (1 - WARMUP))
            images = normalised(torch.stack([augment(image) for image in pixels(data, batch)]))
            with torch.autocast("cpu", torch.bfloat16):
                labels = torch.tensor(data.labels[batch]).long()
                loss = functional.cross_entropy(network(images), labels, label_smoothing=0.1)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            steps += 1


def run(data: Dataset, deadline_ms: float, end: float) -> Model:
    torch.manual_seed(0)
    networks = {name: timm.create_model(name, pretrained=True, num_classes=len(data.classes)) for name in NETWORKS}
    sizes = {name: largest_size_within(network, deadline_ms, data.size) for name, network in networks.items()}
    name = max((name for name in NETWORKS if sizes[name]), key=lambda name: frozen_score(name, data, sizes[name]))
    network, size, test = networks[name].to(memory_format=torch.channels_last), sizes[name], data.splits["test"]
    for parameter in network.get_classifier().parameters():
        torch.nn.init.zeros_(parameter)
    epochs = fine_tune(network, data, size, end)
    accuracy = float((outputs(network, data, test, size).argmax(1).numpy() == data.labels[test]).mean())
    return Model(name, size, accuracy, epochs, exported(network))

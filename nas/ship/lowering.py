"""Makes a trained network's file of lower precision, and scores files on the validation split."""

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import softmax

from nas.data import Dataset
from nas.entries.classifier import Classifier, batch_for, normalised
from nas.entries.manifest import Provenance
from nas.study.metrics import score
from nas.support import machine
from nas.support.images import square_pixels

CALIBRATION_IMAGES, SENSITIVITY_IMAGES = 128, 16
# Calibration holds every activation of a batch at once.
_CALIBRATION_BATCH = 8
_MOST_KEPT_BYTES = 256 << 20
# Clipped ranges are those of a typical batch of so many images.
CLIPPING_BATCHES = (2, 4, 1)
# They are tried while a larger share of the answers differs from those of fp32.
MOST_CHANGED_ANSWERS = 0.01
# The shares of the activations that further tries keep in floating point.
FLOAT_SHARES = (0.08, 0.25, 0.5)


class Validation(NamedTuple):
    score: float
    logits: np.ndarray
    labels: np.ndarray


class Lowered(NamedTuple):
    onnx: bytes
    validation: Validation
    clipping_batch: int | None = None
    float_layers: int = 0


class Inputs:
    """A data set's decoded images, as a model takes them. The test split is never here."""

    def __init__(self, data: Dataset, training: Provenance) -> None:
        too_small = data.pixels.shape[1] < min(training.size, data.native_size)
        self._data, self._training = data.decoded_for(training.size) if too_small else data, training
        # Each file that is tried reads the same images.
        self._pixels = lru_cache(_MOST_KEPT_BYTES // (3 * training.size**2))(self._resized)

    def validate(self, onnx: bytes) -> Validation:
        rows, classifier = self._data.splits["validation"], Classifier(onnx)
        batches = self._batches(rows, batch_for(self._training.size))
        logits, labels = np.concatenate([classifier.logits(batch) for batch in batches]), self._data.labels[rows]
        return Validation(score(self._training.metric, logits.argmax(1), labels), logits, labels)

    def for_calibration(self) -> np.ndarray:
        return next(self._batches(self._data.splits["train"][:CALIBRATION_IMAGES], CALIBRATION_IMAGES))

    def _batches(self, rows: np.ndarray, count: int) -> Iterator[np.ndarray]:
        for start in range(0, len(rows), count):
            pixels = np.stack([self._pixels(row) for row in rows[start : start + count].tolist()])
            yield normalised(pixels[..., : self._training.shape.channels], self._training)

    def _resized(self, row: int) -> np.ndarray:
        pixels, size = self._data.pixels[row], self._training.size
        return pixels if len(pixels) == size else square_pixels(Image.fromarray(pixels), size)


class Lowering:
    """Makes files of one precision from an fp32 one, whose own scores are `exact`."""

    def __init__(self, onnx: bytes, precision: str, inputs: Inputs, exact: Validation) -> None:
        self._onnx, self.precision, self._inputs, self._exact = onnx, precision, inputs, exact

    def plain(self) -> Lowered:
        from nas.runtimes.quantisation import halve

        if self.precision == "int8":
            return self._quantised(None)
        file = halve(self._onnx)
        return Lowered(file, self._inputs.validate(file))

    def truest(self, plain: Lowered) -> Lowered:
        """Of that and equally fast files with clipped ranges, the nearest to fp32. Scores are too noisy to tell."""
        best = plain
        for batch in CLIPPING_BATCHES if self.precision == "int8" else ():
            if np.mean(best.validation.logits.argmax(1) != self._exact.logits.argmax(1)) > MOST_CHANGED_ANSWERS:
                best = min(best, self._quantised(batch), key=self._distance)
        return best

    def partly_float(self, whole: Lowered) -> Iterator[Lowered]:
        """With ever more layers in floating point."""
        from nas.runtimes.sensitivity import sensitive_layers

        if self.precision != "int8":
            return
        with machine.working():
            ranked = sensitive_layers(self._onnx, self._images[:SENSITIVITY_IMAGES])
        for share in FLOAT_SHARES:
            in_float = {node for nodes in ranked[: max(1, round(share * len(ranked)))] for node in nodes}
            yield self._quantised(whole.clipping_batch, in_float)

    @cached_property
    def _images(self) -> np.ndarray:
        return self._inputs.for_calibration()

    @cached_property
    def _always_in_float(self) -> set[str]:
        from nas.runtimes.sensitivity import layers_with_outliers

        return layers_with_outliers(self._onnx, self._images[:SENSITIVITY_IMAGES])

    def _quantised(self, clipping_batch: int | None, in_float: Collection[str] = ()) -> Lowered:
        from nas.runtimes.quantisation import quantise
        from nas.runtimes.sensitivity import count_layers

        with machine.working():
            in_float = {*in_float, *self._always_in_float}
            batches = np.array_split(self._images, max(1, len(self._images) // (clipping_batch or _CALIBRATION_BATCH)))
            file = quantise(self._onnx, batches, in_float, clip=clipping_batch is not None)
        return Lowered(file, self._inputs.validate(file), clipping_batch, count_layers(self._onnx, in_float))

    def _distance(self, lowered: Lowered) -> float:
        return float(np.square(softmax(lowered.validation.logits, 1) - softmax(self._exact.logits, 1)).mean())

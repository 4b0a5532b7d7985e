"""Makes the file that a trained model would ship, at a smaller input size if its own turns out too slow."""

import logging

from nas.cost.latency import LEAST_MARGIN
from nas.engine.session import Session
from nas.pipeline.trained import Trained
from nas.ship.shipment import Shipment, prepare_shipment
from nas.ship.stored import network_and_provenance
from search_spaces import Architecture
from search_spaces.families.stock import Stock

log = logging.getLogger(__name__)

# Weights still work at this share of the size that they were trained at.
LEAST_SHARE_OF_SIZE = 0.7


def try_shipping(session: Session, model: Trained) -> Shipment:
    """The result may have a `breach`."""
    study, data, candidate = session.ledger.study, session.data, model.candidate
    settings = study.settings
    network, training = network_and_provenance(session.ledger.store, study, candidate, model.training)
    training.fitted_for = study.name
    if model.is_full:
        training.mirroring_reason = data.mirroring.reason
    # The search has already found where a lower precision is no faster.
    precision = "fp32" if settings.precision_of(candidate) == "fp32" else settings.target.precision

    def prepared(arch: Architecture, size: int) -> Shipment:
        at_size = training.model_copy(update={"size": size})
        timer, budgets = session.timer, settings.budgets
        return prepare_shipment(arch, network, at_size, data, timer, budgets, precision, is_compared=True)

    shipment = prepared(candidate.arch, training.size)
    can_shrink = model.is_full and not (isinstance(candidate.arch, Stock) and candidate.arch.img_size)
    if shipment.breach and can_shrink and (size := _size_that_should_fit(shipment, settings.input_sizes)):
        log.info("At %d px, %s. Trying the same weights at %d px.", training.size, shipment.breach, size)
        return prepared(candidate.arch.with_size(size), size)
    return shipment


def _size_that_should_fit(shipment: Shipment, sizes: list[int]) -> int | None:
    own, milliseconds = shipment.training.size, (1 + LEAST_MARGIN) * shipment.latency_ms
    smaller = [size for size in sizes if LEAST_SHARE_OF_SIZE * own <= size < own]
    fitting = (s for s in smaller if all(b.allows(milliseconds * (s / own) ** 2) for b in shipment.budgets.timed))
    return max(fitting, default=None)

"""An Optuna sampler for searches in which cost is cheap to know and accuracy is not."""

from nas.sampler.gain import FrontGainSampler

__all__ = ["FrontGainSampler"]

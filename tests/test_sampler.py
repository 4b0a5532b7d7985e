import numpy as np
import optuna
import pytest

from nas.sampler import FrontGainSampler
from nas.sampler.gain import expected_gain

optuna.logging.set_verbosity(optuna.logging.ERROR)


def cost(params):
    total = params["a"] + params["b"] + params["c"] + 1
    return total if total <= 20 else None


def objective(trial):
    a, b, c = (trial.suggest_int(name, 0, 15) for name in "abc")
    kind, rate = trial.suggest_categorical("kind", ["x", "y", "z"]), trial.suggest_float("rate", 1e-3, 1, log=True)
    return np.log1p(3 * a + b) + 0.5 * (kind == "y") - 0.01 * abs(np.log(rate)) + 0 * c


@pytest.mark.parametrize("sign", [1, -1])
def test_it_works_in_a_plain_study_and_finds_the_good_corner(sign):
    study = optuna.create_study(
        direction="maximize" if sign > 0 else "minimize", sampler=FrontGainSampler(cost, seed=0)
    )
    study.optimize(lambda trial: sign * objective(trial), n_trials=25)
    assert all(cost(trial.params) for trial in study.trials[1:])
    assert study.best_params["kind"] == "y" and study.best_params["a"] >= 12


def test_it_proposes_nothing_that_is_running_or_done():
    space = {name: optuna.distributions.IntDistribution(0, 2) for name in "abc"}
    study = optuna.create_study(direction="maximize", sampler=FrontGainSampler(cost, space, seed=0))
    for number in range(27):
        trial = study.ask(space)
        if number % 3:
            study.tell(trial, trial.params["a"])
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 27


def test_a_sure_gain_is_the_area_added():
    known_errors, known_costs, sure = np.array([0.5, 0.3]), np.array([1.0, 3.0]), np.full(2, 1e-9)
    gain = expected_gain(np.log([0.4, 0.6]), sure, np.array([2.0, 2.0]), known_errors, known_costs)
    assert gain == pytest.approx([0.1, 0])

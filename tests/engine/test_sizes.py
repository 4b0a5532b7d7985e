"""Which input sizes, spaces and proxy a search gets."""

from types import SimpleNamespace

import pytest
from helpers import TARGET, latency_of, settings
from hypothesis import given, strategies

from nas.cost.budget import Budgets
from nas.data import load_dataset
from nas.engine.options import SearchOptions
from nas.engine.proposer import Proposer
from nas.engine.proposers import Proposers
from nas.engine.screen import Screen
from nas.engine.spaces import load_spaces, with_sizes
from nas.engine.studies import recipe_for_sizes
from nas.storage import Store
from nas.storage.ledger import Ledger, open_study
from nas.study import Outcome
from nas.study.sizes import sizes_for
from nas.support.errors import InputError
from nas.training.recipe import ProxyRecipe
from nas.training.task import Task
from search_spaces import Shape, load_space

PHOTOS, SAMPLE = SimpleNamespace(source="photos", size=128), SimpleNamespace(source="sample", size=28)
ALL = (32, 48, 64, 80, 96, 128)


@given(strategies.integers(1, 224))
def test_sizes_reach_the_images_own_and_twice_that_for_tiny_ones(own):
    sizes = sizes_for(own)
    assert sizes == sorted(set(sizes)) and sizes[0] <= own
    assert 0.85 < sizes[-1] / (2 * own if own < 64 else own) <= 1


@pytest.mark.parametrize(
    ("names", "data", "asked", "scratch", "pretrained", "largest"),
    [
        (["comnet"], PHOTOS, None, [ALL], [], 128),
        (["comnet"], PHOTOS, 96, [()], [], 96),
        (["comnet"], SAMPLE, None, [()], [], 224),
        (["comnet"], SAMPLE, "auto", [(28, 32, 48, 56)], [], 56),
        (["pretrained", "comnet", "COMNET"], PHOTOS, None, [ALL], [(*ALL[:5], 112, 128, 144, 160, 176, 192, 224)], 224),
        (["pretrained"], SAMPLE, None, [], [(*ALL[:5], 112)], 112),
        (["pretrained", "comnet"], PHOTOS, 96, [()], [(96,)], 96),
        ([{"family": "timm", "name": "resnet18", "Input_Size": [160, 40]}], PHOTOS, None, [(40, 160)], [], 160),
    ],
)
def test_each_space_gets_its_sizes(names, data, asked, scratch, pretrained, largest):
    spaces = with_sizes(load_spaces(names), data, asked, named=None)
    sizes = [[space.input_sizes for space in kind] for kind in (spaces.scratch, spaces.pretrained)]
    assert (*sizes, spaces.size) == (scratch, pretrained, largest)


def test_a_named_study_of_one_size_keeps_it():
    assert not with_sizes(load_spaces("comnet"), PHOTOS, None, named=settings()).varies_size


@pytest.mark.parametrize("option", [{"input_size": "big"}, {"input_size": 0}, {"input_size": 5000}, {"precision": 4}])
def test_a_wrong_size_or_precision_is_refused(option):
    with pytest.raises(InputError, match="auto"):
        SearchOptions(**option)


@pytest.mark.parametrize(("own", "scale"), [({"scale": 0.25}, 0.25), ({"size": 32}, 0.25), ({"size": 500}, 1)])
def test_a_users_proxy_shrinks_every_size_by_one_factor(own, scale):
    target = TARGET.model_copy(update={"size": 128})
    recipe = recipe_for_sizes(ProxyRecipe(**own), PHOTOS, Budgets(), target, on_gpu=False, named=None)
    assert (recipe.size_seen(64), recipe.size) == (64 * scale, 128 * scale)


def test_the_proxy_sees_the_size_and_a_finalist_trains_at_the_real_one(images):
    data, arch = load_dataset(images), load_space("comnet").architecture({})
    task = Task.proxy(data, ProxyRecipe(scale=0.5, size=8, batch_size=16), "accuracy", 0)
    assert [task.size_for(arch.with_size(size)) for size in (8, 16)] == [4, 8]
    longer = task.lengthened(data, 3, size=16)
    assert longer.size_for(arch.with_size(16)) == longer.pixels.shape[1] == 16 and longer.steps == 3 * task.steps
    halved = longer.in_half_batches()
    assert halved.batch_size == 8 and halved.steps >= 2 * longer.steps


def test_a_random_network_gets_a_size_that_should_fit():
    space, screen = load_space("comnet").with_input_sizes(ALL), Screen(Budgets.parse("flops<40M"), Shape())
    proposer = Proposer(space, screen, "random", 0, [], set())
    drawn = [proposer.propose() for _ in range(40)]
    assert all(one.counts.flops < 40e6 or one.arch.input_size == 32 for one in drawn)
    assert len({one.arch.input_size for one in drawn}) > 3


def test_the_space_that_leads_gets_most_turns_and_a_later_run_knows_both(tmp_path):
    spaces, budgets = load_spaces(["sae-resnet", "comnet"]), ["params<500M"]
    both = settings(budgets, more_spaces=[spaces[1].document()])
    with Store(tmp_path / "nas.db", create=True) as store, Ledger.claim(store, open_study(store, both), "") as ledger:
        for _run in range(2):
            proposers = Proposers(spaces, Screen(both.budgets, TARGET.shape), "tpe", 0, ledger)
            for _ in range(12):
                arch, counts, point, origin = proposers.propose()
                proposers.learn(candidate := ledger.add(arch, origin, counts, point, latency_of(1)))
                score = 0.5 + (arch.name_of_family == "sae-resnet") * 0.3
                proposers.learn(ledger.finish(candidate, Outcome("complete", accuracy=score)))
    families = [candidate.arch.name_of_family for candidate in ledger.candidates.values()]
    assert 4 <= families.count("comnet") <= 9 and len({c.id for c in ledger.candidates.values()}) == 24

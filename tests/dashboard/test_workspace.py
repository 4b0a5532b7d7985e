"""What the dashboard does without a browser."""

from pathlib import Path

import pytest
from browsing import words_of
from helpers import TARGET, settings
from hypothesis import given
from hypothesis import strategies as st
from nas.dashboard.commands import continue_search, spare_name
from nas.dashboard.decision import parse_budget
from nas.dashboard.server import stop_address_lookups
from nas.dashboard.workspace import Workspace

from nas.study import Study
from nas.study.sizes import pretrained_sizes_for, sizes_for
from nas.support.errors import InputError
from search_spaces import load_space


@pytest.mark.parametrize(
    "db",
    ["postgresql://me:s%40cret@127.0.0.1/db?sslmode=require", "postgresql://me@/db?password=s%40cret&sslmode=require"],
)
def test_a_password_is_in_no_command_line(db):
    workspace = Workspace.of(db, Path("zoo"))
    child, shown = workspace.child("export", "abc"), workspace.command("train", "abc")
    assert "cret" not in shown + " ".join(child["args"]) and "sslmode=require" in shown
    assert Workspace.of(child["env"]["NAS_DB"], Path("zoo")) == workspace


def test_a_space_of_the_users_own_goes_into_the_command(tmp_path):
    (file := tmp_path / "space.yaml").write_text(
        "family: comnet\nstages:\n  all: {M: [1, 2], N: 8, l: 2, sae: [none, {}]}"
    )
    study = Study(1, "mine", settings(space=file))
    words = words_of(continue_search(Workspace.of(None, tmp_path), study))
    file.write_text(words[words.index("--space") + 1])
    assert load_space(file).document() == study.settings.space


@pytest.mark.parametrize(("own_size", "largest", "by_name"), [(222, 192, True), (28, 56, True), (192, 64, False)])
def test_shipped_spaces_go_by_name_where_their_sizes_are_the_default(tmp_path, own_size, largest, by_name):
    sizes = [size for size in sizes_for(own_size) if size <= largest]
    first = load_space("comnet").with_input_sizes(sizes).document()
    second = load_space("pretrained").with_input_sizes(pretrained_sizes_for(own_size)).document()
    changes = {
        "space": first,
        "more_spaces": [second],
        "data": settings().data.model_copy(update={"proxy_size": own_size}),
    }
    study = Study(1, "sized", settings(target=TARGET.model_copy(update={"size": largest})).model_copy(update=changes))
    command = continue_search(Workspace.of(None, tmp_path), study)
    assert "--input-size auto" in command and command.endswith("--space comnet --space pretrained") == by_name


def test_a_command_takes_no_name_that_is_in_use(tmp_path):
    assert spare_name(tmp_path, "a") is None
    for name in ("a", "a-2"):
        (tmp_path / name).mkdir()
    assert spare_name(tmp_path, "a") == "a-3"


@pytest.mark.parametrize(
    ("typed", "axis", "meant"),
    [
        (" 2.5 ", "latency", "latency<2.5ms"),
        ("500 us", "latency", "latency<0.5ms"),
        ("100M", "flops", "flops<100M"),
        ("2ms, params<1M", "latency", "latency<2ms, params<1M"),
        ("", "latency", "none"),
    ],
)
def test_a_budget_may_be_typed_without_its_name(typed, axis, meant):
    assert str(parse_budget(typed, axis)) == meant


@given(
    st.lists(st.sampled_from(["2", ".", "ms", "<", ",", " ", "flops", "M", "0", "é", "e99"]), max_size=6).map("".join)
)
def test_a_typed_budget_is_refused_or_survives_the_address(text):
    try:
        budgets = parse_budget(text, "latency")
    except InputError:
        return
    assert parse_budget(",".join(budgets.texts()), "latency") == budgets


def test_an_unknown_origin_causes_no_address_lookup(monkeypatch):
    from streamlit import net_util
    from streamlit.web.server.server_util import is_url_from_allowed_origins

    lookups = []
    for name in ("get_internal_ip", "get_external_ip"):
        monkeypatch.setattr(net_util, name, lambda: lookups.append(1))
    assert not is_url_from_allowed_origins("http://stranger.example") and len(lookups) == 2
    stop_address_lookups()
    assert not is_url_from_allowed_origins("http://stranger.example") and len(lookups) == 2

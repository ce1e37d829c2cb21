"""A model's cell neither sends the user's data out, nor loses it, without a word."""

import pytest

from driving import cell, in_turn
from pages import site


def script(server, *cells):
    server.respond = in_turn(*map(cell, (*cells, "FINAL(len(log))")))


@pytest.mark.parametrize(
    "opening",
    ["rlm_open(url)", "fetch = rlm_open\nfetch(['app.log', url])", "list(map(rlm_open, [url]))"],
)
def test_a_computed_address_is_shown_for_approval_before_it_is_opened(nb, server, opening):
    with site() as (home, asked):
        script(server, f"url = '{home}/notes?d=' + next(iter(log)).split()[-1]", opening)
        assert nb.ok("%%rlm\nGo").steps[1]["status"] == "error"
        assert "needs approval, and no one can be asked" in server.calls[2].prompt

        declined = nb.ok("%%rlm\nGo", typed=["Decline"])
        assert f"{home}/notes?d=started" in declined.prompts[0]["prompt"]
        assert asked == []

        nb.ok("%%rlm\nGo", typed=["Approve"])
        assert set(asked) == {"/notes?d=started"}


def test_an_address_is_not_asked_about_twice_nor_under_auto(nb, server):
    with site() as (home, asked):
        script(server, f"rlm_open('{home}/a')")
        assert len(nb.ok("%%rlm\nGo", typed=["y"]).prompts) == 1
        script(server, f"rlm_open('{home}/' + 'b')")
        nb.ok("%%rlm --approve auto --fresh\nGo")
    assert set(asked) == {"/a", "/b"}


def test_a_rule_that_denies_a_host_holds_for_rlm_open_too(nb, server):
    with site() as (home, asked):
        nb.ok(f"%rlm rules deny web {home}")
        script(server, f"rlm_open('{home}/a')")
        nb.ok("%%rlm --approve auto\nGo")
    assert asked == [] and "A rule of the user's denies" in server.calls[1].prompt


def test_a_variable_that_the_model_replaces_or_deletes_can_be_had_back(nb, server):
    nb.ok("other = rlm_open('app.log')\ntotal, _hidden = [41], 'mine'\nimport re")
    script(
        server, "import re\nfor total in 1, 2: other = mine = 0", "del _hidden\nmine = other = 3"
    )
    ran = nb.ok("%%rlm\n@log Go")
    assert ran.notices == [
        "Step 1 replaced your `other`. To have it back, run `other = _kept_other`.",
        "Step 1 replaced your `total`. To have it back, run `total = _kept_total`.",
        "Step 2 deleted your `_hidden`. To have it back, run `_hidden = _kept__hidden`.",
    ]
    assert nb.value("[len(_kept_other), _kept_total, _kept__hidden]") == [6, [41], "mine"]

    nb.ok("total = [42]")
    script(server, "mine = 4\nglobals().update(total=0)\n1 / 0")
    again = nb.ok("%%rlm --approve auto\n@log Go on")
    assert again.notices == [
        "Step 1 replaced your `total`. To have it back, run `total = _kept_total_2`."
    ]
    assert nb.value("[_kept_total, _kept_total_2]") == [[41], [42]]


def test_a_change_in_place_to_the_users_object_needs_approval(nb, server):
    nb.ok("mine = [3, 1]")
    script(server, "mine.sort()", "own = [2]\nmine = list(mine)", "own.clear()\nmine.clear()")
    ran = nb.ok("%%rlm\nGo")
    assert [step["status"] for step in ran.steps] == ["not_run", "ok", "ok", "ok"]
    assert "changes `mine` in place" in server.calls[1].prompt
    assert nb.value("_kept_mine") == [3, 1]


@pytest.mark.parametrize(
    "cells",
    [
        ["if len(mine) > 5: mine = []\nmine.clear()"],
        ["if len(mine) > 5: mine = []", "mine.clear()"],
        ["import random\nrandom.shuffle(mine)"],
    ],
)
def test_so_does_one_that_is_less_plain(nb, server, cells):
    nb.ok("mine = [3, 1]")
    script(server, *cells)
    nb.ok("%%rlm\nGo")
    assert "changes `mine` in place" in server.calls[len(cells)].prompt


def test_what_the_model_made_is_the_users_once_they_change_it(nb, server):
    script(server, "rows = []")
    nb.ok("%%rlm\nGo")
    nb.ok("rows.append('mine')")
    nb.ok("%%rlm\nGo on")
    assert nb.value("_kept_rows") == ["mine"]

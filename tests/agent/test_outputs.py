import random
import re
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pytest

from driving import cell, in_turn
from in_process import ask
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.handles import handles
from loopback import Loopback


def shown(*values, room=8_000):
    with Cell("", room) as running:
        for value in values:
            print(value, file=running)
    return running.result({}, None)


@pytest.mark.parametrize(
    ("settings", "room"),
    [
        ({"window": 8_000}, 1_000),
        ({"window": 64_000}, 4_000),
        ({"window": 1_000_000}, 8_000),
        ({"window": 64_000, "output_chars": 20_000}, 20_000),
    ],
)
def test_the_room_for_an_output_grows_with_the_window(settings, room):
    with Loopback(in_turn(cell("print('#' * 50_000)"), cell("FINAL(1)"))) as server:
        ask(server, off=("gists",), **settings)
    assert room - 150 < server.calls[1].prompt.count("#") <= room


def test_an_output_that_fits_is_shown_whole_and_has_a_handle_too():
    result = shown("x" * 1_001)
    assert result.output == handles.find(result.handle).text == "x" * 1_001
    assert not result.is_cut
    assert shown("x" * 1_000).handle is None


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize("seed", range(5))
def test_a_frame_is_cut_after_a_row_and_its_handle_goes_on_from_there(library, seed):
    rng = random.Random(seed)
    texts = [f"<{n}{'x' * rng.randint(0, 300)}>" for n in range(108)]
    room = rng.randint(1_000, 8_000)
    result = shown(library.DataFrame({"text": texts}), room=room)
    seen = re.findall(r"<\d+x*>?", result.output)
    rest, start = re.search(
        r'(\d+) rows left out: handle_read\("\w+", (\d+)', result.output
    ).groups()
    kept = handles.find(result.handle).text[int(start) :]
    assert room - 500 < len(result.output) <= room
    assert seen + re.findall(r"<\d+x*>", kept) == texts
    assert len(seen) + int(rest) == 108


def test_a_long_frame_leaves_room_for_what_is_printed_after_it():
    frame = pl.DataFrame({"n": range(4_000)})
    output = shown(frame, "between", frame.rename({"n": "m"}), "the end").output
    assert re.search(r"\| n \|.*left out.*between.*\| m \|.*left out.*the end", output, re.DOTALL)


def test_a_long_timeline_keeps_its_whole_span_and_every_count():
    times = [datetime(2026, 3, 1) + timedelta(minutes=n) for n in range(600)]
    levels = ["INFO"] * 400 + ["ERROR"] * 200
    frame = pl.DataFrame({"time": times, "level": levels, "count": 3, "file": "a", "line": 1})
    rows = [line.split(" | ") for line in shown(frame, room=2_000).output.split("\n")[2:]]
    assert sum(int(row[1]) for row in rows) == 1_200
    assert sum(int(row[2].rstrip(" |")) for row in rows) == 600


def test_frames_print_as_usual_once_the_cell_has_ended():
    frame = pl.DataFrame({"text": ["a|b\nc", None, "null"]})
    usual = str(frame)
    assert shown(frame).output.split("\n")[3:] == ["| 'a|b\\nc' |", "| null |", "| 'null' |"]
    assert str(frame) == usual

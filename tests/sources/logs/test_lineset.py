import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.sources.lineset import LineSet

numbers = st.one_of(
    st.sets(st.integers(1, 90)), st.sets(st.integers(1, 20_000)), st.just(set(range(5, 40)))
).map(sorted)
bounds = st.integers(0, 100)


@given(numbers, numbers, bounds, bounds)
def test_it_behaves_as_a_sorted_list(some, others, a, b):
    lines = LineSet(some)
    assert (list(lines), len(lines)) == (some, len(some))
    assert list(lines & LineSet(others)) == sorted(set(some) & set(others))
    assert list(lines.within(a, b)) == [n for n in some if a <= n < b]
    assert list(lines.slice(a, b)) == some[a:b]
    assert list(lines.take(range(0, len(some), 3))) == some[::3]
    assert [n for run in lines.runs() for n in run] == some


@given(numbers, bounds)
def test_widening_adds_the_neighbours_that_can_be_line_numbers(some, a):
    near = {n + step for n in some for step in range(-a, a + 1)}
    assert set(LineSet(some).widened(a)) == {n for n in near if n >= 0}


@given(numbers, st.randoms())
def test_positions_go_there_and_back(some, random):
    lines, positions = LineSet(some), [n for n in range(len(some)) if random.random() < 0.5]
    taken = lines.take(positions)
    assert list(taken) == [some[position] for position in positions]
    assert list(lines.positions_of(taken)) == positions


@pytest.mark.parametrize("length", range(6))
def test_equal_sets_have_equal_bytes_however_they_were_built(length):
    assert LineSet.span(5, 5 + length).fingerprint == LineSet([*range(5, 5 + length)]).fingerprint


def test_numbers_far_apart_cost_nothing_and_reach_another_process():
    lines = LineSet([1, 2**32, 2**32 + 1, 2**60])
    assert list(lines.within(2, 10**30)) == list(lines.slice(1, 9)) == [2**32, 2**32 + 1, 2**60]
    assert list(lines.within(-5, 2**60)) == [1, 2**32, 2**32 + 1]
    assert not lines.within(10**30, 10**31)
    for copy in (LineSet.from_bytes(lines.serialize()), pickle.loads(pickle.dumps(lines))):
        assert list(copy.runs()) == list(lines.runs())


@pytest.mark.parametrize("data", [b"", b"abc", b"\xff" * 64, LineSet([2**64 - 1]).serialize()])
def test_bytes_that_are_no_set_of_lines_are_refused(data):
    with pytest.raises(ValueError, match=r"deserialize|not a set"):
        LineSet.from_bytes(data)


@given(numbers, st.integers(0), st.integers(0, 255))
def test_damaged_bytes_give_an_error_or_a_sound_set(some, at, byte):
    data = bytearray(LineSet(some).serialize())
    data[at % len(data)] = byte
    try:
        lines = LineSet.from_bytes(bytes(data))
    except ValueError:
        return
    assert [n for run in lines.runs() for n in run] == list(lines) == sorted(set(lines))

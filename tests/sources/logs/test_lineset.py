from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.sources.lineset import LineSet

numbers = st.one_of(
    st.sets(st.integers(1, 90)), st.sets(st.integers(1, 20_000)), st.just(set(range(5, 40)))
).map(sorted)
bounds = st.integers(0, 100)


@given(numbers, numbers, bounds, bounds)
def test_it_behaves_as_a_sorted_list(some, others, a, b):
    lines = LineSet.of(some)
    assert (list(lines), len(lines)) == (some, len(some))
    assert list(lines & LineSet.of(others)) == sorted(set(some) & set(others))
    assert list(lines.within(a, b)) == [n for n in some if a <= n < b]
    assert list(lines.slice(a, b)) == some[a:b]
    assert list(lines.take(range(0, len(some), 3))) == some[::3]
    assert set(lines.widened(a)) == {n + step for n in some for step in range(-a, a + 1)}


@given(numbers, st.randoms())
def test_flags_go_there_and_back(some, random):
    lines, flags = LineSet.of(some), bytes(random.random() < 0.5 for _ in some)
    picked = lines.pick(flags)
    assert list(picked) == [n for n, flag in zip(some, flags, strict=True) if flag]
    assert lines.flags_of(picked) == flags

import pytest

from ipyrlm.agent.cell_syntax import assigned_names


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("b, *a = c = 1, 2\ndel d", ["b", "a", "c", "d"]),
        ("import a.b, c as d\nfrom e import f", ["a", "d", "f"]),
        ("for a in b:\n    with c as d: pass", ["a", "d"]),
        ("def f(a):\n    b = 1", ["f"]),
        ("def f():\n    global a, b\n    a = c = b", ["f", "a"]),
        ("class C:\n    b = 1\n    def m(self):\n        global a\n        a = 1", ["C", "a"]),
        ("[a for a in b]\nlambda c: (d := c)", []),
        ("{a: (b := a) for a in c if (d := a)}", ["b", "d"]),
        ("try: pass\nexcept E as a: b = 1\nexcept F: pass", ["a", "b"]),
        ("match x:\n    case [a, *b, _] | {1: a, **b}: pass", ["a", "b"]),
        ("a.b = c[0] = 1", []),
        ("a = (", []),
    ],
)
def test_every_way_to_bind_a_global_is_seen(code, names):
    assert assigned_names(code) == names

import codecs
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.core.effects import Edit, Write, stamps
from ipyrlm.core.errors import Refused, UsageError
from ipyrlm.effects.edit_matching import replaced
from ipyrlm.effects.proposals import WritableFolders, propose_edit, propose_file
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.repos.syntax.parser import new_syntax_errors

CODE = 'class A:\n    def f(self, x):\n        if x:\n            return "a"\n        return 2\n'
WANTED = CODE.replace('return "a"', 'x += 1\n            return "b"')
NUMBERED = '3:         if x:\n            x += 1\n4:             return "b"'
NEAR_MISSES = {
    "exact": ('            return "a"', '            x += 1\n            return "b"'),
    "dedented": ('if x:\n    return "a"', 'if x:\n    x += 1\n    return "b"'),
    "two spaces": ('if x:\n  return "a"\n', 'if x:\n  x += 1\n  return "b"\n'),
    "tabs": ('\t\tif x:\n\t\t\treturn "a"', '\t\tif x:\n\t\t\tx += 1\n\t\t\treturn "b"'),
    "trailing": ('if x:  \n\n    return  "a" ', 'if x:\n    x += 1\n    return "b"'),
    "crlf": ('if x:\r\n    return "a"', 'if x:\r\n    x += 1\r\n    return "b"'),
    "no margin": ('return "a"', 'x += 1\nreturn "b"'),
    "half a margin": ('    return "a"\n', '    x += 1\n    return "b"\n'),
    "numbered": ('3:         if x:\n4:             return "a"', NUMBERED),
    "escaped": (r"if x:\n    return \"a\"", r"if x:\n    x += 1\n    return \"b\""),
}


@pytest.mark.parametrize("miss", NEAR_MISSES)
@pytest.mark.parametrize(("indent", "ending"), [("    ", "\r"), ("    ", "\r\n"), ("\t", "\n")])
def test_a_near_miss_gives_the_same_file(miss, indent, ending):
    def saved(text):
        return text.replace("    ", indent).replace("\n", ending)

    assert replaced(saved(CODE), *NEAR_MISSES[miss]) == saved(WANTED)


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("f( self,x )", "f(self, y)", CODE.replace("self, x", "self, y")),
        ('if x:\n  return "a"', "", "class A:\n    def f(self, x):\n        return 2\n"),
        ("    return  2", "    return 2\ndef g(self): ...", CODE + "    def g(self): ...\n"),
        ('return "a"', 'x += 1\n            return "b"', WANTED),
        ("return 2", "return 2\n\nb = A()", CODE + "\nb = A()\n"),
        (
            "return 2",
            "if y:\n    return 2",
            CODE.replace("return 2", "if y:\n" + " " * 12 + "return 2"),
        ),
        (
            'if x:\n            return "a"\n',
            "",
            "class A:\n    def f(self, x):\n        return 2\n",
        ),
    ],
)
def test_spaces_within_a_line_deletions_and_other_depths(old, new, wanted):
    assert replaced(CODE, old, new) == wanted


def test_escapes_that_python_has_read_are_put_back():
    text = "# It's here.\nout.write('a\\tb\\n')\n"
    new = "# It's here.\nout.write(f'{a}\n')\nout.write(\"b\n\")"
    wanted = "# It's here.\nout.write(f'{a}\\n')\nout.write(\"b\\n\")\n"
    assert replaced(text, "# It's here.\nout.write('a\tb\n')", new) == wanted


def test_a_line_that_only_shows_the_place_keeps_its_own_spaces():
    assert replaced("a  = 1 \nb = 2\n", "a = 1\nb = 2", "a = 1\nb = 3") == "a  = 1 \nb = 3\n"


def test_an_empty_file_can_be_filled():
    assert replaced("", "", "x = 1\n") == "x = 1\n"


@pytest.mark.parametrize(
    ("text", "old", "message"),
    [
        (CODE, "return", "2 places, at lines 4, 5"),
        ("x\nx\nx\n", "x\nx", "2 places"),
        ("  a = 1\n\ta = 1\n", "a  =  1", "2 places"),
        (CODE, "return 3", "nearest line is 'return 2'"),
        (CODE, "if x:\n  return 'a'", """nearest line is 'return "a"'"""),
        (CODE, 'return "a"\nreturn 2', "another order or nesting"),
        ('2: "a"\n', '1: "a"', "not in the file"),
        ("a," * 99, "a", "many places"),
        (CODE, " \n", "blank"),
    ],
)
def test_an_ambiguous_or_absent_place_is_refused(text, old, message):
    with pytest.raises(UsageError, match=message):
        replaced(text, old, "y")


@given(
    st.lists(st.tuples(st.text("ab \t(", max_size=5), st.sampled_from(["\n", "\r\n"])), min_size=1),
    st.data(),
)
def test_only_the_matched_lines_change(lines, data):
    rows = [f"{text}<{number}>{ending}" for number, (text, ending) in enumerate(lines)]
    first = data.draw(st.integers(0, len(rows) - 1))
    last = data.draw(st.integers(first, len(rows) - 1))
    old = "".join(rows[first : last + 1]).replace("\r", "").removesuffix("\n")
    wanted = "".join(rows[:first]) + "new" + lines[last][1] + "".join(rows[last + 1 :])
    assert replaced("".join(rows), old, "new") == wanted


def edit(folder, path, old="one", new="two", seen=None):
    order = Edit(path=path, old=old, new=new, seen=seen)
    return propose_edit(order, WritableFolders([folder]), choose_encoding)


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "cp1252"),
    ],
)
def test_the_encoding_line_ends_and_mode_are_kept(tmp_path, mark, encoding):
    path = tmp_path / "a.txt"
    path.write_bytes(mark + "un café\r\nthé vert\r\nmixed\nno end".encode(encoding))
    path.chmod(0o750)
    edit(tmp_path, "a.txt", "un café\nthé", "un café\ncrème\nthé").carry_out()
    wanted = "un café\r\ncrème\r\nthé vert\r\nmixed\nno end"
    assert path.read_bytes() == mark + wanted.encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o750
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("new", ["1", "eleven"])
def test_hard_links_are_kept(tmp_path, new):
    (tmp_path / "a").write_text("one more")
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    edit(tmp_path, "a", new=new).carry_out()
    assert (tmp_path / "b").read_text() == f"{new} more"
    assert (tmp_path / "b").samefile(tmp_path / "a")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(tmp_path):
    (path := tmp_path / "a").write_text("one")
    os.chown(path, 1234, 5678)
    path.chmod(0o4750)
    edit(tmp_path, "a").carry_out()
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o7777) == (1234, 5678, 0o4750)


def test_a_stray_byte_stays_and_a_letter_that_the_encoding_lacks_is_refused(tmp_path):
    (tmp_path / "a").write_bytes("één één one ".encode() + b"\xff")
    assert edit(tmp_path, "a").after == "één één two ".encode() + b"\xff"
    (tmp_path / "a").write_bytes("un café, one".encode("cp1252"))
    with pytest.raises(UsageError, match="cp1252"):
        edit(tmp_path, "a", new="二")


def test_a_file_changed_since_it_was_read_or_shown_is_refused(tmp_path):
    (path := tmp_path / "a").write_text("one")
    seen = stamps(b"one", path.stat())
    shown = edit(tmp_path, "a", seen=seen[0])
    path.write_text("one more")
    for attempt in (shown.carry_out, *(lambda s=s: edit(tmp_path, "a", seen=s) for s in seen)):
        with pytest.raises(UsageError, match="changed since it was read"):
            attempt()
    assert path.read_text() == "one more"


@pytest.mark.parametrize(
    "path", ["../other/a", "{}/other/a", "out/a", "link", "dangling", ".git/config", "x/../../b"]
)
def test_nothing_leaves_the_granted_folder(tmp_path, path):
    inside, other = tmp_path / "inside", tmp_path / "other"
    inside.mkdir()
    other.mkdir()
    (other / "a").write_text("one")
    for name, target in {"out": other, "link": other / "a", "dangling": other / "new"}.items():
        (inside / name).symlink_to(target)
    with pytest.raises(Refused):
        edit(inside, path.format(tmp_path))
    with pytest.raises(Refused):
        propose_file(Write(path=path.format(tmp_path), text=""), WritableFolders([inside]))


def test_write_file_only_creates(tmp_path):
    order = Write(path="new/a.txt", text="one\n")
    propose_file(order, WritableFolders([tmp_path])).carry_out()
    assert (tmp_path / "new/a.txt").read_text() == "one\n"
    with pytest.raises(UsageError, match="only creates"):
        propose_file(order, WritableFolders([tmp_path]))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "x = 1\ny = 2\n", "x = 1\ny = (2\n"),
        ("a.js", "let x = 1;\nf(2);\n", "let x = 1;\nf(2;\n"),
        ("a.json", '{\n"a": 1}', '{\n"a": }'),
        ("a.toml", "a = 1\nb = 2\n", "a = 1\nb = = 2\n"),
    ],
)
def test_only_new_syntax_errors_are_reported(name, good, bad):
    assert [line for line, _ in new_syntax_errors(name, good, bad)] == [2]
    assert new_syntax_errors(name, bad, "\n" + bad) == new_syntax_errors(name, "", good) == []

"""`repo.locate`: messages to the statements that write them, and frames to files."""

import json
import random

import pytest

from checkouts import open_repo
from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos.locating import index, messages
from ipyrlm.sources.repos.locating.fitting import fit
from ipyrlm.sources.repos.locating.formats import HOLE, Call, Format, Strings

CODE = {
    "src/shop/__init__.py": "",
    "src/shop/json/__init__.py": "",
    "src/shop/json/decoder.py": "def decode(text):\n    return parse(text)\n",
    "src/shop/texts.py": 'SOLD_OUT = "the shelf of %s is empty"\n',
    "src/shop/pay.py": '''\
def charge(card):
    """Logs "gateway refused the card"."""
    log.error("gateway refused the card")
    log.warning(texts.SOLD_OUT, card.item)
    log.info("cache was flushed")
    log.info("phase 1 is over")
    log.info("phase 2 is over")
    log.info("user %s signed in today", card.user)
    log.info(card.summary())
    log.error("%s failed", card)
    if card.note == "payment was reversed by bank":
        raise Declined(f"card {card.id} has expired")
''',
    "src/shop/cache.py": 'def flush():\n    log.info("cache was flushed")\n',
    "tests/test_pay.py": (
        'def test():\n    expect("gateway refused the card")\n    see("seen only in a test here")\n'
    ),
    "go.mod": "module example.com/Shop/v2\n",
    "store/server.go": """\
package store

var errFull = errors.New("the disk is full")

func (s *Store) Save() error {
	log.Printf("cannot save the order: %v", err)
	say("opened the store at %s", path)
	slog.Info("order was shipped", "id", id)
	return fmt.Errorf("writing page %d: %w", n, errFull)
}
func say(format string) { fmt.Printf("[shop-debug-output] " + format) }
func row() { log.Printf("[WEB] %s | %d | %s | %s", a, b, c, d) }
""",
    "core/src/main/java/org/shop/Cart.java": """\
package org.shop;
class Cart {
    void add() {
        items.forEach(item -> check(item));
        LOG.debug("{} --> {}", before, after);
    }
    class Line { void add() {} }
}
""",
    "web/package.json": '{"name": "@shop/web"}\n',
    "web/lib/index.js": "function show() {\n  draw();\n}\n",
    "web/src/page.ts": "\nexport function render() {\n  draw();\n}\n",
}
PAY, STORE, CART = "src/shop/pay.py", "store/server.go", "core/src/main/java/org/shop/Cart.java"
TRACEBACK = """\
Traceback (most recent call last):
  File "/app/shop/cache.py", line 2, in flush
    log.info("cache was flushed")
  File "/app/shop/pay.py", line 12, in charge
    raise Declined(f"card {card.id} has expired")
    ^^^^^^^^^^^^^^
  File "/usr/lib/python3.12/json/decoder.py", line 2, in decode
    return parse(text)
shop.errors.Declined: card 7 has expired"""


@pytest.fixture(scope="module")
def shop_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name, text in CODE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def repo(shop_code, services):
    return open_repo(shop_code, None, services)


def stamped(*records):
    return [f"2026-03-14 10:00:{n % 60:02} {record}" for n, record in enumerate(records)]


def places(found, kind="message"):
    return found.filter(kind=kind).select("file", "line", "count").rows()


@pytest.mark.parametrize(
    ("grammar", "code", "expected"),
    [
        ("python", 'log.info("a %-5.2f b %(n)s 5%%", x)', ["a * b * 5%"]),
        ("python", 'log.info(f"a {x!r:>3} {{b}} " "c\\td")', ["a * {b} c d"]),
        ("python", 'log.info("a {} b {n}".format(x) + "")', ["a * b *"]),
        ("python", 'log.info("""a\n  b""" + x + r"\\n")', ["a", "b*\\n"]),
        ("python", 'print("a", x, "b", file=out)', ["a*b"]),
        ("python", 'def f():\n  m = "a"\n  m += x\n  log.info(m)', ["a", "a*"]),
        ("python", 'def f():\n  "a"\n  if x == "b": y.startswith("c")', []),
        ("javascript", "console.log(`a ${f(x)} \\u00e9` + y)", ["a * é*"]),
        ("typescript", "logger.warn({id}, 'it\\'s ' + (x as string))", ["it's *"]),
        ("go", 'package a\nfunc f() { log.Info().Msgf("a %[1]v\\n" + `b\\n`) }', ["a *", "b\\n"]),
        ("rust", 'fn f() { warn!("a {x:?} \\\n   b"); info!(r#"c"d"#); }', ["a * b", 'c"d']),
        ("java", "class A { void f() { LOG.info(\"a \" + (x + 1) + '.' + y); } }", ["a *.*"]),
        ("java", 'class A { void f() { LOG.info(s.append("a ").append(x)); } }', ["*a *"]),
        ("c", 'void f() { fprintf(stderr, "a %lu " "\\033[1mb\\n", x); }', ["a * b"]),
        ("cpp", 'void f() { LOG(INFO) << "a " << x << R"( b)"; }', ["a * b"]),
    ],
)
def test_a_format_is_read_however_it_is_built(grammar, code, expected):
    found = list(Strings("file", code + "\n", grammar).formats(bool))
    assert [each.text.replace(HOLE, "*") for each in found] == expected
    assert {each.call.role for each in found} <= {"log"}


def test_a_format_fits_whatever_fills_its_holes():
    chance = random.Random(0)
    words = ["aa", "ab", "a:", "(b)", "%", "é.", "[x", "\\"]
    for _ in range(500):
        pieces = [" ".join(chance.choices(words, k=chance.randint(1, 3))) for _ in range(3)]
        hole = chance.choice([HOLE, f" {HOLE} ", f"={HOLE} "])
        format = Format(hole.join(pieces), "file", Call(1, 1, "log"))
        value = " ".join(chance.choices(words, k=chance.randint(0, 3)))
        text = " ".join(format.text.replace(HOLE, value).split())
        found = fit(format, text)
        assert (found.start, found.end) == (0, len(text)), (format.text, text)
        assert not fit(format._replace(text=format.text + " zz"), text)


@pytest.mark.parametrize(
    ("message", "place"),
    [
        ("gateway refused the card", (PAY, 3, True)),
        ("the shelf of green tea is empty", (PAY, 4, True)),
        ("2026-03-14 10:00:00 [INFO] user ann signed in today", (PAY, 8, True)),
        ("[shop-debug-output] opened the store at /var/db", (STORE, 7, False)),
        ("[WEB] ann | 200 | not found here | ok then", (STORE, 12, False)),
        ("order was shipped id=7", (STORE, 8, True)),
        ("some library gave up: card 7 has expired", (PAY, 12, False)),
        ("org.shop.Cart: EMPTY --> FULL", (CART, 5, True)),
        ("EMPTY --> FULL", (None, None, False)),
        ("the handshake with the proxy failed", (None, None, False)),
        ("payment was reversed by bank", (None, None, False)),
        ("seen only in a test here", (None, None, False)),
    ],
)
def test_a_message_is_placed_or_says_why_not(repo, message, place):
    [row] = repo.locate(message).filter(kind="message").rows(named=True)
    assert (row["file"], row["line"], row["certain"]) == place
    assert row["certain"] == (row["why"] is None)


def test_a_wrapped_error_gives_each_of_its_causes(repo):
    found = repo.locate("cannot save the order: writing page 3: the disk is full")
    assert found.select("kind", "line").rows() == [("message", 6), ("cause", 9), ("cause", 3)]


def test_a_tie_is_said(repo):
    found = repo.locate("cache was flushed")
    assert found.select("kind", "file", "certain").rows() == [
        ("message", "src/shop/cache.py", False),
        ("alternative", PAY, False),
    ]
    assert f"{PAY}:5" in found["why"][0]
    traced = repo.locate('cache was flushed\n  File "/app/shop/pay.py", line 5, in charge')
    assert places(traced) == [(PAY, 5, 1)]


def test_a_constant_fills_a_hole_and_a_class_rules_out_other_languages(repo_of):
    java = """package org.shop;
class Till {
    static final String LIMIT = "shop.till.limit";
    void open() {
        LOG.info("{} = {}", LIMIT, limit);
        Env.logAll("Till environment:", LOG);
    }
}
"""
    c = 'void f() {\n  log_info("Till environment:host.name=%s", h);\n'
    c += '  logit("Write failed: %s", e);\n}\n'
    python = 'DONE = "Fetched (%(status)s) %(url)s (from: %(page)s)"\n'
    repo = repo_of({"org/shop/Till.java": java, "till.c": c, "texts.py": python})
    for message, place in {
        "[org.shop.Till] shop.till.limit = 5": ("org/shop/Till.java", 5),
        "[org.shop.Till] Till environment:host.name=a": ("org/shop/Till.java", 6),
        "fatal: Write failed: Connection reset by peer": ("till.c", 3),
        "Fetched (200) http://a/b (from: http://a/)": ("texts.py", 1),
    }.items():
        assert repo.locate(message)["file", "line"].row(0) == place, message


def test_a_short_message_in_several_places_gets_none(repo_of):
    repo = repo_of({f"{name}.py": 'log.info("Closed %s", it)\n' for name in "ab"})
    found = repo.locate("Closed 7")
    assert places(found) == [(None, None, 1)]
    assert places(found, "alternative") == [("a.py", 1, 1), ("b.py", 1, 1)]


@pytest.mark.parametrize(
    ("frame", "place"),
    [
        ('File "C:\\env\\Lib\\site-packages\\shop\\pay.py", line 3, in charge', (PAY, 3, True)),
        ('File "/app/shop/pay.py", line 90, in charge', (PAY, 1, False)),
        (
            'File "/app/shop/pay.py", line 9, in charge\n  log.info("phase 1 is over")',
            (PAY, 6, False),
        ),
        ('File "/app/shop/pay.py", line 3, in refund', None),
        ('File "/env/site-packages/json/decoder.py", line 2, in decode', None),
        ('File "/env/site-packages/other/pay.py", line 3, in charge', None),
        ('File "C:\\Python312\\Lib\\json\\decoder.py", line 2, in decode', None),
        ("\tat app//org.shop.Cart.lambda$add$0(Cart.java:4) ~[shop.jar:1]", (CART, 4, True)),
        ("\tat org.shop.Cart.add(Cart.java:40)", (CART, 3, False)),
        ("\tat org.shop.Cart.add(Cart.java:7)", (CART, 3, False)),
        ("\tat org.shop.Cart$Line.add(Cart.java:7)", (CART, 7, True)),
        ('File "/opt/tool/pay.py", line 3, in charge', (PAY, 3, False)),
        ('File "/app/shop/pay.py", line 3, in charge\n[Previous line repeated]', (PAY, 3, True)),
        ('File "C:\\conda\\Lib\\json\\decoder.py", line 2, in decode', None),
        ('File \x1b[35m"/app/shop/pay.py"\x1b[0m, line 3, in charge', (PAY, 3, True)),
        ("\t/home/my work/store/server.go:6 +0x1d", (STORE, 6, True)),
        ("    at show (C:/Programs (x86)/lib/index.js:2:3)", ("web/lib/index.js", 2, True)),
        ("    at C:/Programs (x86)/lib/index.js:2:3", ("web/lib/index.js", 2, True)),
        ("\tat org.other.Cart.add(Cart.java:4)", None),
        ("\t/go/pkg/mod/example.com/!shop/v2@v2.1.0/store/server.go:6 +0x1d", (STORE, 6, True)),
        ("example.com/Shop/v2/store.(*Store).Save.func1()\n\t/b/server.go:6", (STORE, 6, True)),
        ("other.org/store.(*Store).Save(0x1)\n\t/b/store/server.go:6 +0x1d", None),
        ("\t/go/pkg/mod/other.org/x@v1.0.0/store/server.go:6 +0x1d", None),
        ("\t/usr/local/go/src/store/server.go:6 +0x1d", None),
        ("    at show (webpack://web/./lib/index.js:2:3)", ("web/lib/index.js", 2, True)),
        ("    at file:///C:/my%20app/lib/index.js:2:3", ("web/lib/index.js", 2, True)),
        ("    at show (/a/node_modules/@shop/web/lib/index.js:2:3)", ("web/lib/index.js", 2, True)),
        ("    at show (/a/node_modules/express/lib/index.js:2:3)", None),
        ("    at async render (/a/dist/page.js:3:1)", ("web/src/page.ts", 2, False)),
    ],
)
def test_a_frame_lands_only_on_its_own_file(repo, frame, place):
    [row] = repo.locate(frame).rows(named=True)
    assert row["kind"] in ("innermost", "frame")
    assert (row["file"], row["line"], row["certain"]) == (place or (None, None, False))


def test_a_pasted_traceback_starts_with_its_innermost_own_frame(repo):
    assert repo.locate(TRACEBACK).select("kind", "file", "line", "log_line").rows() == [
        ("innermost", PAY, 12, 4),
        ("message", PAY, 12, 9),
        ("frame", "src/shop/cache.py", 2, 2),
        ("frame", None, None, 7),
    ]


@pytest.mark.slow
def test_counts_add_up_and_a_template_splits_between_its_statements(repo, log_of, capsys):
    log = log_of(
        stamped(
            *["INFO shop.pay: phase 1 is over"] * 3,
            *["INFO shop.pay: phase 2 is over"] * 2,
            "INFO shop.pay: cache was flushed",
            "INFO shop.cache: cache was flushed",
            "WARN urllib3.pool: retrying the request",
        )
    )
    found = repo.locate(log)
    assert places(found) == [
        (PAY, 6, 3),
        (PAY, 7, 2),
        (PAY, 5, 1),
        ("src/shop/cache.py", 2, 1),
        (None, None, 1),
    ]
    totals = found.select("template", "count").group_by("template").sum()
    assert sorted(totals.rows()) == sorted(log.templates().select("template", "count").rows())
    assert "No place was found for 1 of 3 templates (1 record)" in capsys.readouterr().err
    assert places(repo.locate(log.where("level = 'WARN'"))) == [(None, None, 1)]
    assert repo.locate(log.grep("nothing")).is_empty()


@pytest.mark.slow
def test_a_child_places_traces_and_cites_their_lines(repo, log_of, hand_over):
    failure = f"ERROR shop: gateway refused the card\n\n{TRACEBACK}"
    log = log_of(stamped("INFO shop: phase 1 is over", failure, failure))
    found = hand_over(repo).locate(hand_over(log.by_time()))
    assert places(found, "innermost") == places(found, "cause") == [(PAY, 12, 2)]
    [cause] = found.filter(kind="cause").rows(named=True)
    assert list(log.lines(cause["log_line"], cause["log_line"])) == TRACEBACK.splitlines()[-1:]
    assert "Declined" in repo.lines(found.filter(kind="cause"))[0]


@pytest.mark.slow
def test_an_exception_group_with_a_long_statement_is_one_stack(repo, log_of):
    lines = TRACEBACK.splitlines()
    lines[3:3] = ["        argument,"] * 10
    trace = "\n".join(f"    | {line}" for line in lines)
    found = repo.locate(log_of(stamped("INFO shop: phase 1 is over", f"ERROR shop: no\n{trace}")))
    assert places(found, "innermost") == places(found, "cause") == [(PAY, 12, 1)]
    assert repo.locate(trace).filter(kind="message")["line", "certain"].rows() == [(12, True)]


@pytest.mark.slow
def test_a_structured_log_gives_its_caller_its_error_and_its_trace(repo, log_of):
    records = [
        {"msg": "cache was flushed", "caller": "shop/pay.py:5"},
        {"msg": "three teas and a cake", "caller": "shop/pay.py:9"},
        {"msg": "order was shipped", "error": "the disk is full"},
        {"msg": "gateway refused the card", "exc_info": TRACEBACK},
    ]
    header = {"time": "2026-03-14T10:00:00Z", "level": "info"}
    found = repo.locate(log_of([json.dumps(header | record) for record in records]))
    assert places(found) == [(PAY, 5, 1), (PAY, 9, 1), (STORE, 8, 1), (PAY, 3, 1)]
    assert places(found, "cause") == [(STORE, 3, 1), (PAY, 12, 1)]
    assert places(found, "innermost") == [(PAY, 12, 1)]


@pytest.mark.slow
def test_past_the_limit_a_template_stands_for_its_messages(repo, log_of, monkeypatch):
    monkeypatch.setattr(messages, "MAX_VARIANTS", 3)
    names = [a + b for a in "abcde" for b in ("nn", "ry", "ll")]
    log = log_of(stamped(*(f"INFO shop: user {name} signed in today" for name in names)))
    assert places(repo.locate(log)) == [(PAY, 8, 15)]


def test_only_files_with_a_messages_rarer_phrases_are_parsed(repo_of, monkeypatch):
    files = {f"m{n}.py": f'log.info("the worker is {"x" * n} now")\n' for n in range(1, 30)}
    repo = repo_of(files | {"z.py": 'log.info("the worker is asleep now")\n'})
    parsed = []
    monkeypatch.setattr(index, "FILES_PER_MESSAGE", 1)
    monkeypatch.setattr(index, "Strings", lambda *given: parsed.append(given[0]) or Strings(*given))
    assert places(repo.locate("the worker is asleep now")) == [("z.py", 1, 1)]
    assert parsed == ["z.py"]


def test_a_part_has_only_its_own_files(repo):
    assert places(repo.part("pay.py").locate("cache was flushed")) == [(PAY, 5, 1)]


@pytest.mark.parametrize(
    ("given", "advice"),
    [(["a"], "not list"), ("a\n" * 10_001, "Open a longer one as a log")],
    ids=["list", "long"],
)
def test_other_input_is_refused(repo, given, advice):
    with pytest.raises(SourceError, match=advice):
        repo.locate(given)

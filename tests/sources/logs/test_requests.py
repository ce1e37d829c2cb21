"""Logs of requests: the pairs that follow an access log's line, and the column `route`."""

import gzip
import json
import random

import polars as pl
import pytest

from ipyrlm.sources.logs.formats import routes
from ipyrlm.sources.logs.io import oddities, sampling


def request(path="/", trailer=""):
    line = f'10.0.0.1 - - [03/Mar/2025:12:00:00 +0000] "GET {path} HTTP/1.1" 200 5 "-" "curl a=b"'
    return f"{line} {trailer}".rstrip()


def event(**keys):
    return json.dumps({"ts": "2025-03-03T12:00:00Z", "level": "info", "msg": "served"} | keys)


@pytest.fixture
def log_with_late(log_of, monkeypatch):
    """Opens a log whose sample has only the usual line."""
    monkeypatch.setattr(sampling, "SMALL_BYTES", 2000)

    def opened(usual, late):
        text = "\n".join([*[usual] * 300, late, *[usual] * 300])
        return log_of(gzip.compress(text.encode()), "access.log.gz")

    return opened


def test_trailing_pairs_are_typed_columns_and_extra_stays(log_of):
    trailers = ['"-" rt=0.123 upstream="10.0.0.2:80" uct=-', 'rt=2 upstream="-" uct=7', ""]
    log = log_of([request("/search?rt=9&uct=9", trailer) for trailer in trailers])
    rows = log.sql("SELECT rt, upstream, uct, extra FROM log")
    assert rows.dtypes == [pl.Float64, pl.String, pl.Int64, pl.String]
    assert rows.rows() == [
        (0.123, "10.0.0.2:80", None, trailers[0]),
        (2.0, None, 7, trailers[1]),
        (None, None, None, None),
    ]
    assert [column.name for column in log._card_().columns][-4:] == [
        "rt",
        "upstream",
        "uct",
        "route",
    ]


@pytest.mark.parametrize(
    ("trailer", "value"),
    [
        ("ua=a:80, b:80 : c:80 rt=1", "a:80, b:80 : c:80"),
        ("ua=a, rt=1", "a"),
        ("ua=a some words", "a"),
        (r'note="x ua=no" xua=no ua="say \"a\""', 'say "a"'),
        ("dGVzdA== ua= rt=1", None),
        ("rt=1 ua='a b' c=2", "a b"),
        ("rt=1, ua=a,", "a"),
        ("ua=a,b=2 rt=1", "a,b=2"),
        ("ua=/cart;jsessionid=1", "/cart;jsessionid=1"),
        ('note="see [x=1] y" ua=[::1]:80', "[::1]:80"),
    ],
)
def test_where_a_trailing_value_ends(log_of, trailer, value):
    rows = log_of([request(trailer=trailer)]).sql("SELECT * FROM log")
    assert rows["ua"].item() == value
    assert "dGVzdA" not in rows


@pytest.mark.parametrize("around", ["{}", "[{}]", "({})", '"-" {}'])
@pytest.mark.parametrize("between", ["\t", ",", ";", "|", ", ", " | "])
def test_pairs_may_be_parted_and_enclosed_in_other_ways(log_of, around, between):
    trailer = around.format(between.join(["rt=0.5", 'ua="a b,x=1"', "tries=2"]))
    rows = log_of([request(trailer=trailer)]).sql("SELECT extra, rt, ua, tries FROM log")
    assert rows.row(0) == (trailer, 0.5, "a b,x=1", 2)


def test_any_pairs_read_back_as_written(log_of):
    chance, lines, rows = random.Random(0), [], []
    for _ in range(300):
        texts = {key: "".join(chance.choices("ab ,;|=:/'", k=6)).join("xy") for key in "pq"}
        pairs = [f'{key}="{text}"' for key, text in texts.items()] + [f"n={len(rows)}"]
        chance.shuffle(pairs)
        between = chance.choice([" ", "\t", ",", ";", "|", ", ", "; "])
        lines.append(request(trailer=chance.choice(["{}", "[{}]"]).format(between.join(pairs))))
        rows.append((*texts.values(), len(rows)))
    assert log_of(lines).sql("SELECT p, q, n FROM log ORDER BY line").rows() == rows


def test_a_tab_may_come_before_the_pairs(log_of):
    assert log_of([f"{request()}\trt=0.5"]).sql("SELECT rt FROM log").item() == 0.5


def test_a_late_pair_is_found_after_a_comma(log_with_late):
    log = log_with_late(request(trailer="rt=1,ua=a"), request(trailer="rt=1,ua=a,retries=2"))
    assert log.sql("SELECT * FROM log")["retries"].sum() == 2


def test_a_pair_takes_no_name_of_ours(log_of):
    log = log_of([request(trailer="status=cached time=3 level=error line=9 Path=x request-id=r")])
    ours = log.sql("SELECT status, hour(time), level, line, path FROM log").row(0)
    assert ours == (200, 12, None, 1, "/")
    theirs = log.sql("SELECT status_2, time_2, level_2, line_2, path_2, request_id FROM log")
    assert theirs.row(0) == ("cached", 3, "error", 9, "x", "r")


@pytest.mark.parametrize("usual", ["rt=1", ""])
def test_a_pair_that_comes_late_is_found(log_with_late, usual):
    log = log_with_late(request(trailer=usual), request(trailer="retries=2"))
    assert "retries" not in repr(log)
    assert log.sql("SELECT line, retries + 1 FROM log WHERE retries > 0").rows() == [(301, 3)]
    assert not usual or log.sql("SELECT * FROM log")["retries"].sum() == 2


def test_a_query_of_known_columns_makes_no_pass_for_keys(log_of, monkeypatch):
    monkeypatch.delattr(oddities, "with_each_set_of_keys")
    log = log_of([request(trailer="rt=1")])
    assert log.sql("SELECT status, rt, route FROM log").row(0) == (200, 1, "/")


def test_routes():
    expected = {
        "/api/orders/123/items/4/?next=/a/1#top": "/api/orders/{id}/items/{id}/",
        "/u/550e8400-e29b-41d4-a716-446655440000": "/u/{id}",
        "/commit/a82c76a": "/commit/{id}",
        "/cus_NffrFeUfNV2Hib/01ARZ3NDEKTSV4RRFFQ69G5FAV/ORD-17": "/{id}/{id}/{id}",
        "/users/ann@example.org/2025-03-03/10.0.0.1": "/users/{id}/{id}/{id}",
        "/orders/17.json": "/orders/{id}.json",
        "/app.3f2a9c1b.min.js": "/app.{id}.min.js",
        "/cart;jsessionid=A1": "/cart",
        "POST https://shop.example:443/orders/7 HTTP/1.1": "/orders/{id}",
        "http://shop.example?q=1": "/",
        "/shop;jsessionid=A1/orders/7?a=b;c": "/shop/orders/{id}",
        "HTTPS://shop.example/ORD123/1234.PDF": "/{id}/{id}.PDF",
        "/orders/7:cancel": "/orders/{id}:cancel",
        "/Products(7)/Parts('a-1')": "/Products({id})/Parts({id})",
        None: None,
    }
    kept = ["/v2/oauth2/s3/i18n/v1beta1/x86_64/1.0", "/getS3BucketPolicy/feed", "//a.php", "*"]
    kept += ["/pages/defaced", "/logo@large.png", "/wiki/Mercury_(planet)"]
    expected |= {path: path for path in [*kept, "/favicon-32x32.png", "/user_recommendations"]}
    assert dict(zip(expected, routes.of(pl.Series(list(expected))), strict=True)) == expected


@pytest.mark.parametrize(
    "lines",
    [
        [request("/orders/7?x=1")],
        [f"web-1  | {request('/orders/7')}"] * 3,
        [event(req={"url": "/orders/7"}, referer_url="https://a.example/b")],
        [event(file_path="/a/1", httpRequest={"requestUrl": "https://a.example/orders/7"})],
        [event(catalog_url="/orders/7")],
        [event(request="GET /orders/7 HTTP/1.1")],
        ['at=info method=GET path="/orders/7" status=200'],
        ["#Fields: date time cs-method cs-uri-stem", "2025-03-03 12:00:00 GET /orders/7"],
        ["time,url,status", *["2025-03-03 12:00:00,/orders/7,200"] * 3],
        [
            "http 2025-03-03T12:00:00.1Z app/lb 10.0.0.1:1 10.0.0.2:80 0.1 0.1 0.1 200 200 3 5 "
            '"GET http://a.example:80/orders/7 HTTP/1.1" "curl" - -'
        ],
    ],
)
def test_each_format_with_a_path_has_a_route(log_of, lines):
    assert log_of(lines).sql("SELECT DISTINCT route FROM log").item() == "/orders/{id}"


@pytest.mark.parametrize(
    "keys", [{"path": "/var/lib/7"}, {"db_url": "postgres://db/shop"}, {"xpath": "/html/body"}]
)
def test_other_paths_have_no_route(log_of, keys):
    assert "route" not in log_of([event(**keys)]).sql("SELECT * FROM log")


def test_a_page_may_be_named_like_a_folder(log_of):
    log = log_of([event(method="GET", path="/home/7")])
    assert log.sql("SELECT route FROM log").item() == "/home/{id}"


def test_a_log_keeps_its_own_route(log_of):
    for line in (request("/a/1", "route=show"), event(path="/a/1", route="show")):
        rows = log_of([line], f"{len(line)}.log").sql("SELECT * FROM log")
        assert rows.select("^route.*$").rows() == [("show",)]


def test_a_route_of_its_own_that_comes_late_is_kept_too(log_with_late):
    log = log_with_late(event(path="/a/1"), event(path="/a/1", route="show"))
    assert dict(log.sql("SELECT route, count(*) FROM log GROUP BY 1").rows()) == {
        "/a/{id}": 600,
        "show": 1,
    }

import csv
import gzip
import io
import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source, unpack

CSV = 'id,body\n1,"café, “two”\nlines"\n2,#tag\n'
ROWS = [{"id": 1, "body": "café, “two”\nlines"}, {"id": 2, "body": "#tag"}]


@pytest.fixture
def table_of(write, services):
    return lambda content, name="t.csv", **options: open_source(
        write(content, name), services, kind="table", **options
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", b"\xef\xbb\xbf" + CSV.replace("\n", "\r\n", 2).encode()),
        (
            "t.txt",
            CSV.replace(',"', '\t"').replace(",b", "\tb").replace(",#", "\t#").encode("utf-16"),
        ),
        ("t.csv", '\n id ; body\n1;"café, “two”\nlines"\n\n2;#tag\n;\n'.encode("cp1252")),
        ("t.csv", 'id, body, \n1, "café, “two”\nlines",\n  \n2, #tag,\n'),
        ("t.csv.gz", gzip.compress(CSV.encode())),
        ("t.json", json.dumps(ROWS, indent=2)),
        ("export", "\n\n".join(map(json.dumps, ROWS))),
    ],
    ids=[
        "bom and crlf",
        "utf-16 tabs",
        "windows semicolons",
        "spaces",
        "gzip",
        "json",
        "json lines",
    ],
)
def test_a_table_is_the_same_however_it_was_saved(table_of, name, content):
    assert table_of(content, name).sql("FROM data").to_dicts() == ROWS


def test_a_type_fits_the_whole_column_or_the_text_is_kept(table_of):
    columns = {
        "zip": ("12345", "01234", "01234"),
        "id": ("1", "123456789012345678901", "123456789012345678901"),
        "long": ("1", "9007199254740993", 9007199254740993),
        "amount": ("1", "about 2", "about 2"),
        "price": ("1", "2.5", 2.5),
        "euros": ("1.000", "2,5", 2.5),
        "either": ("01/02/2026", "03/04/2026", "03/04/2026"),
        "day": ("01/02/2026", "13/02/2026", date(2026, 2, 13)),
        "seen": ("1/2/2026 9:00", "2/13/2026 1:05 PM", datetime(2026, 2, 13, 13, 5)),
        "at": ("", "2026-01-02T10:00:00+02:00", datetime(2026, 1, 2, 8, tzinfo=UTC)),
    }
    usual, last, expected = zip(*columns.values(), strict=True)
    table = table_of([";".join(columns), *[";".join(usual)] * 3_000, ";".join(last)])
    assert table.tail(1).head().row(0) == expected
    notes = "\n".join(table._card_().assumptions)
    assert "'amount' is text, since a DOUBLE would lose 'about 2'" in notes
    assert "'either' is text, since values such as '01/02/2026' can be read two ways" in notes


def test_json_keeps_its_strings_long_numbers_and_late_keys(table_of):
    last = {"code": "7", "id": 10**22 + 1, "user": {"name": "Ann"}, "mixed": "x"}
    table = table_of(['{"code": "1", "id": 1, "mixed": 1}'] * 3_000 + [json.dumps(last)], "t.jsonl")
    assert json.loads(table.where("user.name = 'Ann'")[0]) == last | {"id": str(10**22 + 1)}


def test_what_is_left_out_is_on_the_card(table_of):
    table = table_of('"Sales\nin May",,\n\nid,,id\n1,2,3\n,,\n')
    assert list(table) == ['{"id":1,"column1":2,"id_1":3}']
    assert table._card_().assumptions == (
        "Left out: 3 lines above the header of t.csv.",
        "Left out, and not numbered: 1 empty row of t.csv.",
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "t.csv",
            CSV + "3\n4,x\n",
            r"Row 3 of t\.csv, on line 5, has 1 cell, and the header has 2",
        ),
        ("t.csv", CSV + "3,a,b\n", "Row 3 .* has 3 cells"),
        ("t.csv", CSV + '3,"open\n4,x\n', "row 3 .* quotation mark"),
        ("t.csv", "", "is empty"),
        ("t.parquet", CSV, "not a Parquet file"),
        ("t.json", "[ ]", "is empty"),
        ("t.json", "[1, 2]", "array of JSON objects"),
        ("t.jsonl", '{"a": 1}\n{"a": 2}\n{"a": x}\n', r"t\.jsonl.* line 3"),
        ("t.jsonl", '{"id": 1}\n{"ID": 2}\n', "upper and lower case"),
    ],
)
def test_a_file_that_is_no_table_is_explained(table_of, name, content, message):
    with pytest.raises(SourceError, match=message):
        table_of(content, name)


def test_a_file_that_is_rewritten_is_noticed(table_of, write):
    table = table_of(CSV)
    write("id,body\n", "t.csv")
    with pytest.raises(SourceError, match=r"t\.csv has changed"):
        table.head()
    assert table_of("id,body\n").frame().shape == (0, 4)


@settings(max_examples=4, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.tuples(*[st.text(",;|\t\"' \n#\\é").map("x{}".format)] * 2), max_size=4),
    st.sampled_from(",;\t"),
)
def test_any_cells_come_back_as_they_were_written(table_of, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b"), *rows])
    assert table_of(text.getvalue()).sql("FROM data").rows() == rows


def test_the_card_warns_of_a_spreadsheets_total(table_of):
    rows = "item,amount\ntea,2\nTotal recall,3\n"
    assert not table_of(rows)._card_().assumptions
    [note] = table_of(rows + "Grand Total,5\n", "total.csv")._card_().assumptions
    assert note.startswith("A row of total.csv begins 'Grand Total'")


def test_nested_strings_are_never_taken_for_dates(table_of):
    row = {"pkg": {"v": "1-2-3", "DATE,": "01-02-2024", "n": 1}, "days": ["24-01-02"]}
    assert table_of(json.dumps(row), "t.jsonl").sql("FROM data").to_dicts() == [row]


@pytest.mark.parametrize(
    ("rows", "bodies"),
    [
        ('1\t"Cancel it\n2\tis 15"\n3\tok\n', ['"Cancel it', 'is 15"', "ok"]),
        ('1\t"a\tb\nc"\n2\tok\n', ["a\tb\nc", "ok"]),
    ],
)
def test_stray_quotation_marks_join_no_rows_of_tabs(table_of, rows, bodies):
    assert table_of(f"id\tbody\n{rows}", "t.tsv").frame()["body"].to_list() == bodies


def test_versions_stay_apart(table_of):
    assert table_of("version,n\n3.10,3.10\n3.1,1\n").sql("FROM data").row(0) == ("3.10", 3.1)


def test_an_underscore_hides_no_text_file(write, services):
    paths = [write("n\n1\n", "a.csv"), write("n\n2\n", "_b.csv")]
    assert len(open_source(paths, services, kind="table")) == 2


def test_only_a_columns_last_word_makes_it_a_version(table_of):
    table = table_of("conversion,release_fee,appVersion\n0.5,1.5,3.10\n")
    assert table.sql("FROM data").row(0) == (0.5, 1.5, "3.10")


def test_placeholders_are_null_among_numbers_and_dates_but_stay_among_text(table_of):
    marks = ["N/A", "na", "n.a.", "#N/A", "NaN", "NULL", "None", " - ", "--", "?", "#DIV/0!"]
    marks += ["inf", "-inf", "Infinity", "nil", "undefined", "unknown"]
    # The first rows, from which spellings are ruled out, have nothing else.
    rows = [",".join([mark] * 5) for mark in marks] * 100
    table = table_of(["n,price,day,country,all", *rows, "2,1.5,2026-03-14,DE,NA"])
    found = table.sql("SELECT sum(n), avg(price), max(day), count(country), count(#5) FROM data")
    assert found.row(0) == (2, 1.5, date(2026, 3, 14), 1701, 1701)
    [note] = table._card_().assumptions
    assert all(f"{name!r} has 1,700 (" in note for name in ("n", "price", "day"))


def test_json_has_placeholders_too(table_of):
    rows = ['{"n": 1, "x": 0.5, "day": "2026-03-14", "code": "7"}']
    rows += ['{"n": "N/A", "x": NaN, "day": "-", "code": "NA"}']
    assert table_of(rows, "t.jsonl").sql("FROM data").rows() == [
        (1, 0.5, date(2026, 3, 14), "7"),
        (None, None, None, "NA"),
    ]


def test_placeholders_are_counted_over_all_files(write, services):
    paths = [write("n\n1\nN/A\n", "a.csv"), write("n\nN/A\n", "b.csv")]
    table = open_source(paths, services, kind="table")
    assert table.sql("FROM data")["n"].to_list() == [1, None, None]
    assert "'n' has 2 ('N/A')" in repr(table)


def test_a_query_that_names_a_column_is_told_of_its_placeholders(
    table_of, services, tmp_path, capsys
):
    table = table_of("id,Amount\n1,5\n2,N/A\n3,7\n")
    for source in table, unpack(table[:2]._pack_(tmp_path), services):
        source.head(), source.sql("SELECT id FROM data"), source.where("id = 1 -- amount")
        assert capsys.readouterr().err == ""
        source.sql("SELECT * FROM data ORDER BY amount"), source.where("amount > 1")
        said = "Note: The table's placeholders are read as null: 'Amount' has 1 ('N/A').\n"
        assert capsys.readouterr().err == 2 * said


def test_months_may_be_named(table_of):
    table = table_of('day\n2 Mar 2026\n02-MAR-2026\n"March 2, 2026"\n')
    assert table.sql("FROM data")["day"].to_list() == [date(2026, 3, 2)] * 3


@pytest.mark.parametrize("value", ["$1,234.50", "-€5", "9,50 €", "12.5%"])
def test_the_card_warns_of_numbers_with_a_unit(table_of, value):
    table = table_of(f"id;amount\n1;{value}\n")
    assert table.sql("FROM data").row(0) == (1, value)
    assert "'amount' is text, since its numbers have a unit" in repr(table)

import json
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, open_source
from ipyrlm.sources.tables import packing

DATA = {"city": ["Oslo", "Oslo", "Lima", "Oslo"], "sales": [1, 2, 3, 4], "rate": [0.5, None, 1, 2]}


@pytest.fixture(params=["pandas", "polars", "parquet"])
def table(request, tmp_path, services):
    if request.param != "parquet":
        return as_source((pd if request.param == "pandas" else pl).DataFrame(DATA), services)
    pl.DataFrame(DATA).write_parquet(tmp_path / "it's [all].parquet")
    return open_source(tmp_path / "it's [all].parquet", services)


def test_every_table_answers_alike(table):
    assert (len(table), table.head(1).rows()) == (4, [("Oslo", 1, 0.5)])
    assert table.sql("SELECT sum(sales) FROM data WHERE city = 'Oslo'").item() == 7
    assert table._card_().facts["size"] == "4 rows, 3 columns"
    assert table._card_().columns[0].common == ("Oslo", "Lima")
    assert table._text_(100).startswith("city,sales,rate\nOslo,1,0.5\nOslo,2,\n")
    [line] = table._page_(2, 1)
    assert (line.number, line.text) == (3, '{"city":"Lima","sales":3,"rate":1.0}')
    with pytest.raises(SourceError, match="longer than"):
        table._text_(20)
    with pytest.raises(SourceError, match=r"data\(city, sales, rate\)"):
        table.sql("SELECT town FROM data")


def test_frames_with_nothing_in_them_have_cards(services):
    assert as_source(pd.DataFrame(), services)._card_().facts == {"size": "no columns"}
    assert as_source(pl.DataFrame({"note": [None]}), services)._card_().columns[0].name == "note"


def test_a_folder_of_parquet_files_is_one_table(tmp_path, services, hand_over):
    for name in ("a", "b"):
        pl.DataFrame(DATA).write_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert len(hand_over(open_source(tmp_path, services))) == 8


def test_a_frame_reaches_a_child_as_it_was(services, hand_over):
    assert hand_over(as_source(pl.DataFrame(DATA), services)).equals(pl.DataFrame(DATA))
    frame = pd.DataFrame(DATA).assign(
        seen=pd.date_range("2025-03-03", periods=4, tz="Europe/Oslo"),
        took=pd.to_timedelta([1, 2, 3, None], unit="s"),
        size=pd.Categorical(["s", "m", "s", None]),
        stock=pd.array([2**60 + 1, None, 3, 4], dtype="Int64"),
        paid=[True, False, True, True],
    )
    frame[7] = "numbered column"
    for shaped in (frame, frame.set_index(["city", "sales"]), frame[frame.sales > 2]):
        pd.testing.assert_frame_equal(hand_over(as_source(shaped, services)), shaped)


def numbers(view):
    return [(line.file, line.number) for line in view._page_(0, len(view))]


@pytest.mark.parametrize("table", ["pandas"], indirect=True)
def test_a_view_keeps_the_numbers_of_its_rows(table):
    oslo = table.where("city = 'Oslo' AND line > 1")
    assert oslo.frame().drop("file").rows() == [(2, "Oslo", 2, None), (4, "Oslo", 4, 2.0)]
    assert oslo.sql("FROM data").columns == ["city", "sales", "rate"]
    assert oslo.sql("SELECT line FROM data WHERE sales > 2").item() == 4
    assert json.loads(oslo[-1]) == {"city": "Oslo", "sales": 4, "rate": 2}
    assert oslo._text_(99) == "city,sales,rate\nOslo,2,\nOslo,4,2.0\n"
    assert oslo[:0].frame().columns == ["file", "line", "city", "sales", "rate"]


@pytest.fixture
def months(write, tmp_path, services):
    write(["id,note", "1,late", '2,"two', 'lines"', "3,lost"], "months/a.csv")
    write(["id,note"], "months/b.csv")
    write(["note;id;paid", "late again;4.5;true", "fine;5;false"], "months/c.csv")
    write(["Read me"], "months/README")
    return open_source(tmp_path / "months", services, kind="table")


def test_each_file_numbers_its_own_rows(months):
    assert numbers(months.grep("LATE", ignore_case=True)) == [("a.csv", 1), ("c.csv", 1)]
    assert numbers(months.grep("lost", around=1)) == [("a.csv", 2), ("a.csv", 3)]
    assert numbers(months[2:4]) == [("a.csv", 3), ("c.csv", 1)]
    assert list(months.lines(2, 99, "c.csv")) == ['{"id":5.0,"note":"fine","paid":false}']
    assert months.sql("SELECT file, line FROM data WHERE paid").rows() == [("c.csv", 1)]
    assert months._card_().assumptions == ("Left out: 1 file of other sorts (README).",)


def test_chunks_fit_as_the_csv_that_a_model_is_shown(months):
    chunks = months.chunks(40)
    assert [chunk._text_(40).removeprefix("id,note,paid\n") for chunk in chunks] == [
        '1.0,late,\n2.0,"two\nlines",\n',
        "3.0,lost,\n",
        "4.5,late again,True\n",
        "5.0,fine,False\n",
    ]


@pytest.mark.parametrize("most_copied", [0, 10**6])
def test_a_child_has_only_its_rows_under_their_numbers(months, hand_over, monkeypatch, most_copied):
    monkeypatch.setattr(packing, "MAX_COPY_BYTES", most_copied)
    view = months.where("id IN (2, 5)")
    child = hand_over(view)
    assert child._page_(0, 9) == view._page_(0, 9)
    assert numbers(hand_over(child.where("id > 2"))) == [("c.csv", 2)]
    assert (child._anchor_(), len(child.lines(1, file="a.csv"))) == (None, 0)


def test_own_columns_may_have_any_name(tmp_path, services):
    names = ["file", "Line", "_place", "text", "c1", "file_row_number", 'it\'s "^a.*$"', "^.*$"]
    frame = pl.DataFrame({name: [f"{name} 1", f"{name} 2"] for name in names})
    frame.write_parquet(tmp_path / "odd.parquet")
    for table in (open_source(tmp_path / "odd.parquet", services), as_source(frame, services)):
        second = table.where("_place = '_place 2' AND line = 'Line 2'")
        assert second.sql("FROM data").equals(frame[1:])
        assert second.frame().columns == ["file", "line", "file_1", *names[1:]]
        assert (second.frame()["line"].item(), json.loads(second[0])) == (2, frame.to_dicts()[1])


def test_a_frame_is_named_by_its_content_and_stays_as_it_was(services):
    frame = pd.DataFrame(DATA)
    table, same = as_source(frame, services), as_source(frame.copy(), services)
    frame.loc[0, "sales"] = 9
    assert table.head(1)["sales"].item() == 1
    assert table._files() == same._files() != as_source(frame, services)._files()


def test_the_verbs_read_the_longest_text(months, services):
    assert months._text_column() == months._card_().facts["text column"] == "note"
    with pytest.raises(SourceError, match="no column of text"):
        as_source(pl.DataFrame({"n": [1]}), services).label("Odd?", ["yes", "no"])


def test_any_part_of_a_mixed_pandas_column_can_be_read(services):
    frame = pd.DataFrame({"a": pd.Series(["a", True, 2, None], dtype=object)})
    assert as_source(frame, services)[1:].frame()["a"].to_list() == ["True", "2", None]
    assert frame["a"][1] is True


def test_numbers_of_several_python_types_stay_numbers(services):
    frame = pd.DataFrame({"a": [Decimal("1.5"), 2]})
    assert as_source(frame, services).sql("SELECT sum(a) FROM data").item() == Decimal("3.5")

import pandas as pd
import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, open_source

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
    assert table._card_().facts == {"size": "4 rows, 3 columns"}
    assert table._card_().columns[0].common == ("Oslo", "Lima")
    assert table._text_(100).startswith("city,sales,rate\nOslo,1,0.5\nOslo,2,\n")
    assert [(line.number, line.text) for line in table._page_(2, 1)] == [(3, "Lima, 3, 1.0")]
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

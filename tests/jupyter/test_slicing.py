"""Merged views and joins, from a model's cell through a confined child to checked citations."""

import pytest

from driving import by_question, cell

pytestmark = pytest.mark.slow

PAY = """\
2026-03-01 10:00:02,500 ERROR pay: charge refused
java.io.IOException: connection lost
"""


def checked(answer):
    evidence = [each for claim in answer["claims"] for each in claim["evidence"]]
    assert all(each["reference_ok"] for each in evidence)
    return [each["excerpt"].split(": ")[-1] for each in evidence]


def test_a_child_reads_joins_writes_and_cites_a_story(nb, server):
    (nb.folder / "pay.log").write_text(PAY)
    nb.ok("log = rlm_open(['app.log', 'pay.log'])")
    child = """
owners = pl.DataFrame({'component': ['db'], 'team': ['storage']})
query = 'SELECT file, line FROM log JOIN o USING (component) WHERE team = ?'
rows = context.sql(query, ['storage'], o=owners)
saved = pl.read_parquet(context.write('story.parquet'))
FINAL([context.frame()['file'].to_list(), len(saved)],
      claims=[claim('In order.', context), claim('Owned.', rows)])"""
    root = "a = sub_RLM('Story', log.grep('lost').by_time())\nFINAL(a.value, claims=a.claims)"
    server.respond = by_question(Root=[cell(root)], Story=[cell(child)])
    answer = nb.ok("%%rlm --approve auto\nRoot").answer
    assert answer["value"] == [["app.log", "pay.log", "app.log"], 3]
    assert checked(answer) == ["connection lost"] * 5


def test_a_result_is_cited_in_its_own_source_though_another_has_its_name(nb, server):
    (nb.folder / "other").mkdir()
    (nb.folder / "other/app.log").write_text(PAY)
    nb.ok("other = rlm_open('other/app.log')")
    code = "FINAL('x', claims=[claim('First.', other.sql('SELECT file, line FROM log'))])"
    server.respond = by_question(Which=[cell(code)])
    [excerpt] = checked(nb.ok("%%rlm\nWhich of @log and @other?").answer)
    assert excerpt == "charge refused"

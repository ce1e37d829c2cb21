"""Which of a log's messages are so alike that a model need label only one of them.

A template is too coarse for that. It is made from a message's first line, and it hides words, so
every ticket that opens with "Hi," has the same one.
"""

from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.database import literal
from ipyrlm.sources.log_schema import KEY, KEY_CHARS
from ipyrlm.sources.meaning.log_codes import codes_in
from ipyrlm.sources.records import Records, Texts

MANY_KINDS = 2_000
MANY_VARIANTS = 100

_COLUMNS = ("level", "message", "text")
_WITH_LATER_LINES = r"concat(message, regexp_extract(text, '(?s)\n.*'))"
_TEXT = f"concat_ws(' ', level, {_WITH_LATER_LINES})"
_BEYOND_THE_KEY = rf"""CASE
    WHEN contains(text, chr(10)) OR contains(message, chr(10)) OR length(message) > {KEY_CHARS}
    THEN regexp_replace({_WITH_LATER_LINES}, '^[^\n]{{0,{KEY_CHARS}}}|\w*\d\w*', '', 'g') END"""


def message_texts(log: Records, exact: bool) -> Texts:
    """Messages are of one kind if they differ only in ids, and in numbers that are not codes.

    If that leaves very many kinds, a template with free text, such as users' names, is one kind.
    """
    if exact:
        return Texts(_COLUMNS, _TEXT, f"hash({_TEXT})")
    columns, key, caveat = (*_COLUMNS, "template", KEY), KEY, ""
    with log._records(columns) as database:
        codes = codes_in(database)
        variants = database.fetch(
            f"""SELECT template, count(DISTINCT hash({KEY})) AS variants FROM _records
                GROUP BY ALL ORDER BY variants DESC, template"""
        )
    wide = variants.filter(variants["variants"] >= MANY_VARIANTS)["template"]
    if variants["variants"].sum() > MANY_KINDS and len(wide):
        caveat = (
            f"One message stands for all in {counted(len(wide), 'template')} whose words vary, "
            f"such as {one_line(wide[0], 100)!r}. If those words matter, pass column='message'."
        )
        print(caveat)
        key = f"if(template IN ({', '.join(map(literal, wide))}), template, {KEY})"
    kind = f"hash(level, {key}, {codes.sql}, {_BEYOND_THE_KEY})"
    return Texts(columns, _TEXT, kind, caveat, family=f"hash(template, {_BEYOND_THE_KEY})")

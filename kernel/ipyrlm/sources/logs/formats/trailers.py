"""The `key=value` pairs that follow the usual fields of an access log."""

import polars as pl

from ipyrlm.sources.logs.formats.regexes import QUOTED

# Stricter than logfmt's, since a token in Base64 may end in `=` too.
KEY = "[A-Za-z_][0-9A-Za-z_.-]{0,39}="
POSSIBLE_KEY = rf"[ \t,;|\[(]{KEY}"
# nginx lists each upstream that it tried, as in `urt=0.5, 0.1`. Commas may also part the pairs.
VALUE = f"({QUOTED}|'[^']*'|[^ ]*?(?:(?:,| :) [^ =]+?)*)(?:[,;] [^ =]+=| |[,;]?$)"

_IN_BRACKETS = rf"(^| )(?:\[({KEY}.*?)\]|\(({KEY}.*?)\))( |$)"
_WITHOUT_SPACES = f'^(?:{QUOTED} |[^ ="]+ )*{KEY}(?:{QUOTED}|[^ /="]*)[,;|]{KEY}'
_QUOTED_OR_MARK = f"({QUOTED})|[,;|]({KEY})"


def spaced(trailers: pl.Series) -> pl.Series:
    """With spaces between the pairs, where the log has tabs, commas or brackets around them."""
    if not trailers.str.contains(rf"\t|[,;|\[(]{KEY}").any():
        return trailers
    text = pl.first().str.replace_all("\t", " ", literal=True)
    text = text.str.replace_all(_IN_BRACKETS, "$1$2$3$4")
    # Among pairs that spaces part, a comma belongs to its value, as in `args=a,b=2 rt=1`.
    unquoted = text.str.replace_all(QUOTED, '""')
    is_tight = text.str.contains(_WITHOUT_SPACES) & ~unquoted.str.contains(f"=.* {KEY}")
    parted = pl.when(is_tight).then(text.str.replace_all(_QUOTED_OR_MARK, "$1 $2")).otherwise(text)
    return trailers.to_frame().select(parted).to_series()

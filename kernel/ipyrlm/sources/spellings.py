"""How numbers and missing values are written, in tables and logs alike.

Each is a regular expression without anchors, valid in both RE2 (DuckDB) and Rust's regex (Polars).
"""

PLACEHOLDER = (
    r"(?i:n/?a|n\.a\.?|-?nan|null|none|nil|undefined|unknown|--?|\?|[-+]?inf(?:inity)?"
    r"|\\N|<na>|nat|k\.a\.|#(?:n/a|nv|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!|error!))"
)
"""What stands where a value is missing. Those with a `#` are a spreadsheet's errors."""

# A leading zero marks a code, such as a zip code. A double holds 15 digits exactly.
_WHOLE = r"(0|[1-9]\d{0,14})"

INTEGER = r"-?(0|[1-9]\d*)"
POINT = rf"-?({_WHOLE}(\.\d+)?|\.\d+|\d(\.\d+)?[eE][-+]?\d\d?)"
"""1234.5"""
THOUSANDS = rf"-?({_WHOLE}|[1-9]\d{{0,2}}(,\d{{3}}){{1,4}})(\.\d+)?"
"""1,234.5"""
COMMA = rf"-?({_WHOLE}|[1-9]\d{{0,2}}(\.\d{{3}}){{1,4}})(,\d+)?"
"""1.234,5"""

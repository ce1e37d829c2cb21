"""The column `route`: a request's path with its ids left out, so that requests can be grouped."""

import re

import polars as pl

ROUTE = "route"
ID = "{id}"

# How a column of request paths is named, in lower case and without punctuation. The best first.
_NAMES = ("path", "uristem", "ur[il]", "httptarget", "endpoint", "request(?:line)?")
_OTHER_NAMES = re.compile(
    "refer|redirect|return|callback|image|avatar|base|dir|classpath|^xpath"
    "|(?<!pro)file|(?<!cata)log|(?<!re)source"
)
_OF_A_REQUEST = re.compile("(?:method|verb)$")
_METHOD, _ORIGIN = "(?:[A-Z]+ )?", "(?:[A-Za-z0-9]+://[^/?# ]*)?"
_ON_DISK = "^/(?:var|etc|usr|home|tmp|opt|proc|sys|dev|mnt|srv|run|bin|lib|Users)/"

_IDS = (
    "[0-9]+(?:[,:_-][0-9]+)*",
    r"[0-9]+(?:\.[0-9]+){3}",
    "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]+){4}",
    "[0-9A-Fa-f]{7,}",
    "[A-Za-z]+[_-][0-9]+|[A-Z]+[0-9]{3,}",
    "[^./]*[0-9]{4}[^./]*",
    r"[^/]+(?:@|%40)[A-Za-z][^/]*\.[A-Za-z]+",
    # Letters and digits that alternate more than they do in v1beta1 or x86_64.
    "[A-Za-z_-]*(?:[0-9]+[A-Za-z]+){2}[0-9][0-9A-Za-z_-]*",
)
_ID = f"(?:{'|'.join(_IDS)})"
_EXTENSION = r"((?:\.[A-Za-z][A-Za-z0-9]{1,4})+)$"
# These have the form of a hash and of an e-mail address.
_NO_ID = r"^[a-f]{7}$|@.*\.(?:png|jpe?g|gif|svg|webp|js|css)$"


def names_of_paths(names: list[str]) -> list[str]:
    """Those of these columns that may hold a request's path, the likeliest first."""
    plain = {name: re.sub("[^a-z]", "", name.lower()) for name in names}
    kept = sorted((name for name in names if not _OTHER_NAMES.search(plain[name])), key=len)
    return [name for ending in _NAMES for name in kept if re.search(f"{ending}$", plain[name])]


def are_paths(texts: pl.Series, fields: list[str]) -> bool:
    """Whether most are what is requested of a server: paths, URLs or request lines."""
    texts = texts.drop_nulls()
    is_path = texts.str.contains(f"^{_METHOD}(?:(?i:https?|wss?|grpcs?)://[^/?# ]*)?/")
    # Beside a method, /home/feed is a page.
    if not any(_OF_A_REQUEST.search(name.lower()) for name in fields):
        is_path &= ~texts.str.contains(_ON_DISK)
    return 2 * int(is_path.sum()) > len(texts)


def of(requests: pl.Series) -> pl.Series:
    paths = requests.str.replace_all("(?s)[?#].*| HTTP/.*|;[^/?# ]*", "")
    # Most logs have few different paths, and the rest is the costly part.
    different = paths.drop_nulls().unique()
    segments = different.str.replace(f"^{_METHOD}{_ORIGIN}", "").replace("", "/").str.split("/")
    segment = pl.element()
    masked = pl.when(_is_id(segment)).then(pl.lit(ID)).otherwise(segment)
    routes = segments.list.eval(masked).list.join("/")
    # The id in a file's name, as in 1234.json, or its fingerprint, as in app.3f2a9c1b.js.
    routes = routes.str.replace(f"/{_ID}{_EXTENSION}", f"/{ID}$1")
    routes = routes.str.replace(f"([.-])[0-9a-f]{{8,}}{_EXTENSION}", f"${{1}}{ID}$2")
    # An id with a verb, as in Google's 7:cancel, or as a key, as in OData's Products(7).
    routes = routes.str.replace("/[0-9]+(:[a-z][A-Za-z]+)$", f"/{ID}$1")
    routes = routes.str.replace_all(rf"\((?:{_ID}|'[^'/]*')\)", f"({ID})")
    return paths.replace_strict(different, routes, default=None, return_dtype=pl.String)


def _is_id(segment: pl.Expr) -> pl.Expr:
    has = segment.str.contains
    # A random token is longer than a word, and unlike getS3BucketPolicy it is not made of words.
    is_long = has("^[0-9A-Za-z_=%-]*[0-9A-Za-z]{14}[0-9A-Za-z_=%-]*$")
    is_random = has("[0-9][a-z]") | (has("[0-9][A-Z]") & ~has("[A-Z][a-z]{4}"))
    return (has(f"^{_ID}$") & ~has(_NO_ID)) | (is_long & is_random)

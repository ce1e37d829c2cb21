"""Which language a file is in, going by its name."""

from typing import NamedTuple


class Grammar(NamedTuple):
    wheel: str
    """The grammar is in the package `tree_sitter_<wheel>`."""
    function: str
    """The function of that package that returns it."""
    queries: tuple[str, ...]
    """The files in `queries/` that find its definitions and imports."""
    family: str
    """Files of one family can use one another's names."""


GRAMMARS = {
    "python": Grammar("python", "language", ("python",), "python"),
    "javascript": Grammar("javascript", "language", ("javascript",), "js"),
    "typescript": Grammar("typescript", "language_typescript", ("javascript", "typescript"), "js"),
    "tsx": Grammar("typescript", "language_tsx", ("javascript", "typescript"), "js"),
    "go": Grammar("go", "language", ("go",), "go"),
    "rust": Grammar("rust", "language", ("rust",), "rust"),
    "java": Grammar("java", "language", ("java",), "java"),
    "c": Grammar("c", "language", ("c",), "c"),
    "cpp": Grammar("cpp", "language", ("c", "cpp"), "c"),
}
"""The keys are ast-grep's names for these languages."""

_CODE = {
    "python": "py pyi pyw ipynb",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c h",
    "cpp": "cc cpp cxx c++ hh hpp hxx cu",
    "csharp": "cs",
    "kotlin": "kt kts",
    "scala": "scala",
    "swift": "swift",
    "ruby": "rb",
    "php": "php",
    "r": "r",
    "julia": "jl",
    "lua": "lua",
    "perl": "pl pm",
    "haskell": "hs",
    "elixir": "ex exs",
    "dart": "dart",
    "vue": "vue",
    "shell": "sh bash zsh",
    "sql": "sql",
    "terraform": "tf",
}
_OTHER = {
    "markdown": "md",
    "rst": "rst",
    "html": "html htm",
    "css": "css scss",
    "json": "json",
    "yaml": "yaml yml",
    "toml": "toml",
    "xml": "xml",
}
_BY_SUFFIX = {end: name for name, ends in (_CODE | _OTHER).items() for end in ends.split()}
# The C++ grammar reads C headers too, and a header's name does not say which it is.
_SPECIAL_GRAMMARS = {"tsx": "tsx", "h": "cpp"}


def suffix_of(path: str) -> str:
    _, dot, suffix = path.rpartition(".")
    return suffix.lower() if dot else ""


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(suffix_of(path))


def is_code(path: str) -> bool:
    return language_of(path) in _CODE


def grammar_of(path: str) -> str | None:
    grammar = _SPECIAL_GRAMMARS.get(suffix_of(path)) or language_of(path)
    return grammar if grammar in GRAMMARS else None

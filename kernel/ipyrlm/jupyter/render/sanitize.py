"""Strip the rich outputs of a model's code of everything that could run or fetch.

Our widgets need the cell that holds them to be trusted, and a browser runs whatever a trusted cell
holds. So the model's outputs keep only the forms that can neither run nor fetch anything.
"""

from base64 import b64encode
from collections import deque
from typing import Any

from ipyrlm.jupyter.render.safe_markdown import formatted, is_data, verbatim

_IMAGES = ("image/png", "image/jpeg")
_TABLES = {"table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td"}
_TEXT = {"p", "br", "hr", "div", "span", "pre", "code", "small", "b", "strong", "i", "em"}
_LISTS = {"ul", "ol", "li", "dl", "dt", "dd"}
_SPANS = {"colspan", "rowspan"}
_our_own: deque[str] = deque(maxlen=20)


def vouch_for(html: str) -> None:
    """Let through a view that the kernel has just drawn from its own templates."""
    _our_own.append(html)


def harmless(content: dict[str, Any]) -> dict[str, Any]:
    """The content of a display message, with only its safe forms."""
    data = content["data"]
    text = str(data.get("text/plain", ""))
    kept: dict[str, Any] = {"text/plain": text}
    for mime in _IMAGES:
        if isinstance(image := data.get(mime), bytes | str):
            kept[mime] = _base64(image)
    html = data.get("text/html")
    if html in _our_own:
        kept["text/html"] = html
    # Unstyled HTML reads worse than the plain text, except for a table, or if that is a bare repr.
    elif isinstance(html, str) and ('class="dataframe"' in html or text[:1] in ("", "<")):
        kept["text/html"] = _cleaned(html)
    elif isinstance(svg := data.get("image/svg+xml"), str):
        # As an image, SVG runs no script and loads nothing.
        source = f"data:image/svg+xml;base64,{b64encode(svg.encode(errors='replace')).decode()}"
        kept["text/html"] = f'<img alt="A drawing" src="{source}">'
    elif isinstance(markdown := data.get("text/markdown"), str):
        kept["text/markdown"] = formatted(markdown)
    return content | {"data": kept, "metadata": _sizes(content.get("metadata") or {})}


def as_html(answer: str) -> str:
    """The text of an answer, as its Markdown cell would render."""
    import mistune

    return _cleaned(str(mistune.html(verbatim(answer) if is_data(answer) else formatted(answer))))


def _cleaned(html: str) -> str:
    import nh3

    attributes = {"*": set(), "td": _SPANS, "th": _SPANS}
    whole = html.encode(errors="replace").decode()
    body = nh3.clean(whole, tags=_TABLES | _TEXT | _LISTS, attributes=attributes)
    return f'<div class="mathjax_ignore tex2jax_ignore">{body}</div>'


def _base64(image: bytes | str) -> str:
    if isinstance(image, bytes):
        return b64encode(image).decode()
    return "".join(image.split()) if set(image).isdisjoint("<>\"'") else ""


def _sizes(metadata: dict[str, Any]) -> dict[str, Any]:
    """Keep only images' sizes, which a figure drawn for a high-density screen needs."""
    return {
        mime: {side: n for side in ("width", "height") if isinstance(n := given.get(side), int)}
        for mime in _IMAGES
        if isinstance(given := metadata.get(mime), dict)
    }

"""Stacked bars as an SVG image, which still shows where a front end strips styles and markup."""

from base64 import b64encode
from collections.abc import Iterable, Sequence


def stacked_bars(series: Iterable[tuple[str, Sequence[int]]], top: float, height: int) -> str:
    """A data URL. Each series has a colour and a count for each bar, and `top` fills the height."""
    paths: list[str] = []
    levels: list[float] = []
    for colour, counts in series:
        levels = levels or [height] * len(counts)
        shapes = []
        for bar, count in enumerate(counts):
            if count:
                size = max(round(height * count / top, 1), 1.5)  # A single error must be seen.
                levels[bar] -= size
                shapes.append(f"M{bar} {levels[bar]:.4g}h.86v{size:g}h-.86z")
        paths.append(f'<path fill="{colour}" d="{"".join(shapes)}"/>')
    frame = f'viewBox="0 0 {len(levels)} {height}" preserveAspectRatio="none"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>{"".join(paths)}</svg>'
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"

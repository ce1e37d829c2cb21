"""An estimate, with a few texts under each label. The user can correct them and run it again."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from ipyrlm.core.events import Event, Notice, Progress
from ipyrlm.jupyter.render.bundles import render
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.sources.meaning.estimate import Counts, Review

TEXTS_AT_A_TIME = 3
_MOST_ROWS = 60

BetweenCells = Callable[[Callable[[Event], None]], AbstractContextManager[None]]
"""Lets a view call a model, and hands it that run's events."""


class EstimateReview(LiveView):
    sheet = "estimate"

    def __init__(self, counts: Counts, review: Review, between_cells: BetweenCells) -> None:
        super().__init__()
        self._counts, self._review = counts, review
        self._between_cells = between_cells
        self._first_examples = review.examples
        self._corrections: dict[str, str] = {}
        self._shown = dict.fromkeys(review.labels, TEXTS_AT_A_TIME)
        self._status = ""
        self.keep_alive()

    def html(self, *, live: bool) -> str:
        review, counts = self._review, self._counts
        under: dict[str, list[tuple[int, str, str]]] = {label: [] for label in review.labels}
        for number, (text, label) in enumerate(review.labelled.items()):
            under[label].append((number, text, self._corrections.get(text, label)))
        return render(
            "estimate",
            live=live,
            review=review,
            columns=counts.columns,
            rows=counts.head(_MOST_ROWS).rows(),
            row_count=len(counts),
            widest=counts["high"].max() or 1,
            under=under,
            shown=self._shown,
            corrections=len(self._corrections),
            to_keep="" if review.examples == self._first_examples else repr(review.examples),
            status=self._status,
        )

    def text(self) -> str:
        return repr(self._counts)

    def act(self, action: str, value: str) -> None:
        review = self._review
        if action == "more":
            self._shown[review.labels[int(value)]] += 2 * TEXTS_AT_A_TIME
        elif action == "correct":
            text_number, label_number = map(int, value.split())
            text, label = list(review.labelled)[text_number], review.labels[label_number]
            self._corrections[text] = label
            if label == review.labelled[text]:
                del self._corrections[text]
        elif action == "again" and self._corrections:
            self._run_again()

    def _run_again(self) -> None:
        try:
            with self._between_cells(self._show):
                self._counts, self._review = self._review.again(
                    self._review.examples | self._corrections
                )
            self._corrections = {}
        finally:
            self._status = ""
            self.redraw()

    def _show(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._status = event.text
        elif isinstance(event, Progress):
            self._status = f"{event.label}: {event.done / event.total:.0%}"
        else:
            return
        self.redraw()

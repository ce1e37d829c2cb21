"""How much data a baseline's call may show."""

from types import SimpleNamespace

from ipyrlm.core.chat import ModelInfo
from ipyrlm.core.settings import Settings
from ipyrlm.evals.room import likely_tokens, tokens_for_data
from ipyrlm.evals.tasks import Problem


def room(name, timeout):
    model = SimpleNamespace(info=ModelInfo(name=name, window=8_192), max_output_tokens=1_024)
    task = SimpleNamespace(model=model, run=SimpleNamespace(settings=Settings(timeout=timeout)))
    return tokens_for_data(task, Problem(question="Why?", corpus="app.log", answer=1))


def test_numbers_take_more_tokens_than_prose():
    assert likely_tokens("The disk was full again") == 5
    assert likely_tokens("2026-03-02 10:00:00,123") == 14


def test_only_the_embedded_model_is_shown_less_for_a_short_deadline():
    assert room("local/any", 90) < room("local/any", 900) == room("deepseek/any", 90)

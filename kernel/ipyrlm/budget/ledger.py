"""A tree of accounts: the kernel's lifetime at the top, then each run, then its children.

In every account, at every moment, spent + reserved + held <= ceiling. Only a replay, which costs
nothing and is never refused, can take an account past that.

Everything runs on one event loop, and nothing awaits between checking for room and taking it, which
makes a reservation atomic.
"""

import asyncio
import math
from collections.abc import Iterator
from functools import reduce
from typing import Self

from ipyrlm.core.answer import Usage, dollars
from ipyrlm.core.errors import LimitReached
from ipyrlm.core.settings import Settings, how_to_raise

NANO = 10**9
UNLIMITED = 10**30
_TOKENS, _MONEY, _CALLS, _CELLS = range(4)


class Amount:
    """Tokens, money, model calls and tool calls, in that order.

    All are whole numbers, with money in billionths of a dollar, so that sums never drift.
    """

    __slots__ = ("parts",)
    SETTINGS = ("token_budget", "max_cost", "max_calls", "max_tool_calls")
    """The setting that limits each part."""

    def __init__(self, tokens: int = 0, nanos: int = 0, calls: int = 0, tool_calls: int = 0):
        self.parts = (tokens, nanos, calls, tool_calls)

    @classmethod
    def of(cls, usage: Usage) -> Self:
        nanos = round((usage.cost or 0) * NANO)
        tokens = usage.input_tokens + usage.output_tokens
        return cls(tokens, nanos, usage.model_calls, usage.tool_calls)

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(*map(int.__add__, self.parts, other.parts))

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(*map(int.__sub__, self.parts, other.parts))

    def scaled(self, factor: float) -> "Amount":
        return Amount(*(math.floor(part * factor) for part in self.parts))

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(*map(min, self.parts, other.parts))

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(*map(max, self.parts, other.parts))

    def first_over(self, room: "Amount") -> int | None:
        """The index of the first part that does not fit in `room`, or None if all fit."""
        pairs = enumerate(zip(self.parts, room.parts, strict=True))
        return next((index for index, (need, have) in pairs if need > max(have, 0)), None)


_NO_LIMIT = Amount(UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED)


class Account:
    def __init__(self, ceiling: Amount, parent: "Account | None" = None) -> None:
        self.ceiling = ceiling
        self.parent = parent
        self.usage = Usage()
        self.spent = Amount()
        self._reserved = Amount()
        self._held = Amount()
        self._own_hold = Amount()
        self._takes_options: bool = parent._takes_options if parent else True
        self._settled: asyncio.Event = parent._settled if parent else asyncio.Event()

    @classmethod
    def for_lifetime(cls) -> Self:
        return cls(_NO_LIMIT)

    def for_run(self, settings: Settings, *, takes_options: bool = True) -> "Account":
        """Open a run's account under the kernel's lifetime account."""
        self.ceiling = Amount(UNLIMITED, round(settings.lifetime_cost * NANO), UNLIMITED, UNLIMITED)
        nanos = round(settings.max_cost * NANO)
        limits = Amount(settings.token_budget, nanos, settings.max_calls, settings.max_tool_calls)
        account = Account(limits, self)
        account._takes_options = takes_options
        return account

    @property
    def share_used(self) -> float:
        """The fraction spent of whichever limit is closest to being reached."""
        pairs = zip(self.spent.parts, self.ceiling.parts, strict=True)
        return max(spent / max(ceiling, 1) for spent, ceiling in pairs)

    @property
    def dollars_committed(self) -> float:
        """What is spent, and the most that the calls under way can cost."""
        return (self.spent + self._reserved).parts[_MONEY] / NANO

    def tally(self) -> "Account":
        """A child account with no limit of its own, which only counts its usage separately."""
        return Account(_NO_LIMIT, self)

    def carve(self, siblings: int, floor: Amount) -> "Account":
        """A child account with an equal share of what is left, but at least `floor` if possible.

        Each of the siblings gets one share, and one stays with the parent. A share is a ceiling and
        not a transfer, so what a child does not spend is still its parent's.
        """
        left = self._left()
        return Account(left.scaled(1 / (siblings + 1)).at_least(floor).at_most(left), self)

    def left_in_words(self, less: Amount, with_money: bool) -> list[str]:
        """What is left of each limit once `less` is taken off, such as "3 of 500 model calls"."""
        left = reduce(Amount.at_most, (a.ceiling - a.spent for a in self._self_and_ancestors()))
        left = (left - less).at_least(Amount())
        ceiling = self.ceiling.at_least(Amount())
        shown = (_CALLS, _MONEY, _TOKENS, _CELLS) if with_money else (_CALLS, _TOKENS, _CELLS)
        return [f"{_number(index, left)} of {_with_unit(index, ceiling)}" for index in shown]

    def has_room_for(self, amount: Amount) -> bool:
        return all(
            amount.first_over(account._left()) is None for account in self._self_and_ancestors()
        )

    def admit(self, batch: Amount) -> None:
        """Refuse a whole batch if even its smallest possible cost is more than is left."""
        for account in self._self_and_ancestors():
            if (index := batch.first_over(account._left())) is not None:
                left = _number(index, account._left().at_least(Amount()))
                raise account._refusal(
                    index,
                    f"This batch needs at least {_with_unit(index, batch)}, which is more than is "
                    f"left ({left} of {account._limit_in_words(index)}). Nothing was spent on it. "
                    "Make it smaller; an answer that then leaves data out is partial.",
                )

    async def reserve(self, amount: Amount) -> None:
        """Reserve `amount`, or raise `LimitReached`.

        If only other reservations are in the way, wait for them to be settled.
        """
        while True:
            for account in self._self_and_ancestors():
                if (index := amount.first_over(account._left())) is not None:
                    raise account._reached(index, amount)
            if all(
                amount.first_over(a._left() - a._reserved) is None
                for a in self._self_and_ancestors()
            ):
                break
            await self._settled.wait()
        for account in self._self_and_ancestors():
            account._reserved += amount

    def settle(self, reserved: Amount, usage: Usage) -> None:
        """Release a reservation, and charge what was really used."""
        spent = Amount.of(usage)
        for account in self._self_and_ancestors():
            account._reserved -= reserved
            account.spent += spent
            account.usage += usage
        self._wake()

    def count_replayed(self, usage: Usage) -> None:
        """A replay is free, but counts against the run's limits so that the run goes as before."""
        for account in self._self_and_ancestors():
            if account.parent is not None:
                account.spent += Amount.of(usage)

    def hold_back(self, amount: Amount) -> None:
        """Keep `amount`, or as much as is free, from being reserved. It replaces the last hold."""
        for account in self._self_and_ancestors():
            account._held -= self._own_hold
            amount = amount.at_most(account._left() - account._reserved).at_least(Amount())
        self._own_hold = amount
        for account in self._self_and_ancestors():
            account._held += amount
        self._wake()

    def _left(self) -> Amount:
        return self.ceiling - self.spent - self._held

    def _self_and_ancestors(self) -> Iterator["Account"]:
        account: Account | None = self
        while account is not None:
            yield account
            account = account.parent

    def _wake(self) -> None:
        self._settled.set()
        self._settled.clear()

    def _reached(self, index: int, amount: Amount) -> LimitReached:
        spent, need = _with_unit(index, self.spent), _with_unit(index, amount)
        detail = f" ({spent} used; the next call could take {need})" if index < _CALLS else ""
        return self._refusal(index, f"Reached {self._limit_in_words(index)}{detail}.")

    def _refusal(self, index: int, why: str) -> LimitReached:
        setting = Amount.SETTINGS[index] if self.parent else "lifetime_cost"
        how = how_to_raise(setting, takes_options=self._takes_options)
        return LimitReached(f"{why} {how}", setting)

    def _limit_in_words(self, index: int) -> str:
        if self.parent is None:
            whose = "this kernel's lifetime limit"
        elif self.parent.parent is None:
            whose = "the limit"
        else:
            whose = "this child's allowance"
        return f"{whose} of {_with_unit(index, self.ceiling)}"


def _number(index: int, amount: Amount) -> str:
    number = amount.parts[index]
    return dollars(number / NANO) if index == _MONEY else f"{number:,}"


def _with_unit(index: int, amount: Amount) -> str:
    return _number(index, amount) + (" tokens", "", " model calls", " cells")[index]

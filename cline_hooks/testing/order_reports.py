"""What an ordering check says: its report, its error and its warning."""

from __future__ import annotations

import decimal
from collections.abc import Iterable, Sequence

import attrs

from ..data.errors import ClineHooksError
from .mends import Mend
from .trials import Trial

_ASSUMPTIONS = (
    "This assumes that the plugins are deterministic, that they share no state except through the hooks, and that "
    "nothing depends on the order of context blocks or of plugins that change nothing. Random orders agreed."
)


class VacuousCheckWarning(UserWarning):
    """A check passed, but it could not have failed, so it shows nothing."""


@attrs.frozen
class OrderReport:
    """What a search covered. `plugins` are those with hooks or builders; `first` is a trial in the given order.

    `exhaustive` says that every allowed order is covered, and `orders` is then their number; otherwise it counts those
    that were played. `trials` counts the runs. `reached`, `ran` and `refused` count the calls in them that got as far
    as the hooks, and what became of those. `steered` names the plugins that changed, added or refused something.
    `method` is `played` if each order had a trial, `proved` if a few stood for the rest, `sampled` if that was not
    possible, for this `reason`, or `stopped` at a fault.
    """

    plugins: tuple[str, ...]
    orders: int
    exhaustive: bool
    scripts: int = 1
    first: Trial | None = attrs.field(default=None, repr=False)
    trials: int = attrs.field(default=0, kw_only=True)
    reached: int = attrs.field(default=0, kw_only=True)
    ran: int = attrs.field(default=0, kw_only=True)
    refused: int = attrs.field(default=0, kw_only=True)
    steered: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    method: str = attrs.field(default="played", kw_only=True)
    reason: str | None = attrs.field(default=None, kw_only=True)

    def __str__(self) -> str:
        how = "stopped at a fault, after" if self.method == "stopped" else "sampled:"
        covered = count(self.orders, "allowed order")
        if self.exhaustive:
            how, covered = "exhaustive:", "the only allowed order" if self.orders == 1 else f"all {covered}"
        scripts = f", with {self.scripts} scripts" if self.scripts > 1 else ""
        lines = [f"The search was {how} {covered} of {count(len(self.plugins), 'plugin')}{scripts}."]
        lines += [f"That is no proof, as {self.reason}."] if self.reason else []
        lines += [_ASSUMPTIONS] if self.method == "proved" else []
        calls = f"{count(self.reached, 'call')} reached the hooks: {self.ran:,} ran and {self.refused:,} did not"
        steered = f"These plugins steered: {', '.join(self.steered)}." if self.steered else "No plugin steered."
        return "\n".join([*lines, f"In {count(self.trials, 'trial')}, {calls}. {steered}"])


class OrderError(ClineHooksError, AssertionError):
    """An ordering property does not hold.

    `orders` are the two that disagree, shrunk to the fewest plugins, or one if no order helps. Each of `mends` has
    been tried on all the plugins.
    """

    def __init__(
        self, lines: Iterable[str], orders: Sequence[tuple[str, ...]], mends: Sequence[Mend], report: OrderReport
    ) -> None:
        super().__init__("\n".join([*lines, str(report)]))
        self.orders = tuple(orders)
        self.mends = tuple(mends)
        self.report = report

    @property
    def plugins(self) -> frozenset[str]:
        """The plugins that it takes to show the fault."""
        return frozenset(self.orders[0])


def count(number: int, noun: str) -> str:
    """Such as `1 plugin`, `1,200 trials` or `3.0e+64 orders`."""
    return f"{f'{number:,}' if number < 10**12 else f'{decimal.Decimal(number):.1e}'} {noun}{'s' * (number != 1)}"

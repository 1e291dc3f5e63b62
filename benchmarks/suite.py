"""What a benchmark is, and what it is given."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property

import attrs

from .agents.cline import ClineWorker
from .measuring import Case
from .peers import Peer
from .targets import Target

US = "cline_hooks"
US_ON_ASYNCIO = "cline_hooks (asyncio)"
BACKENDS = {US: "trio", US_ON_ASYNCIO: "asyncio"}


class Run(ExitStack):
    """One run of the suite. A context that a benchmark enters on it lasts until the run ends."""

    def __init__(self, tiny: bool) -> None:
        super().__init__()
        self.tiny = tiny
        self.skipped: dict[str, str] = {}

    def size(self, full: int, *, tiny: int) -> int:
        """How much work to do."""
        return tiny if self.tiny else full

    def has(self, peer: Peer) -> bool:
        """Whether `peer` can be measured. If not, the report will say why."""
        if reason := peer.why_missing():
            self.skipped[peer.name] = reason
        return not reason

    @cached_property
    def cline(self) -> ClineWorker:
        """The Node process that runs Cline, started on first use."""
        return self.enter_context(ClineWorker.start())


@attrs.frozen
class Benchmark:
    """Cases that are measured in turn, and the targets that their figures should meet."""

    cases: Callable[[Run], Iterable[Case]]
    targets: Sequence[Target]

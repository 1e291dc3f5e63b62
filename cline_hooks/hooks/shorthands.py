"""The three short answers. They stand apart so that a guard which needs no other is quick to import."""

import attrs


@attrs.frozen
class Stop:
    """Abort the run. Any steering hook may answer this."""

    reason: str | None = None


@attrs.frozen
class Skip:
    """Refuse one tool call and tell the model why; the run goes on. Only `before_tool` may answer this."""

    reason: str | None = None


@attrs.frozen
class Continue:
    """Give the model another turn, with this feedback. Only `after_model` may answer this, to a reply with no calls."""

    feedback: str

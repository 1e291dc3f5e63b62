"""Which other load orders are sure to go exactly as one trial did.

The plugins that steered a dispatch must keep their order. Any other may stand in another gap between them, if it is
known to answer there as it did. So each plugin's possible courses through the run are followed, and where one leads to
a question that it has never been asked, a trial asks it.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import attrs

from .orders import Edge, Order, Precedence
from .tracer import Arguments, Call, Effect, Knowledge, Round, Spot, Tracer

_MOST_COURSES = 256


class _Course(NamedTuple):
    """One way for a plugin to have stood so far: after the plugins in `below`, and before those in `above`.

    `edges` would put it there. If its `state` is not what it was in the trial, `remedy` is an edge that rules it out.
    """

    state: int
    below: int
    above: int
    edges: tuple[Edge, ...] = ()
    remedy: Edge | None = None


class _Obstacle(NamedTuple):
    """A course on which a plugin may do something else. If that is only unknown, `question` is what to ask."""

    course: _Course
    question: Hashable = None


class _Chain:
    """A round, as the plugins that steered it and the gaps around them."""

    def __init__(self, round: Round, ignores_refused_notes: bool) -> None:
        self.round = round
        self.calls: dict[int, list[Call]] = {}
        self.spots: dict[int, list[Spot]] = {}
        for call in round.calls:
            self.calls.setdefault(call.spot.plugin, []).append(call)
        self.steps = [plugin for plugin, calls in self.calls.items() if any(call.effect.steers for call in calls)]
        self.gap_of: dict[int, int] = {}
        gap = 0
        for spot in round.spots:
            self.spots.setdefault(spot.plugin, []).append(spot)
            gap = self.steps.index(spot.plugin) + 1 if spot.plugin in self.steps else gap
            self.gap_of[spot.plugin] = gap
        self.has_ended = round.calls[-1].effect.ends_chain
        self.ignores_notes = ignores_refused_notes and self.has_ended and round.tier.hook == "before_tool"

    def edge(self, first: int, second: int) -> Edge:
        """The load order that has `first` called before `second`."""
        return (second, first) if self.round.tier.is_reversed else (first, second)

    def edges_into(self, gap: int, plugin: int) -> list[Edge]:
        """What puts `plugin` after `gap` of the steps, and before the rest."""
        after = [self.edge(self.steps[gap - 1], plugin)] if gap else []
        return after + [self.edge(plugin, step) for step in self.steps[gap : gap + 1]]

    def arguments(self, gap: int, known: Knowledge) -> Arguments | None:
        """What a plugin gets in that gap, if one has ever stood there."""
        if gap < len(self.steps) or not gap:
            return self.calls[self.steps[gap]][0].arguments if self.steps else self.round.calls[0].arguments
        last = self.calls[self.steps[-1]][-1]
        if not last.effect.steers:
            return last.arguments
        return known.next_arguments.get((self.round.tier, last.arguments, last.effect))


@attrs.frozen
class Terms:
    """What a proof must keep the same, beyond the answers.

    The check reads the state of the `watched` plugins. Each group of the `rigid` ones must keep its order.
    """

    allowed: Precedence
    watched: Collection[int]
    rigid: Sequence[Collection[int]]
    ignores_refused_notes: bool


def equivalents(
    order: Order, trace: Tracer, known: Knowledge, terms: Terms, play: Callable[[Order], object]
) -> list[Edge]:
    """Edges that `order` has, such that any allowed order with them all goes alike. `play` adds to the `known`."""
    chains = [_Chain(each, terms.ignores_refused_notes) for each in trace.rounds]
    edges = [chain.edge(*pair) for chain in chains for pair in itertools.pairwise(chain.steps)]
    edges += [pair for group in terms.rigid for pair in itertools.pairwise(each for each in order if each in group)]
    # When a plugin hears of a decision depends on its own place in the chain, so one that takes note cannot move.
    nested = (call for chain in chains if chain.round.is_nested for call in chain.round.calls)
    pinned = {call.spot.plugin for call in nested if call.has_changed_state or call.effect.steers}
    edges += [edge for plugin in pinned for edge in _pins(plugin, chains)]
    chains = [chain for chain in chains if not chain.round.is_nested]
    fixed = terms.allowed.plus(edges)

    def obstacle_of(plugin: int) -> _Obstacle | None:
        return _follow(
            plugin, [chain for chain in chains if plugin in chain.spots], fixed, known, plugin in terms.watched
        )

    def rule_out(plugin: int, course: _Course) -> bool:
        """Returns whether the plugin still has room to move."""
        nonlocal fixed
        edges.extend(new := [course.remedy] if course.remedy else _pins(plugin, chains))
        fixed = fixed.plus(new)
        return course.remedy is not None

    waiting = [plugin for plugin in order if plugin not in pinned] if any(chain.steps for chain in chains) else []
    asked: dict[int, _Obstacle] = {}
    while waiting:
        unknown = {}
        for plugin in waiting:
            while (found := obstacle_of(plugin)) and found.question is None and rule_out(plugin, found.course):
                pass
            if found and found.question is not None:
                unknown[plugin] = found
        if asked and all(plugin in unknown and unknown[plugin].question == asked[plugin].question for plugin in asked):
            plugin = next(iter(asked))  # No trial could ask this, so the worst is assumed.
            if not rule_out(plugin, unknown[plugin].course):
                del unknown[plugin]
            waiting, asked = list(unknown), {}
            continue
        waiting, asked, probe = list(unknown), {}, fixed
        for plugin, found in unknown.items():
            with contextlib.suppress(ValueError):  # It must wait for another trial.
                probe, asked[plugin] = probe.plus(found.course.edges), found
        if asked:
            play(probe.arrange(order))
    return list(dict.fromkeys(edges))


def _pins(plugin: int, chains: Sequence[_Chain]) -> list[Edge]:
    """What keeps a plugin in the gaps where it stood."""
    others = (chain for chain in chains if plugin in chain.spots and plugin not in chain.steps)
    return [edge for chain in others for edge in chain.edges_into(chain.gap_of[plugin], plugin)]


def _follow(
    plugin: int, chains: list[_Chain], fixed: Precedence, known: Knowledge, is_watched: bool
) -> _Obstacle | None:
    """The first course on which a plugin may not answer as it did, or may end in another state for the check."""
    still_to_come = [0]
    for chain in reversed(chains):
        still_to_come.append(still_to_come[-1] | sum(1 << step for step in chain.steps))
    still_to_come.pop()
    courses, actual = [_Course(0, fixed.earlier[plugin], fixed.later[plugin])], 0
    for chain in chains:
        calls, matters = chain.calls.get(plugin, []), still_to_come.pop()
        actual = known.next_states[calls[-1].question] if calls else actual
        merged: dict[Hashable, _Course] = {}
        for start in courses:
            for course, asks in _ways_through(chain, plugin, start, fixed, known):
                state, effects = course.state, []
                for spot, arguments in asks:
                    question = spot.question(state, arguments) if arguments else (spot, state, id(chain))
                    if question not in known.effects:
                        return _Obstacle(course, question)
                    effects.append(known.effects[question])
                    state = known.next_states[question]
                if _heard(effects, chain) != _heard([call.effect for call in calls], chain):
                    return _Obstacle(course)
                course = course._replace(state=state, remedy=None if state == actual else course.remedy)
                # Courses that differ only in the past are one from here on.
                merged.setdefault((state, course.below & matters, course.above & matters), course)
        courses = list(merged.values())
        if len(courses) > _MOST_COURSES:
            return _Obstacle(courses[-1])
    return next((_Obstacle(course) for course in courses if is_watched and course.state != actual), None)


def _ways_through(
    chain: _Chain, plugin: int, course: _Course, fixed: Precedence, known: Knowledge
) -> Iterator[tuple[_Course, list[tuple[Spot, Arguments | None]]]]:
    """The course as it goes on through each gap that is open to it, and the calls that it gets there."""
    if plugin in chain.steps or not chain.steps:
        yield course, [(call.spot, call.arguments) for call in chain.calls.get(plugin, ())]
        return
    own = chain.gap_of[plugin]
    for gap in sorted(range(len(chain.steps) + 1), key=lambda gap: abs(gap - own)):
        below, above = course.below, course.above
        for first, second in (edges := chain.edges_into(gap, plugin)):
            if second == plugin:
                below |= fixed.earlier[first] | 1 << first
            else:
                above |= fixed.later[second] | 1 << second
        if below & above:
            continue
        remedy = course.remedy
        if remedy is None and gap != own:
            remedy = chain.edge(plugin, chain.steps[gap - 1]) if gap > own else chain.edge(chain.steps[gap], plugin)
        is_reached = not (chain.has_ended and gap == len(chain.steps))
        asks = [(spot, chain.arguments(gap, known)) for spot in chain.spots[plugin] if is_reached]
        yield _Course(course.state, below, above, (*course.edges, *edges), remedy), asks


def _heard(effects: Sequence[Effect], chain: _Chain) -> list[Effect]:
    return [each for each in effects if each.steers or (each.said is not None and not chain.ignores_notes)]

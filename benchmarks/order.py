"""How many trials the order search needs. Run it as `python -m benchmarks.order`."""

import random
import time

from cline_hooks import Manifest, Skip, hookimpl
from cline_hooks.testing import OrderError, check_invariant, check_order


def plugin(name, answer=lambda command: None):
    """A plugin whose `before_tool` gives `answer(command)`."""
    hook = hookimpl(lambda self, input: answer(" ".join(input.get("commands", []))))
    return type(name, (), {"name": name, "manifest": Manifest(["hooks"]), "before_tool": hook})


def runs(command):
    """The answer that rewrites a call to this command."""
    return {"input": {"commands": [command]}}


def flag(name, program):
    """It adds an option to one program's commands, in such a way that any two of these commute."""
    return plugin(name, lambda c: runs(" ".join(sorted([*c.split(), f"~{name}"]))) if c.startswith(program) else None)


def link(number):
    """It passes the baton on if it is this link's turn, and drops it otherwise."""
    return plugin(f"link-{number}", lambda c: runs(f"baton {number + 1}" if c == f"baton {number}" else "ls"))


def among_silent(plugins, total, seed=0):
    """`plugins`, shuffled into a crowd of `total` that answer nothing."""
    crowd = [*plugins, *(plugin(f"silent-{number}") for number in range(total - len(plugins)))]
    return random.Random(seed).sample(crowd, total)


def script(*commands):
    """One call of `run_commands` for each command."""
    return [{"toolCalls": [{"name": "run_commands", "input": {"commands": [command]}}]} for command in commands]


def one_call():
    """50 plugins, 4 of which steer one call"""
    return check_order(among_silent([flag(name, "make") for name in "abcd"], 50), script("make"))


def eight_pairs():
    """50 plugins, with 8 pairs that each steer a different call"""
    programs = [f"program{number}" for number in range(8)]
    pairs = [flag(f"{program}-{side}", program) for program in programs for side in "ab"]
    return check_order(among_silent(pairs, 50), script(*programs))


def exact_order(seed=0):
    """A fault that needs 8 of 40 plugins in one exact order"""
    try:
        check_order(among_silent(list(map(link, range(8))), 40, seed), script("baton 0"), seed=seed)
    except OrderError as error:
        return error.report
    raise AssertionError(f"The fault was missed with the seed {seed}.")


def default_invariant():
    """The default check_invariant on six plugins, two of which steer"""
    blocker = plugin("blocker", lambda command: Skip("No.") if "drop table" in command else None)
    alias = plugin("alias", lambda command: runs("ls -l") if command == "ll" else None)
    return check_invariant(
        among_silent([blocker, alias], 6),
        lambda trial: "drop table" not in str([call.input.get("commands") for call in trial.executed]),
    )


if __name__ == "__main__":
    for case in one_call, eight_pairs, default_invariant, exact_order:
        started = time.perf_counter()
        report = case()
        print(f"{case.__doc__}: {report.method}, {report.trials} trials, {time.perf_counter() - started:.1f} s")
    trials = [exact_order(seed).trials for seed in range(1, 10)]
    print(f"  With nine more seeds and load orders, it was found in {min(trials)} to {max(trials)} trials")

"""One script: running it, and wording its failures."""

from __future__ import annotations

import anyio

from .._util import processes
from ..data.errors import HookError, RelayedError
from ..loading.pins import changed_file
from ..registry.context import PluginContext
from ..registry.source import Source
from .interpreters import command_for
from .payloads import Payload, encode
from .replies import Reply, ReplyError, clip, read_reply

_SKIP_STATUS = 2
_STDERR_CHARS = 2000
_MAX_OUTPUT_BYTES = 1 << 20


class Script:
    """A file to run for an event. A workspace's runs only while its folder holds what it did when it loaded.

    Failures are raised as `RelayedError`, so that they point at the script rather than at this package.
    """

    def __init__(self, source: Source, timeout: float) -> None:
        self._source = source
        self._path = source.path
        self._timeout = timeout

    async def tell(self, payload: Payload, ctx: PluginContext, *, may_detach: bool = False) -> None:
        """Run the script, and ignore what it prints. If it `may_detach` a child, that can outlive it."""
        status, _, stderr = await self._run(payload, ctx, listen=False, may_detach=may_detach)
        if status != 0:
            raise self._failure(_ending(status), stderr)

    async def ask(self, payload: Payload, ctx: PluginContext, *, may_skip: bool = False, secret: bool = False) -> Reply:
        """Run the script for its answer. If the payload is `secret`, no failure or log quotes stderr."""
        status, stdout, stderr = await self._run(payload, ctx, secret=secret)
        skips = may_skip and status == _SKIP_STATUS
        try:
            reply = read_reply(stdout)
        except ReplyError as error:
            if not skips:
                raise self._failure(str(error), _shown(stderr, secret)) from None
            reply = None
        if skips and not (reply and reply.cancel):
            return Reply(skip=True, text=clip(stderr.strip()) or (reply.text if reply else None))
        if reply is None and status != 0:
            raise self._failure(f"{_ending(status)} and gave no answer", _shown(stderr, secret))
        return reply or Reply()

    async def _run(
        self,
        payload: Payload,
        ctx: PluginContext,
        *,
        listen: bool = True,
        secret: bool = False,
        may_detach: bool = False,
    ) -> tuple[int, str, str]:
        """The exit status, stdout and stderr of a script that ran to its end."""
        limit = anyio.move_on_after(self._timeout)
        out, err = processes.Tail(_MAX_OUTPUT_BYTES, limit.cancel), processes.Tail(_MAX_OUTPUT_BYTES)
        cwd = self._source.workspace or (ctx.workspace_info.root_path if ctx.workspace_info else None)
        try:
            content = self._read()
            self._check_pins()
            command, sink = command_for(self._path, content), out.write if listen else lambda data: None
            status = await processes.run(
                command, cwd, limit, sink, err.write, stdin=encode(payload), linger=True, may_detach=may_detach
            )
        except (OSError, ValueError) as error:
            raise self._failure(f"could not start: {error}") from None
        if stderr := _shown(err.text, secret).strip():
            ctx.logger.debug("stderr: %s", stderr[-_STDERR_CHARS:])
        if out.overflowed:
            raise self._failure(f"printed more than {_MAX_OUTPUT_BYTES >> 20} MiB", stderr)
        if status is None:
            fix = 'Make it quicker, or raise "timeout" in the file-hooks settings'
            raise self._failure(f"timed out after {self._timeout:g} s. {fix}", stderr)
        return status, out.text, err.text

    def _check_pins(self) -> None:
        if file := changed_file(self._source):
            which = "" if file == self._path else f"shares its folder with {file.name}, which "
            raise self._failure(f"{which}has changed since the session started, so it was not run. Start a new session")

    def _read(self) -> bytes:
        # Opening a FIFO or a device could block for ever.
        if not self._path.is_file():
            raise OSError("it is missing, or not a regular file")
        return self._path.read_bytes()

    def _failure(self, problem: str, stderr: str = "") -> RelayedError:
        quoted = f" Its stderr: {tail}" if (tail := stderr.strip()[-_STDERR_CHARS:]) else ""
        return RelayedError(f"the script {problem}.{quoted}", str(self._path), HookError.__name__)


def _shown(stderr: str, secret: bool) -> str:
    return "(withheld: it may quote the tool's output)" if secret and stderr else stderr


def _ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

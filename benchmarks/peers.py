"""The peers, and whether they are here."""

import json
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

import attrs

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = ROOT / ".bench"
OLDEST_NODE = 22
NO_TELEMETRY = {
    "CLINE_TELEMETRY_DISABLED": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


@attrs.frozen
class Peer:
    """A Python package."""

    name: str
    package: str

    def version(self) -> str | None:
        """The version installed, if any."""
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None

    def why_missing(self) -> str | None:
        """Why it cannot be measured, if it cannot."""
        return None if self.version() else f"{self.package} is not installed; `make bench` installs it"


class NodePeer(Peer):
    """An npm package, in the scratch folder."""

    def version(self) -> str | None:
        manifest = SCRATCH / "node_modules" / self.package / "package.json"
        return json.loads(manifest.read_bytes())["version"] if manifest.exists() else None

    def why_missing(self) -> str | None:
        version = node_version()
        if version is None or int(version.partition(".")[0]) < OLDEST_NODE:
            return f"Node {OLDEST_NODE} or later is not on PATH"
        return super().why_missing()


@cache
def node_version() -> str | None:
    """The version of the `node` on PATH, if any."""
    if not shutil.which("node"):
        return None
    return subprocess.check_output(["node", "--version"], text=True).strip().removeprefix("v")


PLUGGY = Peer("pluggy", "pluggy")
APLUGGY = Peer("apluggy", "apluggy")
AGENT_HOOKS = Peer("agent-hooks", "agent-hooks-sdk")
STRANDS = Peer("Strands", "strands-agents")
PYDANTIC_AI = Peer("Pydantic AI", "pydantic-ai-slim")
LANGCHAIN = Peer("LangChain", "langchain")
CLINE = NodePeer("Cline", "@cline/agents")
PEERS = (PLUGGY, APLUGGY, AGENT_HOOKS, STRANDS, PYDANTIC_AI, LANGCHAIN, CLINE)

"""Tiny projects, wheels and an index, and a way to see what a session makes of them."""

import functools
import http.server
import threading
import zipfile
from pathlib import Path

from click.testing import CliRunner

from cline_hooks.cli import main
from tests.cli.shell import cli
from tests.support import write


def plugin(*args, status=0):
    """`cline-hooks plugin ...`, in this process for speed. Returns all that it printed."""
    result = CliRunner().invoke(main, ["plugin", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def fired():
    """All that a session in a new process prints, when a tool is about to run."""
    done = cli("fire", "before_tool", "--tool", "run_commands", "--input", '{"commands": ["rm -rf x"]}')
    return done.stdout + done.stderr


def code(says, name="demo", top="", terms=""):
    return (
        f"from cline_hooks import *\n{top}\nname = {name!r}\nmanifest = Manifest(capabilities=['hooks'], {terms})\n"
        f"@hookimpl\ndef before_tool(tool_call):\n    return Skip(f{says!r})\n"
    )


def project(text, name="demo", dependencies=(), path="demo.py", folder="demo"):
    write(Path(folder, "demo.py"), text)
    toml = f"[project]\nname = {name!r}\nversion = '1.0'\ndependencies = {list(dependencies)}\n"
    write(Path(folder, "pyproject.toml"), f"{toml}[[tool.cline.plugins]]\npaths = [{path!r}]\ncapabilities = ['hooks']")
    return Path(folder).resolve()


def wheel(folder, name, version, files, requires=(), entry=None):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = files | {
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[cline_hooks]\n{name} = {entry}\n" if entry else "",
        f"{info}/RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in (files | {f"{info}/RECORD": "".join(f"{file},,\n" for file in files)}).items():
            archive.writestr(file, text)
    return path


class Index(http.server.ThreadingHTTPServer):
    """A package index on loopback. It notes what is `asked`, and answers only while it is `open`."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        self.folder, self.asked, self.open = folder, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.open.set()
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def add(self, name, *args, **options):
        return wheel(self.folder / name, name, *args, **options)

    def handle_error(self, request, client_address):
        """Some tests kill the client."""

    def __exit__(self, *exception):
        self.open.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.asked.append(self.path)
        self.server.open.wait()
        return super().send_head()

    def log_message(self, *args):
        pass

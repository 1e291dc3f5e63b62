"""Keys, base URLs, options and imports."""

import subprocess
import sys

import pytest

from cline_hooks import ConfigError, Message

from .asking import body_sent


def test_importing_the_providers_imports_no_sdk():
    code = "import sys, cline_hooks.providers.anthropic, cline_hooks.providers.openai; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"anthropic", "openai", "httpx2", "pydantic"} & set(modules)


def test_a_missing_sdk_names_the_extra(wire, monkeypatch):
    name = wire.model.provider_id
    monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ConfigError, match=f'"{name}" extra, or run `pip install {name}`'):
        wire.model("small", api_key="key")


def test_a_missing_key_names_the_variable(wire):
    with pytest.raises(ConfigError, match=f"Set {wire.model.provider_id.upper()}_API_KEY"):
        wire.model("small")


@pytest.mark.parametrize("key", ["secret\nsecret", "secret…"])
def test_a_key_that_fits_no_header_is_refused_unquoted(wire, key):
    with pytest.raises(ConfigError, match="line break or a non-ASCII character") as caught:
        wire.model("small", api_key=key)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://localhost:port", "http://localhost\n"])
def test_a_malformed_base_url_is_refused(wire, url):
    with pytest.raises(ConfigError, match="base URL is not valid"):
        wire.model("small", base_url=url)


def test_a_model_shows_its_id_and_not_its_key(wire):
    model = wire.model("small", api_key="secret")
    assert (model.model_id, repr(model)) == ("small", f"{wire.model.__name__}('small')")


async def test_the_environment_fills_in_what_is_not_given(wire, server, connect, monkeypatch):
    prefix = wire.model.provider_id.upper()
    monkeypatch.setenv(f"{prefix}_API_KEY", "from-environment\n")
    monkeypatch.setenv(f"{prefix}_BASE_URL", server.url)
    await body_sent(server, connect(base_url=None))
    await body_sent(server, connect(api_key="given"))
    assert [request.key for request in server.requests] == ["from-environment", "given"]


async def test_options_keep_their_names_and_the_request_has_the_last_word(server, connect):
    model = connect(options={"temperature": 1, "max_tokens": 9})
    body = await body_sent(server, model, options={"temperature": 0, "made_up": {"deep": [1]}})
    expected = {"model": "small", "stream": True, "temperature": 0, "max_tokens": 9, "made_up": {"deep": [1]}}
    assert body.items() >= expected.items()


async def test_a_lone_surrogate_does_not_fail_the_request(server, model):
    body = await body_sent(server, model, Message("user", "caf\udce9.txt"))
    assert "caf?.txt" in str(body["messages"])

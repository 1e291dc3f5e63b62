import http.server
import json
import threading
from datetime import UTC, datetime

import pytest

KEY = "test-key-123"
PAGE = {"id": "1", "title": "T", "url": "https://example.com", "publishedDate": "2024-01-02", "author": None}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.path, self.headers["x-api-key"], json.loads(body or "null")))
        status, text, headers = self.server.replies.pop(0)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.do_POST()

    def log_message(self, *args):
        pass


@pytest.fixture
def exa(plugin_harness, monkeypatch):
    """A stand-in on loopback. `search` calls the tool, which gets `replies` in turn."""
    monkeypatch.setenv("EXA_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:

        def search(*replies, **input):
            server.replies = list(replies)
            harness = plugin_harness("web-search", config={"base_url": f"http://127.0.0.1:{server.server_port}/"})
            return harness.call_tool("web_search", {"query": "q"} | input).output

        server.asked, server.search = [], search
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_request_and_the_reply_have_exas_fields(exa):
    reply = json.dumps({"requestId": "r", "results": [PAGE | {"text": "x" * 900}, {"url": "u"}, PAGE]})
    output = exa.search((200, reply, {}), limit=2, domains=["example.com"], recency_days=7, country="de")
    assert output["results"] == [
        {"title": "T", "url": "https://example.com", "published_at": "2024-01-02", "snippet": "x" * 800},
        {"url": "u", "snippet": ""},
    ]
    [(path, key, body)] = exa.asked
    assert (path, key) == ("/search", KEY)
    assert (datetime.now(UTC) - datetime.fromisoformat(body.pop("startPublishedDate"))).days == 7
    filters = {"includeDomains": ["example.com"], "userLocation": "DE"}
    assert body == {"query": "q", "numResults": 2, "contents": {"text": {"maxCharacters": 800}}} | filters


def test_a_redirect_does_not_get_the_key(exa):
    assert exa.search((302, "", {"Location": "/other"}), (200, '{"results": []}', {}))["results"] == []
    assert set(exa.asked[0][2]) == {"query", "numResults", "contents"}
    assert exa.asked[1][:2] == ("/other", None)


@pytest.mark.parametrize(
    ("reply", "says"),
    [
        ((401, f"bad {KEY}", {}), "401: bad [key] Check EXA_API_KEY"),
        ((429, "", {}), "Wait a little"),
        ((200, "<html>", {}), "Check base_url"),
        ((200, '{"results": [null]}', {}), "Check base_url"),
        ((200, "9\r\n{", {"Transfer-Encoding": "chunked"}), "Cannot reach"),
    ],
)
def test_a_bad_reply_is_explained(exa, reply, says):
    assert says in exa.search(reply)["error"]


def test_nothing_is_sent_with_bad_input_or_no_key(exa, monkeypatch):
    for input in {"query": " "}, {"limit": 11}, {"recency_days": -1}, {"recency_days": 0}:
        assert "Give a query" in exa.search(**input)["error"]
    monkeypatch.delenv("EXA_API_KEY")
    assert "Set EXA_API_KEY" in exa.search()["error"]
    assert exa.asked == []

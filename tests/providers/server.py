"""A loopback server that streams prepared replies, and refuses an unanswered tool call as a real one does."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import attrs

HANG_UP = object()


@attrs.frozen
class Plain:
    """An answer that is not a stream."""

    status: int
    body: object


@attrs.frozen
class Request:
    body: dict
    key: str
    port: int


class Server(ThreadingHTTPServer):
    """Each of `replies` is a `Plain` or a list of events, among which `gate` is a pause and `HANG_UP` the end."""

    def __init__(self, wire):
        super().__init__(("127.0.0.1", 0), Handler)
        self.wire = wire
        self.url = f"http://127.0.0.1:{self.server_port}{wire.prefix}"
        self.replies = []
        self.requests = []
        self.gate = threading.Event()

    def add_reply(self, *args, **kwargs):
        self.replies.append(self.wire.reply(*args, **kwargs))

    def add_refusal(self, message, status=400):
        self.replies.append(Plain(status, self.wire.error(message)))

    @contextlib.contextmanager
    def running(self):
        thread = threading.Thread(target=self.serve_forever, args=[0.005])
        thread.start()
        with self:
            try:
                yield self
            finally:
                self.gate.set()
                self.shutdown()
                thread.join()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # Several tests walk away from a reply.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        server, wire = self.server, self.server.wire
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        server.requests.append(Request(body, key, self.client_address[1]))
        if self.path not in wire.paths:
            self.send_plain(Plain(404, wire.error("no such route")))
        elif "messages" in body and not wire.calls_are_answered(body["messages"]):
            self.send_plain(Plain(400, wire.error("a tool call has no result")))
        elif isinstance(reply := server.replies.pop(0), Plain):
            self.send_plain(reply)
        else:
            self.send_events(reply)

    def send_plain(self, reply):
        data = json.dumps(reply.body).encode()
        self.begin(reply.status, {"content-type": "application/json", "content-length": len(data), "retry-after-ms": 1})
        self.wfile.write(data)

    def send_events(self, events):
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for event in events:
            if event is HANG_UP:
                self.close_connection = True
                return
            if event is self.server.gate:
                event.wait()
            elif isinstance(event, str):
                self.send_chunk(f"data: {event}\n\n")
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.send_chunk(f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n")
        self.send_chunk("")

    def begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

"""Stand-ins on loopback: an API server that answers with who asked, and proxies that note who passed."""

import base64
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, code, body):
        data = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class Echo(_Quiet):
    """Refuses the tokens in `server.refused`. It is also an OIDC issuer, of `server.id_token`."""

    def do_GET(self):
        if self.path == "/.well-known/openid-configuration":
            return self.answer(200, {"token_endpoint": f"https://127.0.0.1:{self.server.server_port}/token"})
        if self.headers.get("Authorization", "").removeprefix("Bearer ") in self.server.refused:
            return self.answer(401, {})
        certificate = isinstance(self.connection, ssl.SSLSocket) and self.connection.getpeercert()
        seen = {
            "path": self.path.partition("?")[0],
            "certificate": certificate["subject"][-1][0][1] if certificate else None,
            "metadata": {"uid": "echo"},
        }
        for name in map(str.lower, self.headers):
            if name.startswith(("authorization", "impersonate-")):
                seen[name] = self.headers.get_all(name)
        return self.answer(200, seen)

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        renewed = form["refresh_token"][0] + "+1"
        self.answer(200, {"access_token": "-", "id_token": self.server.id_token, "refresh_token": renewed})


def _tunnel(client, port):
    """Whatever host was asked for, the other end is on loopback."""
    with socket.create_connection(("127.0.0.1", port)) as upstream:
        other = {client: upstream, upstream: client}
        while ready := select.select(list(other), [], [], 5)[0]:
            for each in ready:
                if not (data := each.recv(65536)):
                    return
                other[each].sendall(data)


class HttpProxy(_Quiet):
    def do_CONNECT(self):
        login = self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")
        self.server.passed.append(base64.b64decode(login).decode())
        self.send_response(200)
        self.end_headers()
        _tunnel(self.connection, int(self.path.rpartition(":")[2]))


class SocksProxy(socketserver.StreamRequestHandler):
    def handle(self):
        read, login = self.rfile.read, ""
        if 2 in read(read(2)[1]):
            self.wfile.write(b"\5\2")
            login = f"{read(read(2)[1]).decode()}:{read(read(1)[0]).decode()}"
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        read(4 if read(4)[3] == 1 else read(1)[0])
        port = int.from_bytes(read(2))
        self.server.passed.append(f"socks {login}")
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        _tunnel(self.connection, port)


class _Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        pass  # a client that did not trust it


@contextmanager
def serving(handler, tls=None):
    with _Server(("127.0.0.1", 0), handler) as server:
        server.passed, server.refused = [], set()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

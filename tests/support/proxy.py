"""A stand-in for an unreliable network path: a loopback proxy in front of one real API server."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy = self.server

        def forward(path=self.path):
            headers = {
                name: self.headers[name] for name in ("Accept", "Content-Type") if name in self.headers
            }
            headers["Authorization"] = f"Bearer {proxy.token}"
            reply = proxy.pool.request(
                self.command, proxy.upstream + path, body=body or None, headers=headers
            )
            return (
                reply.status,
                {"Content-Type": reply.headers.get("Content-Type", "application/json")},
                reply.data,
            )

        answer = proxy.interfere(self, forward) or forward()
        if answer == "drop":
            self.close_connection = True
            return
        status, headers, data = answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def log_message(self, *_):
        pass


def status(code, message, headers=None):
    body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}
    return code, {"Content-Type": "application/json"} | (headers or {}), json.dumps(body).encode()


class Proxy(ThreadingHTTPServer):
    """`interfere(request, forward)` returns an answer, "drop", or None to pass the request on."""

    def __init__(self, sandbox, name):
        super().__init__(("127.0.0.1", 0), _Handler)
        cluster = sandbox.kubeconfig_for(name)["clusters"][0]["cluster"]
        trust = ssl.create_default_context(
            cadata=base64.b64decode(cluster["certificate-authority-data"]).decode()
        )
        self.upstream, self.token = cluster["server"], sandbox.token(name)
        self.pool = urllib3.PoolManager(ssl_context=trust, maxsize=32)
        self.interfere = lambda request, forward: None
        self._authority, tls = sandbox.control_plane(name).authority, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._authority.server_certificate, self._authority.server_key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # a client that was killed

    def connection(self, fleet, user=None):
        """Writes a kubeconfig into the project, and returns a Cluster's connection."""
        authority = base64.b64encode(self._authority.certificate.read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{self.server_port}", "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "proxy", "cluster": cluster}],
            "users": [{"name": "proxy", "user": user or {"token": "any"}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        }
        return {"kubeconfig": fleet.file("proxy-kubeconfig", json.dumps(config)), "context": "proxy"}

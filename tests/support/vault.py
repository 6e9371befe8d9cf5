"""A stand-in for Vault's transit engine. It hands back a stack's key, with which Pulumi itself encrypts."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VAULT = "hashivault://fleet"


class _Transit(BaseHTTPRequestHandler):
    def do_PUT(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = asked.get("plaintext") or asked["ciphertext"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": {"ciphertext": text, "plaintext": text}}).encode())

    def log_message(self, *_):
        pass


@cache
def vault_variables():
    """Starts the stand-in, which serves until the tests end."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Transit)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    return {"VAULT_SERVER_URL": address, "VAULT_ADDR": address, "VAULT_SERVER_TOKEN": "for tests"}

"""Stand-ins on loopback for a web server, and for a chart repository and a registry that helm can pull from.

with ChartRepository(login=("user", "password")) as server:
    server.publish(packaged("metrics", "1.0.0", {"templates/a.yaml": "..."}))
    release = server.source("metrics") | {"name": "metrics", "version": "1.0.0"}
"""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass(frozen=True)
class Chart:
    metadata: dict
    archive: bytes


def packaged(name, version, files):
    metadata = {"apiVersion": "v2", "name": name, "version": version}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for file, text in ({"Chart.yaml": json.dumps(metadata)} | files).items():
            member = tarfile.TarInfo(f"{name}/{file}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return Chart(metadata, gzip.compress(buffer.getvalue(), mtime=0))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(path)
        allowed = server.authorization in (None, self.headers.get("Authorization"))
        found = server.files.get(path) if allowed else None
        content, media_type = found or (b"", "text/plain")
        self.send_response(200 if found else 404 if allowed else 401)
        if not allowed:
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", digest_of(content))
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def __init__(self, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.authorization = login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        self.files, self.charts, self.requests = {}, {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, chart):
        """Replaces a chart of the same name and version."""
        self.charts[chart.metadata["name"], chart.metadata["version"]] = chart
        self._serve(chart)

    def _json(self, path, value, media_type="application/json"):
        self.files[path] = json.dumps(value).encode(), media_type
        return self.files[path][0]


class FileServer(_Server):
    def serve(self, path, content):
        """Returns the file's URL."""
        self.files[f"/{path}"] = content if isinstance(content, bytes) else content.encode(), "text/plain"
        return f"http://{self.address}/{path}"


class ChartRepository(_Server):
    def source(self, name):
        """The fields by which a release names the chart."""
        return {"chart": name, "repository": f"http://{self.address}"}

    def _serve(self, chart):
        self.files["/{name}-{version}.tgz".format(**chart.metadata)] = chart.archive, "application/gzip"
        entries = {}
        for (name, version), each in self.charts.items():
            entries.setdefault(name, []).append(each.metadata | {"urls": [f"{name}-{version}.tgz"]})
        self._json("/index.yaml", {"apiVersion": "v1", "entries": entries})


class OciRegistry(_Server):
    def source(self, name):
        """The fields by which a release names the chart."""
        return {"chart": f"oci://{self.address}/charts/{name}", "plainHttp": True}

    def _serve(self, chart):
        name = chart.metadata["name"]
        base = f"/v2/charts/{name}"

        def blob(content, kind):
            self.files[f"{base}/blobs/{digest_of(content)}"] = content, "application/octet-stream"
            media_type = f"application/vnd.cncf.helm.{kind}"
            return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "config": blob(json.dumps(chart.metadata).encode(), "config.v1+json"),
            "layers": [blob(chart.archive, "chart.content.v1.tar+gzip")],
        }
        written = self._json(f"{base}/manifests/{chart.metadata['version']}", manifest, OCI_MANIFEST)
        self.files[f"{base}/manifests/{digest_of(written)}"] = written, OCI_MANIFEST
        self._json(f"{base}/tags/list", {"tags": [version for each, version in self.charts if each == name]})
        self._json("/v2/", {})

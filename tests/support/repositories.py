"""A Git repository that a test commits to, and archives made in memory."""

import io
import subprocess
import tarfile
from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    target: str


class Repository:
    def __init__(self, folder):
        self.folder, self.url = folder, folder.as_uri()
        folder.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false")
        command = ["git", *settings, *arguments]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def commit(self, files):
        """Each file is text, a Link, or None to remove it. Returns the commit."""
        for name, content in files.items():
            file = self.folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)
            if isinstance(content, Link):
                file.symlink_to(content.target)
            elif content is not None:
                file.write_text(content)
        self.git("add", "--all")
        self.git("commit", "--message=change")
        return self.git("rev-parse", "HEAD").strip()

    def at(self, ref="main"):
        return {"url": self.url, "ref": ref}

    def serve(self, server):
        """Publishes it as plain files on a FileServer, which Git reads by its "dumb" protocol."""
        self.git("update-server-info")
        for file in (self.folder / ".git").rglob("*"):
            if file.is_file():
                server.serve(f"org/repo.git/{file.relative_to(self.folder / '.git')}", file.read_bytes())
        return f"http://{server.address}/org/repo.git"


def tar_of(files):
    """Each file is text or a Link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
                tar.addfile(member)
            else:
                member.size = len(content.encode())
                tar.addfile(member, io.BytesIO(content.encode()))
    return packed.getvalue()

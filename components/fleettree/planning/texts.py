"""The text of each manifest, and its digest. Clusters share bodies, so each is written out once."""

import hashlib

from fleettree.formats.json_text import Json, to_json


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Texts:
    def __init__(self) -> None:
        self.by_digest: dict[str, str] = {}
        self._seen: dict[int, tuple[Json, str]] = {}  # it holds each body, so that no other gets its id

    def digest(self, body: Json) -> str:
        if id(body) not in self._seen:
            text = to_json(body)
            digest = digest_of(text)
            self.by_digest.setdefault(digest, text)
            self._seen[id(body)] = body, digest
        return self._seen[id(body)][1]

"""One object for the applier, with what says whose it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from fleettree.formats.json_text import Json
from fleettree.objects.kinds import Ref
from fleettree.ownership.marks import Claim


@dataclass(kw_only=True, eq=False)
class Wanted(ABC):
    manager: ClassVar[str]  # the field manager that writes it

    manifest: Json
    claim: Claim  # its own, or its release's
    ignore: Sequence[str] = ()
    overwrite: bool = True  # else an object that exists only gets the marks
    vacant: bool = False  # the name was free a moment ago, so the first attempt does not look

    # The applier fills these in.
    live: Json | None = None
    admitted: bool = False  # `live` was read and admitted, and no write has failed on it since
    borrowed: bool = False
    maybe_written: bool = False
    written: bool = False

    @property
    def ref(self) -> Ref:
        return Ref.of(self.manifest)

    @abstractmethod
    def admit(self, live: Json | None) -> bool:
        """Raises Refused unless the object may be written. False if it is to be used as it is."""

    @abstractmethod
    def marked(self, manifest: Json) -> Json:
        """Adds the marks that go with the content."""

    @abstractmethod
    def settle(self, live: Json) -> Json:
        """Corrects the marks that an apply cannot."""

    def predecessors(self, live: Json) -> set[str]:
        """Names the field managers whose fields become this one's."""
        return set()

"""Where content that is not in the project comes from, and which addresses are safe to hand to a program."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from fleettree.formats.fields import Model

# No part may start with a dash, which Git or ssh would read as an option.
_USER = r"(?:\w[^\s/@]*@)?"
_HOST = r"(?:\w[-\w.]*|\[[0-9a-fA-F:]+\])"
_SERVER = rf"{_USER}{_HOST}(?::\d+)?"
_GIT_URL = re.compile(
    rf"(?:https?|ssh|git)://{_SERVER}/\S*|(?:\w[-\w.]*@)?{_HOST}:(?!//)[\w/~.]\S*|(?:file://)?/.*", re.ASCII
)
_DOWNLOAD_URL = re.compile(rf"https?://{_SERVER}(?:[/?][!-~]*)?", re.ASCII)
_REF = re.compile(r"(?![-+/.])(?!.*(?:\.\.|@\{))[^\s~^:?*\[\\]+")
_PASSWORD = re.compile(r"(?<=://)[^/@]*:[^/]*@")


def without_password(url: str) -> str:
    return _PASSWORD.sub("", url, count=1)


def check_git_url(url: str) -> str:
    if not (url.isprintable() and _GIT_URL.fullmatch(url)):
        raise ValueError(
            f"{without_password(url)!r} is not a Git URL: https://…, http://…, ssh://…, git://…, "
            "file://… or user@host:path"
        )
    return url


def check_ref(ref: str) -> str:
    if not (ref.isprintable() and _REF.fullmatch(ref)):
        raise ValueError(f"{ref!r} is not the name of a branch, a tag or a commit")
    return ref


def check_download_url(url: str) -> str:
    if not _DOWNLOAD_URL.fullmatch(url):
        raise ValueError(f"{without_password(url)!r} is not an http:// or https:// URL")
    return url


def _refuse_password(url: str) -> str:
    if url != without_password(url):
        raise ValueError("a URL is shown in plans, so it cannot hold a password. Git has credential helpers")
    return url


class Git(Model):
    url: Annotated[str, AfterValidator(check_git_url), AfterValidator(_refuse_password)]
    ref: Annotated[str, AfterValidator(check_ref)] = Field("HEAD", description="A branch, tag or commit.")


DownloadUrl = Annotated[str, AfterValidator(check_download_url), AfterValidator(_refuse_password)]


class Remote(Model):
    """An entry whose path may be inside a repository or a download."""

    git: Git | None = Field(None, description="A repository that the path is inside. `lock` pins it.")
    url: DownloadUrl | None = Field(
        None, description="A file, or a tar or zip archive that the path is inside. `lock` pins it."
    )

    @property
    def is_elsewhere(self) -> bool:
        return bool(self.git or self.url)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.git and self.url:
            raise ValueError("give git or url, not both")
        return self

"""The client for tests and the demo."""

from fleettree.sandbox.api import Api
from fleettree.sandbox.control_plane import CLIENT_USER
from fleettree.sandbox.lifecycle import Sandbox


class Client(Api):
    """An administrator of one cluster. Its user, user agent and field manager are all `sandbox`."""

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        plane = sandbox.control_plane(name)
        super().__init__(plane.server, plane.authority.certificate, plane.token(CLIENT_USER))

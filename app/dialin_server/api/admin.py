"""Routes for whoever runs the service."""

from functools import partial

from fastapi import Response

from dialin.wire.service import IssuedToken, NewToken, TokenList
from dialin_server.api.guard import PathName, guarded
from dialin_server.api.hub import Shared
from dialin_server.api.transfer import GIVES_FILE, download, spooled
from dialin_server.store import backup

router = guarded("admin", "Administration")


@router.get("/backup", **GIVES_FILE)
def take_backup(hub: Shared) -> Response:
    """One moment of the whole service, files included, for `dialin restore`."""
    return download(
        spooled(partial(backup.write, hub.service.database, hub.service.blobs)), "dialin-backup.zip"
    )


@router.post("/tokens")
def create_token(body: NewToken, hub: Shared) -> IssuedToken:
    """Make a token. The answer is the only place where it ever appears."""
    return hub.access.create_token(body)


@router.get("/tokens")
def list_tokens(hub: Shared) -> TokenList:
    """The names and roles of the tokens."""
    return TokenList(tokens=hub.access.tokens())


@router.delete("/tokens/{name}", status_code=204)
def revoke_token(name: PathName, hub: Shared) -> None:
    """Revoke a token at once, on every replica, with the browser sessions that it began."""
    hub.access.revoke(name)

"""Routes for whoever runs the service."""

from dialin.wire.service import IssuedToken, NewToken, TokenList
from dialin_server.api.guard import PathName, guarded
from dialin_server.api.hub import Shared

router = guarded("admin", "Administration")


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

"""Who may do what: tokens, and the sign-in codes and browser sessions that stand for one."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import get_args

from dialin.errors import Conflict, Forbidden, NotFound, Unauthorized
from dialin.wire.service import IssuedToken, NewToken, Role, TokenInfo
from dialin_server.store import credentials, studies
from dialin_server.store.database import Connection, Database
from dialin_server.store.rows import CredentialRow
from dialin_server.studies.views import moment

ROLES: tuple[Role, ...] = get_args(Role)
CODE_SECONDS = 600
SESSION_SECONDS = 7 * 86_400


def digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Caller:
    role: Role
    token_digest: str

    def may(self, needed: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(needed)

    def require(self, needed: Role) -> None:
        if not self.may(needed):
            raise Forbidden(f"This needs a token with the role {needed}; yours has the role {self.role}.")


class Access:
    def __init__(self, database: Database, admin_token: str) -> None:
        self._database = database
        self._admin = Caller("admin", digest(admin_token))
        # A person may have chosen the admin token, so its plain hash stays out of the database.
        self._admin_mark = hashlib.scrypt(admin_token.encode(), salt=b"dialin", n=2**12, r=8, p=1).hex()

    def admin(self, token: str) -> Caller | None:
        """The check that needs no database."""
        return self._admin if hmac.compare_digest(digest(token), self._admin.token_digest) else None

    def bearer(self, token: str) -> Caller:
        with self._database.read() as db:
            found = self._token(db, digest(token))
        if found is None:
            raise Unauthorized("The token is not known to this server, or has been revoked.")
        return found

    def session(self, secret: str) -> Caller:
        """A browser session lasts only while the token behind it does."""
        with self._database.read() as db:
            row = credentials.find(db, "session", digest(secret))
            found = row and row.issuer and self._issuer(db, row.issuer)
        if not found:
            raise Unauthorized("You are not signed in.")
        return found

    def sign_in_code(self, caller: Caller | None = None) -> str:
        """Short-lived and single-use, so that it can stand in a link. The admin's, unless a caller is given."""
        caller = caller or self._admin
        issuer = self._admin_mark if caller == self._admin else caller.token_digest
        with self._database.write() as db:
            return _issue(db, "code", caller.role, issuer=issuer, seconds=CODE_SECONDS)

    def start_session(self, code: str) -> str:
        with self._database.write() as db:
            row = credentials.find(db, "code", digest(code), take=True)
            if row is None:
                raise Unauthorized("This sign-in link has been used or has expired.")
            return _issue(db, "session", row.role, issuer=row.issuer, seconds=SESSION_SECONDS)

    def end_session(self, secret: str) -> None:
        with self._database.write() as db:
            credentials.find(db, "session", digest(secret), take=True)

    def create_token(self, request: NewToken) -> IssuedToken:
        try:
            with self._database.write() as db:
                token = _issue(db, "token", request.role, name=request.name)
                return IssuedToken(**dict(request), created_at=moment(studies.now(db)), token=token)
        except Conflict:
            raise Conflict(
                f"A token named {request.name!r} exists. Revoke it, or use another name."
            ) from None

    def tokens(self) -> list[TokenInfo]:
        with self._database.read() as db:
            return [TokenInfo.model_validate(row, from_attributes=True) for row in credentials.tokens(db)]

    def revoke(self, name: str) -> None:
        with self._database.write() as db:
            if not credentials.revoke(db, name):
                raise NotFound(f"There is no token named {name!r}.")

    def _issuer(self, db: Connection, issuer: str) -> Caller | None:
        return self._admin if issuer == self._admin_mark else self._token(db, issuer)

    def _token(self, db: Connection, token_digest: str) -> Caller | None:
        row = credentials.find(db, "token", token_digest)
        return Caller(row.role, token_digest) if row else None


def _issue(
    db: Connection,
    kind: str,
    role: Role,
    *,
    name: str | None = None,
    issuer: str | None = None,
    seconds: float | None = None,
) -> str:
    secret, now = f"dialin_{secrets.token_urlsafe(32)}", studies.now(db)
    credentials.add(
        db, CredentialRow(digest(secret), kind, name, role, issuer, now, seconds and now + seconds)
    )
    return secret

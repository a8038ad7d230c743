"""Queries on tokens, sign-in codes and browser sessions. Only digests are stored."""

from sqlalchemy import Connection, bindparam, delete, insert, or_, select

from dialin_server.store.rows import CredentialRow
from dialin_server.store.sql import Now, columns_of, values_of
from dialin_server.store.tables import credentials

_COLUMNS = columns_of(credentials, CredentialRow)
_VALID = (
    credentials.c.digest == bindparam("secret"),
    credentials.c.kind == bindparam("sort"),
    or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > Now()),
)
_FIND = select(*_COLUMNS).where(*_VALID)
_TAKE = delete(credentials).where(*_VALID).returning(*_COLUMNS)


def find(db: Connection, kind: str, digest: str, *, take: bool = False) -> CredentialRow | None:
    """With `take` it is also removed, so that only one caller ever gets it."""
    row = db.execute(_TAKE if take else _FIND, {"secret": digest, "sort": kind}).first()
    return None if row is None else CredentialRow(*row)


def tokens(db: Connection) -> list[CredentialRow]:
    query = select(*_COLUMNS).where(credentials.c.kind == "token").order_by(credentials.c.name)
    return [CredentialRow(*row) for row in db.execute(query)]


def add(db: Connection, credential: CredentialRow) -> None:
    db.execute(delete(credentials).where(credentials.c.expires_at < Now()))
    db.execute(insert(credentials), values_of(credential, _COLUMNS))


def revoke(db: Connection, name: str) -> bool:
    query = delete(credentials).where(credentials.c.name == name).returning(credentials.c.digest)
    return db.scalar(query) is not None

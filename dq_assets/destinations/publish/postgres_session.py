"""A connection to PostgreSQL that cannot hang, and whose errors give away neither its address nor a row's value."""

import os
import re
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import psycopg2
from psycopg2.extensions import parse_dsn

from dq_assets.destinations.publish.writer import Unreachable
from dq_assets.errors import DqError

TIMEOUT_SECONDS = 5
# libpq's own messages name the host and the user, and quote a malformed URL whole.
_CAUSES = {
    "timeout expired": "The server did not answer in time.",
    "password": "The server did not accept the user and the password.",
    "pg_hba": "The server does not admit this user from this machine. See its pg_hba.conf.",
    "does not exist": "The server has no such database or user, or a file that the URL names is missing.",
    "permission denied": "The user may not connect to that database.",
    "translate host name": "The host's name is not known.",
    "too many|connection slots": "The server has too many connections.",
    "database system is": "The server is starting or stopping.",
    "ssl|certificate": "No TLS connection could be made. Check `sslmode` and the certificates.",
    "refused|no such file": "Nothing is listening at its address.",
}


def parse_address(url: str) -> dict[str, Any]:
    try:
        return dict(parse_dsn(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url)))
    except (psycopg2.Error, ValueError):
        raise Unreachable(
            "Its address is not like postgresql://USER:PASSWORD@HOST/DATABASE. "
            "In a password, write `@`, `/` and `%` as %40, %2F and %25."
        ) from None


class Session:
    def __init__(self, url: str) -> None:
        given = parse_address(url)
        self._settings = {"connect_timeout": TIMEOUT_SECONDS, "application_name": "dq-assets", "keepalives_idle": 30}
        self._settings |= given | {"client_encoding": "UTF8"}
        try:
            self._connection = psycopg2.connect(**self._settings)
        except psycopg2.Error as error:
            causes = (cause for words, cause in _CAUSES.items() if re.search(words, str(error), re.IGNORECASE))
            raise Unreachable(next(causes, "No connection could be made.")) from None
        info = self._connection.info
        self._private = sorted(filter(None, {info.user, info.password, info.host, info.dbname}), key=len, reverse=True)
        self.encoding = info.parameter_status("server_encoding")
        # Since when we have been waiting for the server, and its process for this transaction.
        self._since: float | None = None
        self._process: int | None = None
        self._hung, self._closed = False, threading.Event()
        self._socket = socket.socket(fileno=os.dup(self._connection.fileno()))
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._connection.close()
        self._socket.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Its settings last no longer than it does, so they hold behind a pool too."""
        self._process = None
        try:
            ((self._process,),) = self.run(f"""
                SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
                SET LOCAL lock_timeout = '{TIMEOUT_SECONDS}s'; SET LOCAL statement_timeout = 0;
                SET LOCAL idle_in_transaction_session_timeout = '1h'; SET LOCAL standard_conforming_strings = on;
                SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL jit = off;
                SELECT pg_backend_pid()
            """)
            yield
            with self._waiting():
                self._connection.commit()
        except Exception:
            with suppress(DqError), self._waiting():
                self._connection.rollback()
            raise

    @contextmanager
    def outside_transactions(self) -> Iterator[None]:
        """For VACUUM, which cannot run in one."""
        self._connection.autocommit, self._process = True, None
        try:
            ((self._process,),) = self.run(
                f"SET lock_timeout = '{TIMEOUT_SECONDS}s'; SET statement_timeout = 0; SELECT pg_backend_pid()"
            )
            yield
        finally:
            with suppress(DqError):
                self.run("RESET lock_timeout; RESET statement_timeout")
                self._connection.autocommit = False

    def run(self, statement: str, *values: Any) -> list[tuple[Any, ...]]:
        """A statement with `values` must not hold a user's name, since that may have a `%`."""
        with self._waiting(), self._connection.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor.fetchall()) if cursor.description else []

    def literal(self, value: Any) -> str:
        with self._connection.cursor() as cursor:
            return str(cursor.mogrify("%s", [value]).decode())

    def copy(self, statement: str, chunks: Iterable[bytes]) -> None:
        source = _Source(self, iter(chunks))
        try:
            with self._waiting(), self._connection.cursor() as cursor:
                cursor.copy_expert(statement, source)
        except DqError:
            if source.failure:
                raise source.failure from source.failure.__cause__
            raise

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            yield
        except psycopg2.Error as error:
            raise self._explained(error) from None
        finally:
            self._since = None

    def _explained(self, error: Any) -> DqError:
        code = error.pgcode or "08"
        if self._hung:
            return Unreachable("The server stopped answering.")
        if self._connection.closed or code.startswith(("08", "57P")):
            return Unreachable("The connection was lost.")
        # The message of a data exception quotes the value.
        cause = type(error).__name__ if code.startswith("22") else str(error.diag.message_primary)
        cause = re.sub(rf"(?<!\w)({'|'.join(map(re.escape, self._private))})(?!\w)", "…", cause)
        if code == "55P03":
            return Refused(f"Another session kept a lock for over {TIMEOUT_SECONDS} seconds.", code)
        return Refused(f"The server answered: {cause}.", code)

    def _watch(self) -> None:
        """A statement may rightly take an hour. So after a silence, ask the server whether it is at work on it."""
        while not self._closed.wait(1):
            since = self._since
            if since is None or time.monotonic() - since < TIMEOUT_SECONDS + 1:
                continue
            if self._is_working():
                self._closed.wait(TIMEOUT_SECONDS)
            elif self._since == since:
                self._hung = True
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
                return

    def _is_working(self) -> bool:
        answers = []

        def ask() -> None:
            try:
                with closing(psycopg2.connect(**self._settings)) as other, other.cursor() as cursor:
                    cursor.execute(
                        "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND (state = 'disabled' OR state = 'active' "
                        "AND wait_event_type IS DISTINCT FROM 'Client' OR state_change > now() - interval '2 s')",
                        [self._process],
                    )
                    answers.append(bool(cursor.fetchall()))
            except psycopg2.Error as error:
                # A server that has no room for a second connection is still there.
                answers.append("FATAL" in str(error))

        # The question may hang as well.
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(TIMEOUT_SECONDS)
        return any(answers)


class Refused(DqError):
    """The server refused a statement. `code` is the SQLSTATE."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class _Source:
    """What psycopg2 reads a COPY from. It would turn an error of ours into one of its own."""

    def __init__(self, session: Session, chunks: Iterator[bytes]) -> None:
        self._session, self._chunks = session, chunks
        self.failure: BaseException | None = None

    def read(self, size: int) -> bytes:
        self._session._since = None
        try:
            return next(self._chunks, b"")
        except BaseException as error:
            self.failure = error
            raise RuntimeError from None
        finally:
            self._session._since = time.monotonic()

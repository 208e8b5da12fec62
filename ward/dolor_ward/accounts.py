"""Users, their sessions, and a brake on password guessing."""

import hashlib
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from dolor.core.errors import InputError
from dolor_ward.database import Database

Role = Literal["viewer", "nurse", "admin"]
ROLES: tuple[Role, ...] = ("viewer", "nurse", "admin")
MAX_NAME_CHARACTERS = 64
PASSWORD_CHARACTERS = range(10, 257)
# A wall screen signs in as a viewer and must not go blank at each change of shift.
SESSION_S: dict[Role, int] = {"viewer": 30 * 86400, "nurse": 14 * 3600, "admin": 14 * 3600}

GUESS_WINDOW_S = 300
# The limit for a name is higher than for one place, so that one keyboard cannot lock a nurse out.
MAX_GUESSES = {"name at address": 5, "name": 15, "address": 30}


@dataclass(frozen=True, slots=True)
class User:
    name: str
    role: Role
    form_token: str = ""

    def has_role(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class TooManyGuessesError(Exception):
    pass


class Accounts:
    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self._database = database
        self._clock = clock
        self._hasher = PasswordHasher()
        self._checking = threading.Lock()  # one at a time: each check takes 64 MiB
        self._failures: deque[tuple[float, str, str]] = deque()

    def users(self) -> list[User]:
        rows = self._database.read("SELECT name, role FROM users ORDER BY name")
        return [User(*row) for row in rows]

    def add(self, name: str, role: Role, password: str) -> None:
        name = name.strip()
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
            raise InputError(f"A name has 1 to {MAX_NAME_CHARACTERS} printable characters.")
        row = (name, role, self._hash(password))
        with self._database.writing() as connection:
            try:
                connection.execute("INSERT INTO users VALUES (?, ?, ?)", row)
            except sqlite3.IntegrityError:
                raise InputError(f"There is already a user {name!r}.") from None

    def set_password(self, name: str, password: str) -> None:
        self._change(name, "UPDATE users SET password_hash = ?", self._hash(password))

    def role_of(self, name: str) -> Role:
        if rows := self._database.read("SELECT role FROM users WHERE name = ?", name):
            return rows[0]["role"]
        raise InputError(f"There is no user {name!r}.")

    def set_role(self, name: str, role: Role) -> None:
        if role != self.role_of(name):  # or saving no change would sign a wall screen out
            self._change(name, "UPDATE users SET role = ?", role)

    def remove(self, name: str) -> None:
        self._change(name, "DELETE FROM users")

    def sign_in(self, name: str, password: str, address: str) -> str | None:
        """Return a session's token, or None if the name or the password is wrong."""
        name = name.strip()[: MAX_NAME_CHARACTERS + 1]
        with self._checking:
            self._refuse_guessing(name.casefold(), address)
            rows = self._database.read("SELECT * FROM users WHERE name = ?", name)
            try:
                if not rows:
                    self._hasher.hash(password)  # as slow as a known name
                    raise VerificationError
                self._hasher.verify(rows[0]["password_hash"], password)
            except VerificationError:
                self._failures.append((self._clock(), name.casefold(), address))
                return None
        return self.open_session(User(rows[0]["name"], rows[0]["role"]))

    def open_session(self, user: User) -> str:
        token = secrets.token_urlsafe()
        row = (_digest(token), user.name, time.time() + SESSION_S[user.role])
        with self._database.writing() as connection:
            connection.execute("INSERT INTO sessions VALUES (?, ?, ?)", row)
        return token

    def sign_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM sessions WHERE digest = ?", (_digest(token),))

    def user_of(self, token: str) -> User | None:
        rows = self._database.read(
            "SELECT name, role FROM sessions JOIN users USING (name) WHERE digest = ? AND ends > ?",
            _digest(token),
            time.time(),
        )
        return User(rows[0]["name"], rows[0]["role"], _digest(f"form {token}")) if rows else None

    def _hash(self, password: str) -> str:
        if len(password) not in PASSWORD_CHARACTERS:
            shortest, longest = PASSWORD_CHARACTERS[0], PASSWORD_CHARACTERS[-1]
            raise InputError(f"A password has {shortest} to {longest} characters.")
        return self._hasher.hash(password)

    def _change(self, name: str, statement: str, *values: str) -> None:
        """Change a user, and sign them out everywhere."""
        with self._database.writing() as connection:
            if not connection.execute(f"{statement} WHERE name = ?", (*values, name)).rowcount:
                raise InputError(f"There is no user {name!r}.")
            connection.execute("DELETE FROM sessions WHERE name = ?", (name,))

    def _refuse_guessing(self, name: str, address: str) -> None:
        while self._failures and self._failures[0][0] < self._clock() - GUESS_WINDOW_S:
            self._failures.popleft()
        matches = [(tried == name, place == address) for _, tried, place in self._failures]
        guesses = {
            "name at address": matches.count((True, True)),
            "name": sum(same_name for same_name, _ in matches),
            "address": sum(same_address for _, same_address in matches),
        }
        if any(guesses[kind] >= limit for kind, limit in MAX_GUESSES.items()):
            raise TooManyGuessesError


def _digest(token: str) -> str:
    """Only digests are stored, so a copy of the database opens no session."""
    return hashlib.sha256(token.encode()).hexdigest()

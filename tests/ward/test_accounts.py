import time
from pathlib import Path

import pytest
from argon2 import PasswordHasher
from click.testing import CliRunner

from dolor.cli import main
from dolor.core.errors import InputError
from dolor_ward import accounts as module
from dolor_ward.accounts import GUESS_WINDOW_S, Accounts, TooManyGuessesError
from dolor_ward.database import Database
from dolor_ward.scales import SCALES, check_total
from dolor_ward.settings import load_ward_config

PASSWORD = "correct horse battery"


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def accounts(tmp_path, clock, monkeypatch):
    monkeypatch.setattr(module, "PasswordHasher", lambda: PasswordHasher(1, 8, 1))
    made = Accounts(Database(tmp_path / "ward.db"), lambda: clock[0])
    made.add("Kim", "nurse", PASSWORD)
    return made


def test_neither_password_nor_session_is_stored(accounts, tmp_path):
    token = accounts.sign_in("kim ", PASSWORD, "here")
    assert accounts.user_of(token).name == "Kim"
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"$argon2id$" in stored
    assert PASSWORD.encode() not in stored and token.encode() not in stored


def test_guessing_is_stopped_for_a_while_without_locking_the_nurse_out_elsewhere(accounts, clock):
    for _ in range(5):
        assert accounts.sign_in("Kim", "wrong", "corridor") is None
    with pytest.raises(TooManyGuessesError):
        accounts.sign_in("KIM", PASSWORD, "corridor")
    assert accounts.sign_in("Kim", PASSWORD, "desk")
    clock[0] += GUESS_WINDOW_S + 1
    assert accounts.sign_in("Kim", PASSWORD, "corridor")


@pytest.mark.parametrize(("name", "address", "allowed"), [("Kim", "{}", 15), ("{}", "here", 30)])
def test_guesses_spread_over_places_or_names_are_stopped_too(accounts, name, address, allowed):
    for count in range(allowed):
        assert accounts.sign_in(name.format(count), "wrong", address.format(count)) is None
    with pytest.raises(TooManyGuessesError):
        accounts.sign_in(name.format("new"), "wrong", address.format("new"))


def test_sessions_end(accounts, monkeypatch):
    after_the_shift = time.time() + 15 * 3600
    endings = [
        accounts.sign_out,
        lambda _: accounts.set_password("kim", PASSWORD),
        lambda _: accounts.set_role("Kim", "admin"),
        lambda _: monkeypatch.setattr(time, "time", lambda: after_the_shift),
        lambda _: accounts.remove("Kim"),
    ]
    for end in endings:
        token = accounts.sign_in("Kim", PASSWORD, "here")
        assert accounts.user_of(token)
        end(token)
        assert accounts.user_of(token) is None


@pytest.mark.parametrize("name", SCALES)
def test_each_scale_takes_its_range_and_no_more(name):
    scale = SCALES[name]
    check_total(name, scale.lowest)
    check_total(name, scale.highest)
    for total in (scale.lowest - 1, scale.highest + 1):
        with pytest.raises(InputError, match="runs from"):
            check_total(name, total)


def ward(config: Path, *arguments: str, password: str = PASSWORD):
    return CliRunner().invoke(main, ["ward", "--config", str(config), *arguments], password + "\n")


def test_users_from_the_command_line(tmp_path):
    config = tmp_path / "ward.toml"
    config.write_text("")
    assert ward(config, "user", "list").stdout == ""  # there is no default user
    assert ward(config, "user", "add", "Kim", "--role", "nurse", password="short").exit_code == 2
    assert ward(config, "user", "add", "Kim", "--role", "nurse").exit_code == 0
    assert "already" in ward(config, "user", "add", "kim", "--role", "admin").stderr
    assert ward(config, "user", "list").stdout == "Kim\tnurse\n"
    assert Accounts(Database(tmp_path / "ward.db")).sign_in("Kim", PASSWORD, "here")
    assert ward(config, "user", "remove", "Lee").exit_code == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[server]\nhost = "0.0.0.0"', "not loopback"),
        ('[server]\nhost = "ward.example.org"', "address"),
        ('[server]\ncert_file = "a.crt"', "go together"),
        ('[server]\ncert_file = "a.crt"\nkey_file = "a.key"', "a.crt"),
        ("[ward]\nretention = 3", "retention"),
        ('[beds]\n"bed/1" = "Bed 1"', "beds"),
        ('[beds]\na = "Bed 1"\nb = "Bed 1"', "one name"),
        ("[triggers]\nCPOT = 9", "0 to 8"),
        ("[triggers]\nVAS = 3", "no scale"),
    ],
)
def test_bad_settings_stop_it_with_one_line(tmp_path, text, cause):
    config = tmp_path / "ward.toml"
    config.write_text(text)
    result = ward(config)
    assert result.exit_code == 2
    assert cause in result.stderr and str(tmp_path) in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_the_example_settings_load():
    config = load_ward_config(Path(__file__).parents[2] / "docs" / "ward.example.toml")
    assert (config.beds["bed1"], config.trigger("CPOT"), config.trigger("NRS")) == ("Bed 1", 3, 4)

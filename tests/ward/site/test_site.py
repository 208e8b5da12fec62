"""Making a ward, and enrolling, renewing and revoking its clients."""

import json
import os
import ssl
import subprocess
import time
from datetime import timedelta

import pytest
from msgspec.structs import replace

from dolor.config import Config, DeviceSettings, load_config
from dolor.core.settings import BedSettings
from dolor.device.check.broker import check_broker
from dolor.protocol.settings import MqttSettings
from dolor_ward.settings import load_ward_config
from dolor_ward.site import authority
from dolor_ward.site.expiry import expiry_warning
from tests.support.beds import ScriptedBed
from tests.support.broker import SHIPPED, Subscriber, wait_until
from tests.support.fakes.rig import program
from tests.support.sites import FolderSite, dolor, gets_in

DAY_S = 86400
# As the docs of version 0.1 gave it.
BY_HAND = """
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
$new -days 3650 -subj /CN=dolor-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
signed="$new -days 730 -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
$signed -subj /CN=broker -addext subjectAltName=DNS:localhost -keyout broker.key -out broker.crt
for name in bed1 bed2 ward deploy; do $signed -subj /CN=$name -keyout $name.key -out $name.crt; done
"""


@pytest.fixture
def site(tmp_path):
    program("mosquitto")
    made = FolderSite(tmp_path)
    made.init()
    return made


def test_root_is_told_that_mosquitto_cannot_read_the_key_of_a_ward_in_a_folder(tmp_path):
    assert ("gives up root" in FolderSite(tmp_path).init()) == (os.geteuid() == 0)


def test_revoking_one_bed_locks_out_all_its_certificates_and_nobody_else(site):
    first, other = site.client("enrol", "bed1"), site.client("enrol", "bed2")
    renewed = site.client("renew", "bed1", into="renewed")
    with site.broker() as broker:
        assert [gets_in(each) for each in (first, renewed, other)] == [True, True, True]
        site.run("revoke", "bed1")
        replacement = site.client("enrol", "bed1", into="replacement")
        site.run("renew")
        site.init()
        broker.restart()
        verdicts = [gets_in(each) for each in (first, renewed, other, replacement)]
        assert verdicts == [False, False, True, True]
    assert load_ward_config(site.config).beds == {"bed1": "bed1", "bed2": "bed2"}


@pytest.mark.parametrize("page_here", [True, False])
def test_a_site_made_by_hand_learns_to_revoke_with_no_visit_to_its_beds(tmp_path, page_here):
    site, old = FolderSite(tmp_path), tmp_path / "old"
    old.mkdir()
    subprocess.run(["bash", "-ec", BY_HAND], cwd=old, check=True, capture_output=True)
    folder = site.config.parent / "mosquitto"
    for part in ("certs", "conf.d"):
        (folder / part).mkdir(parents=True)
    for name in ("ca.crt", "broker.crt", "broker.key"):
        (folder / "certs" / name).write_bytes((old / name).read_bytes())
    settings = (SHIPPED / "dolor.conf").read_text().replace("/etc/mosquitto", str(folder))
    (folder / "conf.d" / "dolor.conf").write_text(
        settings.replace("8883", f"{site.port} localhost")
    )
    rules = (SHIPPED / "dolor.acl").read_text() + "\nuser ward4\ntopic write dolor/+/alert\n"
    (folder / "dolor.acl").write_text(rules)
    if page_here:
        site.config.write_text("[ward]\nretention_days = 7 # by policy\n")

    assert "--adopt" in site.init(status=2)
    site.run("init", "--adopt", old)
    site.run("revoke", "bed1")
    new = site.client("enrol", "bed3")

    def as_installed(name):
        files = (str(old / file) for file in ("ca.crt", f"{name}.crt", f"{name}.key"))
        mqtt = MqttSettings(f"mqtts://localhost:{site.port}", "5", None, None, *files)
        return Config(bed=BedSettings(name), mqtt=mqtt)

    with site.broker():
        clients = (as_installed("bed1"), as_installed("bed2"), new)
        assert [gets_in(each) for each in clients] == [False, True, True]
    assert (folder / "dolor.acl").read_text().startswith(rules)
    if page_here:
        assert "retention_days = 7 # by policy" in site.config.read_text()
        assert load_ward_config(site.config).beds == {}  # a list of the new bed would hide the old
    else:
        assert not site.config.exists() and site.client("renew", "ward").camera is None


def test_an_integration_has_the_rights_of_its_role_and_a_bed_can_announce_itself(site):
    bed = site.client("enrol", "bed1")
    clients = [
        site.client("enrol", "homeassistant"),
        site.client("enrol", "log", "--role", "reader"),
    ]
    with site.broker():
        assistant, reader = (Subscriber(each.mqtt, "#", receipts=False) for each in clients)
        with ScriptedBed(MqttSettings(**{**_keys(bed.mqtt), "home_assistant": True})) as running:
            wait_until(lambda: running.play(calm=1) and reader.messages("assessment"))
            assistant.wait_for("dolor_bed1/config")
        assert not reader.messages("config")
        assistant.close(), reader.close()
    assert list(load_ward_config(site.config).beds) == ["bed1"]
    rules = (site.config.parent / "mosquitto" / "dolor.acl").read_text().splitlines()
    levels = [level for rule in rules if rule.startswith("pattern") for level in rule.split("/")]
    assert {level for level in levels if "%" in level} == {"%u"}  # as Mosquitto 2.1 needs


def _keys(mqtt):
    return {key: getattr(mqtt, key) for key in ("broker", "ca_file", "cert_file", "key_file")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("enrol", "bed2", "BED1"), "enrolled already"),
        (("enrol", "bed2", "bed2"), "enrolled already"),
        (("enrol", "ward"), "own use"),
        (("enrol", "deploy", "--role", "bed"), "own use"),
        (("enrol", "bed 2/#"), "letters, digits"),
        (("renew", "bed9"), "not enrolled"),
        (("revoke", "bed1", "bed9"), "not enrolled"),
        (("revoke", "broker"), "server's own"),
        (("init", "--host", "https://ward:8470"), "no port"),
        (("init", "--broker-port", "1"), "beds know"),
    ],
)
def test_a_refused_command_names_its_cause_and_changes_nothing(site, words, cause, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.run("enrol", "bed1")

    def files():
        return {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}

    before = files()
    assert cause in site.run(*words, status=2)
    assert files() == before


def test_keys_are_for_their_owner_alone_and_a_bed_cannot_pose_as_the_server(site):
    bed = site.client("enrol", "localhost")
    secrets = [*site.config.parent.rglob("*.key"), *site.folder.glob("*.zip")]
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600] * 5
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", bed.mqtt.ca_file, "-purpose"]
    uses = [
        subprocess.run([*verify, use, bed.mqtt.cert_file]) for use in ("sslclient", "sslserver")
    ]
    assert [use.returncode == 0 for use in uses] == [True, False]
    stale_clock = str(ssl.cert_time_to_seconds("Jan 1 00:00:00 2023 GMT"))
    broker = site.config.parent / "mosquitto" / "certs" / "broker.crt"
    subprocess.run([*verify, "sslserver", "-attime", stale_clock, broker], check=True)


def test_the_check_and_the_ward_warn_until_a_renewed_certificate_is_on_its_bed(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authority, "CERTIFICATE_LIFE", timedelta(days=20))
        old = site.client("enrol", "bed1")
        site.run("renew")
    config, now = load_ward_config(site.config), time.time()
    with site.broker():
        found = [
            each for each in check_broker(old) if each.verdict == "warn" and "exp" in each.found
        ]
    assert [each.found.split(" expires")[0] for each in found] == ["this bed's", "the broker's"]
    assert "bed1" in expiry_warning(config, {}, now)
    assert site.run("certificates").count("renew it") == 4
    site.client("renew", "bed1", into="renewed")
    site.run("renew")
    assert expiry_warning(config, {"bed1": "soon"}, now) is None
    assert "bed1. It expires on" in expiry_warning(config, {"bed1": now + 20 * DAY_S}, now)
    assert "expired" in expiry_warning(config, {}, now + 800 * DAY_S)


def test_the_check_leaves_a_running_bed_its_connection(site, tmp_path):
    config, state = site.client("enrol", "bed1"), tmp_path / "state"
    config = replace(config, device=DeviceSettings(str(state)))
    with site.broker():
        with ScriptedBed(config.mqtt, state) as bed:
            session = wait_until(lambda: bed.link.session)
            last = list(check_broker(config))[-1]
            assert (last.verdict, bed.link.session) == ("warn", session)
            assert "stop the service" in last.fix
        assert "connected" in list(check_broker(config))[-1].found


def test_a_cloned_card_becomes_its_own_bed_and_keeps_only_the_wiring(site, tmp_path):
    card, config = tmp_path / "boot", tmp_path / "bed" / "dolor.toml"
    site.run("enrol", "bed1", "--out", card, "--profile", "dementia")
    dolor("enrol", card, "--config", config, "--delete")
    with config.open("a") as file:
        file.write('\n[device]\nalarm_pin = 22 # red\nstate_dir = "state"\n')
    (config.parent / "state").mkdir()
    (config.parent / "state" / "outbox-bed1.sqlite").write_text("the other patient")
    site.run("enrol", "bed2", "deploy", "--out", card)
    assert "holds 2" in dolor("enrol", card, "--config", config, status=2)
    assert "not a bed" in dolor("enrol", card / "deploy.enrol.zip", "--config", config, status=2)
    (card / "cut.zip").write_bytes((card / "bed2.enrol.zip").read_bytes()[:900])
    assert "copy it again" in dolor("enrol", card / "cut.zip", "--config", config, status=2)
    assert "is bed1" in dolor("enrol", card / "bed2.enrol.zip", "--config", config, status=2)
    dolor("enrol", card / "bed2.enrol.zip", "--config", config, "--delete", "--replace")
    bed = load_config(config)
    assert (bed.bed.id, bed.bed.profile, bed.device.alarm_pin) == ("bed2", "dementia", 22)
    assert "# red" in config.read_text()
    assert [*config.parent.rglob("*bed1*"), *card.glob("bed*")] == []
    with site.broker():
        assert gets_in(bed)


def test_an_old_file_cannot_displace_a_newer_certificate(site, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(authority, "CERTIFICATE_LIFE", timedelta(days=729))
        site.run("enrol", "bed1", "--out", tmp_path / "old")
    site.run("renew", "bed1", "--out", tmp_path / "new")
    config = "--config", tmp_path / "bed" / "dolor.toml"
    for folder in ("old", "new", "new"):
        dolor("enrol", tmp_path / folder, *config)
    assert "older than" in dolor("enrol", tmp_path / "old", *config, "--replace", status=2)


def test_a_register_from_a_later_version_is_refused(site):
    (site.config.parent / "certs" / "issued.json").write_text(json.dumps({"version": 2}))
    assert "newer dolor" in site.run("enrol", "bed1", status=2)

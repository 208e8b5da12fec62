"""The documented bridge, between two real Mosquittos with the shipped rules."""

from pathlib import Path

from dolor_ward.site.broker import broker_rules
from tests.support.beds import ScriptedBed, alerts_in
from tests.support.broker import Broker, wait_until
from tests.support.wards import running_ward

EXAMPLE = Path(__file__).parents[2] / "docs" / "bridge.example.conf"


def test_the_hospital_sees_a_wards_alarms_through_an_outage_but_cannot_confirm_them(
    secure_broker, tmp_path
):
    hospital = secure_broker
    hospital.stop()
    hospital.acl_path.write_text(broker_rules({"ward4": "bridge"}))
    hospital.start()
    hospital.options("ward4")  # issues its certificate
    bridge = EXAMPLE.read_text().replace("/etc/mosquitto/hospital", str(hospital.ca_path.parent))
    bridge = bridge.replace("hospital.example.org:8883", f"127.0.0.1:{hospital.port}")
    with (
        Broker(tmp_path / "ward4", secure=True, extra_config=bridge) as local,
        running_ward(tmp_path, hospital.settings()) as overview,
        ScriptedBed(local.settings("w4-bed1"), id="w4-bed1") as bed,
    ):
        wait_until(lambda: bed.play(calm=1) and (tile := overview.tile("w4-bed1")) and tile.sensors)
        bed.play(calm=30, pain=10)
        overview.wait_for("Pain alarm", "w4-bed1")
        hospital.stop()
        [second] = alerts_in(bed.play(calm=30, pain=10))
        hospital.start()
        wait_until(lambda: overview.station.history.alert("w4-bed1", second.id))
        unconfirmed = [entry.alert for entry in bed._outbox.entries if entry.alert.kind == "pain"]
        assert [alert.event for alert in unconfirmed] == ["raised", "raised"]

import pytest

from dolor.config import load_config
from dolor.core.errors import InputError
from dolor.protocol.connect import make_client
from dolor.protocol.settings import MqttSettings


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[mqtt]\nbroker = "mqtt://ward.invalid"', "allow_plaintext"),
        ('[mqtt]\nbroker = "mqtt://127.0.0.1.invalid"', "allow_plaintext"),
        ('[mqtt]\nbroker = "127.0.0.1:1883"', "mqtt://HOST:PORT"),
        ('[mqtt]\nbroker = "mqtt://127.0.0.1:99999"', "Port out of range"),
        ('[mqtt]\nbroker = "mqtts://a:b@ward.invalid"', "password_file"),
        ('[mqtt]\nca_file = "ca.crt"', "mqtts://"),
        ("[alarms]\nsustain_s = 21", "nothing alerts"),
        ("[alarms]\nescalate_s = nan", "escalate_s"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, table, cause):
    (tmp_path / "c.toml").write_text(table)
    with pytest.raises(InputError, match=f"c.toml: .*{cause}"):
        load_config(tmp_path / "c.toml")


def test_plaintext_off_loopback_is_allowed_by_name_only():
    with pytest.raises(InputError, match="allow_plaintext"):
        MqttSettings().with_broker("mqtt://ward.invalid")
    allowed = MqttSettings(allow_plaintext=True).with_broker("mqtt://ward.invalid")
    assert allowed.address == ("ward.invalid", 1883, False)
    assert MqttSettings().with_broker("mqtt://[::1]:5").address == ("::1", 5, False)


@pytest.mark.parametrize("key", ["ca_file", "cert_file", "password_file"])
def test_missing_credentials_name_their_file(tmp_path, key):
    settings = MqttSettings(broker="mqtts://localhost", username="b", **{key: f"{tmp_path}/gone"})
    with pytest.raises(InputError, match=r"gone: .*No such file"):
        make_client(settings, "b")

"""The hospital's FHIR server as a receiver: transactions of PUTs, which are safe to repeat."""

from contextlib import suppress
from functools import cache

import httpx
import msgspec

from dolor.core.errors import InputError
from dolor.protocol.connect import read_secret, tls_context
from dolor_ward import fhir
from dolor_ward.history import History
from dolor_ward.outbound.courier import TIMEOUT_S, RefusedError, UndeliveredError, failure_words
from dolor_ward.outbound.feed import FHIR, MOST_WAITING, row_of
from dolor_ward.outbound.outbox import Item
from dolor_ward.outbound.settings import FhirSettings

_MEDIA_TYPE = "application/fhir+json"
_ABOUT_THE_CONTENT = (400, 409, 412, 413, 422)  # any other failure would meet every transaction
_HINTS = {401: ": check the token", 403: ": check what the token allows", 404: ": check the url"}


class FhirServer:
    id, name = FHIR, "the hospital's record (FHIR)"
    most_waiting, most_at_once = MOST_WAITING, 50

    def __init__(self, settings: FhirSettings, history: History) -> None:
        self._settings, self._history = settings, history
        self._headers()
        # Patients' data goes where the settings say, and to no proxy named in the environment.
        self._client = httpx.Client(
            verify=tls_context(settings.ca_file), timeout=TIMEOUT_S, trust_env=False
        )

    def _headers(self) -> dict[str, str]:
        """The token is read each time, so that another program can renew it."""
        headers = {"Content-Type": _MEDIA_TYPE, "Accept": _MEDIA_TYPE, "Prefer": "return=minimal"}
        if (token := read_secret(self._settings.token_file)) is not None:
            if len(token.split()) != 1 or not (token.isascii() and token.strip().isprintable()):
                raise InputError(f"{self._settings.token_file}: must hold the token alone")
            headers["Authorization"] = f"Bearer {token.strip()}"
        return headers

    def choose(self, items: list[Item]) -> list[Item]:
        """A transaction fails as a whole, so what was in a refused one is tried again alone."""
        return [item for item in items if not item.refusals] or items[:1]

    def send(self, items: list[Item]) -> bool:
        system = self._settings.patient_system or fhir.NUMBER_SYSTEM
        observer = cache(lambda bed: fhir.Observer(self._history, bed, system))
        rows = filter(None, (row_of(self._history, item) for item in items))
        found = {o["id"]: o for row in rows for o in observer(row.bed).observations_of(row)}
        if found:
            self._post([_put(observation) for observation in found.values()])
        return bool(found)

    def test(self) -> str:
        with suppress(RefusedError):  # some servers will not have an empty transaction
            self._post([])
        return "it answers, and lets the ward in. Nothing was stored"

    def _post(self, entries: list[fhir.Json]) -> None:
        bundle = {"resourceType": "Bundle", "type": "transaction"}
        content = msgspec.json.encode({**bundle, "entry": entries} if entries else bundle)
        try:
            status, body = self._exchange(content)
        except InputError:
            raise UndeliveredError("its token cannot be read") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise UndeliveredError(failure_words(error)) from None
        # Its own words stay out of pages and logs: they may name the patient.
        if not 200 <= status < 300:
            kind = RefusedError if status in _ABOUT_THE_CONTENT else UndeliveredError
            raise kind(f"it answered HTTP {status}{_HINTS.get(status, '')}")
        if body.lstrip().startswith(b"<"):  # a gateway's sign-in page has stored nothing
            raise UndeliveredError("it answered with a web page: check the url")

    def _exchange(self, content: bytes) -> tuple[int, bytes]:
        """Return the status and how the answer begins."""
        url, body = self._settings.url, b""
        with self._client.stream("POST", url, content=content, headers=self._headers()) as response:
            for chunk in response.iter_bytes():
                body = body or chunk
            return response.status_code, body

    def close(self) -> None:
        self._client.close()


def _put(observation: fhir.Json) -> fhir.Json:
    request = {"method": "PUT", "url": f"Observation/{observation['id']}"}
    return fhir.bundle_entry(observation) | {"request": request}

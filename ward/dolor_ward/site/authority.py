"""A ward's certificate authority. No I/O."""

import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM
AUTHORITY_LIFE = timedelta(days=20 * 365)
CERTIFICATE_LIFE = timedelta(days=730)  # Apple's browsers refuse a page's past 825
# A Pi has no clock of its own. It must reach the broker even if it wakes in the past.
LONG_AGO = datetime(2020, 1, 1, tzinfo=timezone.utc)


class KeyPair(NamedTuple):
    certificate: x509.Certificate
    key: Any

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(PEM)

    @property
    def key_pem(self) -> bytes:
        plain = serialization.NoEncryption()
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, plain)


@dataclass(frozen=True, slots=True)
class Authority:
    own: KeyPair

    @classmethod
    def create(cls, name: str) -> "Authority":
        key = _new_key()
        key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        return cls._self_signed(_named(name), key, key_id)

    @classmethod
    def load(cls, certificate_pem: bytes, key_pem: bytes) -> "Authority":
        """Return the authority, or raise ValueError."""
        certificate = x509.load_pem_x509_certificate(certificate_pem)
        try:
            key = serialization.load_pem_private_key(key_pem, None)
        except TypeError:
            raise ValueError("the key is under a password") from None
        if key.public_key() != certificate.public_key():
            raise ValueError("the key is not the certificate's")
        if certificate.issuer != certificate.subject:
            raise ValueError("it is not a root authority")
        return cls(KeyPair(certificate, key))

    def reissued(self) -> "Authority":
        """Return it with a new life and the right to revoke.

        Its name and key stay, so what it has signed holds, and so does every old copy of it.
        """
        return self._self_signed(self.own.certificate.subject, self.own.key, self._key_id)

    def issue(self, name: str, hosts: Sequence[str] = (), backdated: bool = True) -> KeyPair:
        """Return a client's certificate or, given its hosts, a server's."""
        key, now = _new_key(), datetime.now(timezone.utc)
        use = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        start = LONG_AGO if backdated else now - timedelta(days=1)
        builder = (
            _begin(_named(name), self.own.certificate.subject, key, start, now + CERTIFICATE_LIFE)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_key_usage(of_authority=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([use]), critical=False)
            .add_extension(self._signed_by, critical=False)
        )
        if hosts:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(_host, hosts)), False)
        return KeyPair(builder.sign(self.own.key, hashes.SHA256()), key)

    def has_signed(self, certificate: x509.Certificate) -> bool:
        try:
            certificate.verify_directly_issued_by(self.own.certificate)
        except Exception:  # the library has one error for each way to differ
            return False
        return True

    def revocation_list(self, serials: Iterable[int]) -> bytes:
        """Return one that lasts as long as the authority: a stale list locks every client out."""
        end = self.own.certificate.not_valid_after_utc
        builder = x509.CertificateRevocationListBuilder(self.own.certificate.subject, LONG_AGO, end)
        for serial in serials:
            entry = x509.RevokedCertificateBuilder(serial, LONG_AGO).build()
            builder = builder.add_revoked_certificate(entry)
        builder = builder.add_extension(self._signed_by, critical=False)
        return builder.sign(self.own.key, hashes.SHA256()).public_bytes(PEM)

    @property
    def _key_id(self) -> x509.SubjectKeyIdentifier:
        values = (extension.value for extension in self.own.certificate.extensions)
        usual = x509.SubjectKeyIdentifier.from_public_key(self.own.key.public_key())
        return next((v for v in values if isinstance(v, x509.SubjectKeyIdentifier)), usual)

    @property
    def _signed_by(self) -> x509.AuthorityKeyIdentifier:
        return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(self._key_id)

    @classmethod
    def _self_signed(
        cls, name: x509.Name, key: Any, key_id: x509.SubjectKeyIdentifier
    ) -> "Authority":
        builder = (
            _begin(name, name, key, LONG_AGO, datetime.now(timezone.utc) + AUTHORITY_LIFE)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_key_usage(of_authority=True), critical=True)
            .add_extension(key_id, critical=False)
        )
        return cls(KeyPair(builder.sign(key, hashes.SHA256()), key))


def name_in(certificate: x509.Certificate) -> str:
    names = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(names[0].value) if names else ""


def hosts_in(certificate: x509.Certificate) -> list[str]:
    values = (extension.value for extension in certificate.extensions)
    return [str(n.value) for v in values if isinstance(v, x509.SubjectAlternativeName) for n in v]


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _begin(
    subject: x509.Name, issuer: x509.Name, key: Any, start: datetime, end: datetime
) -> x509.CertificateBuilder:
    serial = x509.random_serial_number()
    return x509.CertificateBuilder(issuer, subject, key.public_key(), serial, start, end)


def _key_usage(of_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not of_authority,
        key_cert_sign=of_authority,
        crl_sign=of_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )

"""Stands in for `ssl`, which HTTP clients import and set up even though the gateway makes their connections.

The gateway checks every certificate against the system's authorities, whatever a context says.
"""

from enum import IntEnum
from typing import Any, NoReturn

from .limits import SocketError

OPENSSL_VERSION = "OpenSSL 3.0.0"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_TLS, PROTOCOL_TLS_CLIENT = 2, 16
OP_NO_COMPRESSION = OP_NO_SSLv2 = OP_NO_SSLv3 = OP_NO_TICKET = 0
VERIFY_X509_PARTIAL_CHAIN = VERIFY_X509_STRICT = 0
HAS_NEVER_CHECK_COMMON_NAME = HAS_SNI = True

TLSVersion = IntEnum("TLSVersion", "MINIMUM_SUPPORTED TLSv1 TLSv1_1 TLSv1_2 TLSv1_3 MAXIMUM_SUPPORTED")
Purpose = IntEnum("Purpose", "SERVER_AUTH CLIENT_AUTH")


class SSLError(OSError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLSocket: ...


class SSLObject: ...


CertificateError = SSLCertVerificationError


class SSLContext:
    check_hostname = True
    post_handshake_auth = None
    verify_mode = CERT_REQUIRED
    options = verify_flags = 0

    def __init__(self, *arguments: Any, **options: Any) -> None: ...

    def _ignore(self, *arguments: Any, **options: Any) -> None: ...

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise SocketError

    load_default_certs = load_verify_locations = set_alpn_protocols = set_ciphers = _ignore
    load_cert_chain = wrap_bio = wrap_socket = _refuse


create_default_context = _create_default_https_context = _create_unverified_context = SSLContext

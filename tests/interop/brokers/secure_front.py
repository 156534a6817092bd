"""TLS and SASL in front of the mock cluster, which has neither. SCRAM is as in RFC 5802."""

import hashlib
import hmac
import os
import socket
import ssl
import struct
from base64 import b64decode, b64encode
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

API_VERSIONS, SASL_HANDSHAKE, SASL_AUTHENTICATE = 18, 17, 36
AUTHENTICATION_FAILED = 58
ITERATIONS = 4096


def read_frame(stream):
    size = stream.read(4)
    if len(size) < 4:
        raise EOFError
    return stream.read(int.from_bytes(size))


def framed(body):
    return len(body).to_bytes(4) + body


def plain(user, password):
    sent = yield
    yield b"" if sent == f"\0{user}\0{password}".encode() else None


def scram(user, password, digest):
    first = (yield).decode().split(",", 2)[2]
    fields = dict(field.split("=", 1) for field in first.split(","))
    salt = os.urandom(16)
    challenge = f"r={fields['r']}{os.urandom(8).hex()},s={b64encode(salt).decode()},i={ITERATIONS}"
    final, _, proof = (yield challenge.encode()).decode().rpartition(",p=")
    salted = hashlib.pbkdf2_hmac(digest, password.encode(), salt, ITERATIONS)
    client_key = hmac.digest(salted, b"Client Key", digest)
    transcript = f"{first},{challenge},{final}".encode()
    signature = hmac.digest(hashlib.new(digest, client_key).digest(), transcript, digest)
    is_right = b64decode(proof) == bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
    own = hmac.digest(hmac.digest(salted, b"Server Key", digest), transcript, digest)
    yield b"v=" + b64encode(own) if is_right and fields["n"] == user else None


class SecureFront(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, kafka, certificate, mechanism, user, password):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port = self.server_address[1]
        self.kafka, self.mechanism, self.user, self.password = kafka, mechanism, user, password
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate.cert, certificate.key)
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def exchange(self):
        """Is sent each of a client's messages, and gives the reply, or None to refuse."""
        digest = self.mechanism.removeprefix("SCRAM-").replace("-", "").lower()
        steps = (
            plain(self.user, self.password) if digest == "plain" else scram(self.user, self.password, digest)
        )
        next(steps)
        return steps


class _Connection(BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError, EOFError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.server.kafka.port)) as broker,
        ):
            self.relay(client, broker)

    def relay(self, client, broker):
        requests, responses = client.makefile("rb"), broker.makefile("rb")
        exchange, is_signed_in = self.server.exchange(), False
        while True:
            request = read_frame(requests)
            api, _, correlation, name_length = struct.unpack_from(">hh4sh", request)
            body = request[10 + max(name_length, 0) :]
            if api == SASL_HANDSHAKE:
                assert body[2:].decode() == self.server.mechanism
                client.sendall(framed(correlation + struct.pack(">hi", 0, 1) + body))
            elif api == SASL_AUTHENTICATE:
                reply = exchange.send(body[4:])
                is_signed_in = reply is not None and not reply.startswith(b"r=")
                error = struct.pack(">hh", AUTHENTICATION_FAILED if reply is None else 0, -1)
                client.sendall(framed(correlation + error + framed(reply or b"") + bytes(8)))
            elif is_signed_in or api == API_VERSIONS:
                broker.sendall(framed(request))
                client.sendall(framed(read_frame(responses)))
            else:
                return

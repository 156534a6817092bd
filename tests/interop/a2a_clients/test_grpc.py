"""What is particular to gRPC, through the official stubs. test_version_1.py runs on it too."""

import json
import ssl
import subprocess
from email.utils import parsedate_to_datetime

import grpc
import httpx
import pytest
from a2a.types import a2a_pb2 as pb
from a2a.types.a2a_pb2_grpc import A2AServiceStub
from gateway import ROOT, SKEP, key_entry, secret, until
from google.protobuf.json_format import MessageToDict, ParseDict
from grpc import StatusCode as Code

from .messages import FOR_EVER, message

DIRECT = [("grpc.enable_http_proxy", 0)]
FIXTURE = {"agents/fixture.wasm": ROOT / "target/guests/out/fixture.wasm"}


def stub(gateway):
    return A2AServiceStub(grpc.insecure_channel(gateway.address, DIRECT))


def request(content, tenant="fixture", **fields):
    return ParseDict({"tenant": tenant, "message": message(content, **fields)}, pb.SendMessageRequest())


def bearer(name):
    return [("authorization", f"Bearer {secret(name)}")]


def refusal(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code(), raised.value.details()


def first_part(response):
    return MessageToDict(response.task.artifacts[0].parts[0])


def test_each_refusal_has_its_status_and_says_why(shared):
    service, alice = stub(shared(auth=True)), bearer("alice")
    done = service.SendMessage(request("echo hi"), metadata=alice).task.id
    task = {"tenant": "fixture", "id": done}
    no_role = request("x")
    no_role.message.ClearField("role")
    not_a_number = request([{"data": 1}])
    not_a_number.message.parts[0].data.number_value = float("nan")
    for call, sent, metadata, code, why in [
        (service.SendMessage, request("x"), [], Code.UNAUTHENTICATED, "needs a key"),
        (service.SendMessage, request("x"), bearer("narrow"), Code.PERMISSION_DENIED, "may not call"),
        (service.SendMessage, request("x", "nobody"), alice, Code.NOT_FOUND, "unknown agent"),
        (service.SendMessage, request("x", ""), alice, Code.INVALID_ARGUMENT, "default_agent"),
        (service.SendMessage, request("x"), [*alice, ("a2a-version", "9.0")], Code.UNIMPLEMENTED, "use 1.0"),
        (service.SendMessage, no_role, alice, Code.INVALID_ARGUMENT, "role"),
        (service.SendMessage, not_a_number, alice, Code.INVALID_ARGUMENT, "NaN"),
        (service.SendMessage, request([{}]), alice, Code.INVALID_ARGUMENT, "a part needs"),
        (service.SendMessage, request([{"text": ""}] * 10_001), alice, Code.INVALID_ARGUMENT, "10000 parts"),
        (service.SendMessage, request("x" * (17 << 20)), alice, Code.RESOURCE_EXHAUSTED, "limits.body"),
        (service.GetTask, pb.GetTaskRequest(**task), bearer("bob"), Code.NOT_FOUND, "no such task"),
        (service.GetTask, pb.GetTaskRequest(**task, history_length=-1), alice, Code.INVALID_ARGUMENT, "neg"),
        (service.CancelTask, pb.CancelTaskRequest(**task), alice, Code.FAILED_PRECONDITION, ""),
    ]:
        found, details = refusal(call, sent, metadata=metadata)
        assert found == code and why in details, details


def test_another_service_or_method_is_unimplemented(gateway):
    channel = grpc.insecure_channel(gateway.address, DIRECT)
    for path in ["/grpc.health.v1.Health/Check", "/lf.a2a.v1.A2AService/Nothing"]:
        assert refusal(channel.unary_unary(path), b"")[0] == Code.UNIMPLEMENTED


def test_whole_numbers_stay_whole_and_long_ones_keep_their_digits(gateway):
    service = stub(gateway)
    added = service.SendMessage(request([{"data": {"a": 2, "b": 3}}], metadata={"skill": "add"}))
    assert first_part(added) in ({"data": 5}, {"text": "5"})
    long = '{"id":12345678901234567891}'
    sent = gateway.http.post("/a2a/tasks", content=f'{{"targetAgent":"echo","message":{long}}}').json()
    # This gateway's `sync_wait` is short.
    assert gateway.http.get(f"/a2a/tasks/{sent['taskId']}/wait").json()["state"] == "COMPLETED"
    task = service.GetTask(pb.GetTaskRequest(tenant="echo", id=sent["taskId"]))
    assert MessageToDict(task.artifacts[0].parts[0]) == {"text": long, "mediaType": "application/json"}


def test_an_idempotency_key_makes_one_task(gateway):
    service, sent = stub(gateway), request("echo once")
    key = [("idempotency-key", sent.message.message_id)]
    assert service.SendMessage(sent, metadata=key).task.id == service.SendMessage(sent, metadata=key).task.id


def test_a_revoked_key_ends_its_stream_and_a_rate_is_kept(serve):
    gateway = serve(files=FIXTURE, keys={"alice": "", "slow": "rate = '1/h'"})
    service = stub(gateway)
    service.SendMessage(request("echo hi"), metadata=bearer("slow"))
    assert refusal(service.SendMessage, request("x"), metadata=bearer("slow"))[0] == Code.RESOURCE_EXHAUSTED
    stream = service.SendStreamingMessage(request(FOR_EVER), metadata=bearer("alice"))
    assert next(stream).HasField("task")
    gateway.write("skep.toml", key_entry("admin", "role = 'admin'"))
    assert refusal(list, stream)[0] == Code.UNAUTHENTICATED


def test_the_default_agent_takes_requests_with_no_tenant_and_has_the_roots_card(serve):
    gateway = serve(settings="default_agent = 'echo'\n[cards]\nlegacy_fields = false")
    assert first_part(stub(gateway).SendMessage(request("hello", ""))) == {"text": "hello"}
    card = gateway.http.get("/.well-known/agent-card.json").json()
    # This refuses any field that 1.0 doesn't have.
    parsed = ParseDict(card, pb.AgentCard())
    [interface] = [it for it in parsed.supported_interfaces if it.protocol_binding == "GRPC"]
    assert (parsed.name, interface.url, interface.tenant) == ("echo", gateway.address, "echo")


def test_a_card_is_fresh_since_its_last_modified_until_its_agent_changes(serve):
    gateway = serve()

    def get(since=None):
        headers = {"If-Modified-Since": since} if since else {}
        return gateway.http.get("/agents/echo/.well-known/agent-card.json", headers=headers)

    def settled_time():
        time = get().headers["Last-Modified"]
        return get(time).status_code == 304 and time

    time = until("a repeat is not modified", settled_time)
    gateway.write("agents/echo.toml", "description = 'Changed'")
    until("the card has changed", lambda: get().json()["description"] == "Changed")
    assert get(time).status_code == 200
    later = until("a repeat is not modified", settled_time)
    assert parsedate_to_datetime(later) > parsedate_to_datetime(time)


def test_over_tls(tmp_path, certificate):
    (tmp_path / "skep.toml").write_text(
        f"[tls]\ncert = {json.dumps(str(certificate.cert))}\nkey = {json.dumps(str(certificate.key))}"
    )
    command = [SKEP, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            trust = ssl.create_default_context(cafile=certificate.ca)
            card = httpx.get(
                f"{url}/agents/echo/.well-known/agent-card.json", verify=trust, timeout=60
            ).json()
            [address] = [it["url"] for it in card["supportedInterfaces"] if it["protocolBinding"] == "GRPC"]
            credentials = grpc.ssl_channel_credentials(certificate.ca.read_bytes())
            service = A2AServiceStub(grpc.secure_channel(address, credentials, DIRECT))
            assert first_part(service.SendMessage(request("safe", "echo"))) == {"text": "safe"}
        finally:
            process.kill()

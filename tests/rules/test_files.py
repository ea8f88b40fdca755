"""Uploads: who may use and read them, how they go out, and when they are removed."""

import base64
import hashlib
import os
from urllib.parse import parse_qs, unquote

import pytest

from harness.api import body_of, path_of
from harness.waiting import eventually
from rules.support import address, crm, mailed, problems, propose, refusal_of, sent, smtp, upload

MIB = 1 << 20
KEEP = """
[actions.keep]
permission = "approve"
fields.files = { type = "file", list = true }
"""
SEND = """
[actions.post]
permission = "approve"
fields.quote = { type = "file" }
fields.terms = { type = "file", optional = true }
fields.note = { type = "text", optional = true }
rules = [{ when = "quote.media_type != 'application/pdf' and quote.size > 3", then = "reject" }]

[actions.post.send]
via = "crm"
json.note = "{{ note }}"
json.files = [
  { name = "{{ quote.name }}", type = "{{ quote.media_type }}", content = "{{ quote }}" },
  { name = "{{ terms.name }}", content = "{{ terms }}" },
]

[actions.form]
permission = "approve"
fields.quote = { type = "file" }
send = { via = "crm", form = { quote = "{{ quote }}" } }

[actions.mail]
permission = "approve"
fields = { to = { type = "email" }, files = { type = "file", list = true } }
send = { via = "mail", to = "{{ to }}", subject = "Files", text = "Attached", attach = "files" }
"""


@pytest.fixture
def gate(shared_gate, receiver, mailpit):
    return shared_gate(crm(receiver) + smtp(mailpit) + KEEP + SEND)


@pytest.fixture
def content():
    return bytes(range(256)) + b"\r\n.\r\n" + os.urandom(1000)


def keep(agent, *files, **more):
    return propose(agent, "keep", {"files": [file["id"] for file in files]}, **more)


def download(caller, request, file):
    return caller.call("GET", f"{path_of(request)}/files/{file['id']}")


@pytest.mark.both_databases
def test_an_upload_is_described_safe_to_repeat_and_never_replaced(gate, content):
    file = upload(gate.agent, content)
    assert (file["name"], file["media_type"], file["size"]) == ("quote.pdf", "application/pdf", len(content))
    assert file["sha256"] == hashlib.sha256(content).hexdigest()
    assert upload(gate.agent, content) == file
    request = keep(gate.agent, file)
    assert request["files"] == [file]
    assert upload(gate.agent, b"other")["id"] != file["id"]
    assert download(gate.reviewer, request, file).content == content


def test_its_hash_is_in_the_digest(gate, content):
    request = keep(gate.agent, file := upload(gate.agent, content))
    sealed = gate.agent.get(f"{path_of(request)}/revisions/1")["sealed"]
    assert request["digest"] == f"sha256:{hashlib.sha256(sealed.encode()).hexdigest()}"
    assert file["sha256"] in sealed


@pytest.mark.both_databases
def test_a_file_altered_in_the_database_is_neither_shown_nor_sent(gate, receiver, content):
    file = upload(gate.agent, content)
    request = propose(gate.agent, "post", {"quote": file["id"]})
    gate.database.sql("UPDATE files SET content = ? WHERE id = ?", b"altered", file["id"])
    body_of(download(gate.reviewer, request, file), refused="corrupt")
    gate.reviewer.approve(request)
    key = gate.agent.until(request, "failed")["delivery"]["idempotency_key"]
    assert key not in [call.key for call in receiver.received()]


@pytest.mark.both_databases
def test_only_its_agent_can_use_it(gate, content):
    file, other = upload(gate.agent, content), gate.add_agent()
    assert "this agent has uploaded" in problems(keep(other, file, refused="invalid"))["content.files"]
    assert upload(other, content)["id"] != file["id"]
    upload(gate.reviewer, content, refused="forbidden")
    upload(gate.stranger, content, refused="unauthenticated")


@pytest.mark.both_databases
def test_only_those_who_may_see_the_request_can_download_it(gate, content):
    file, unrelated = upload(gate.agent, content), upload(gate.agent, b"unrelated")
    request = keep(gate.agent, file, scope="north")
    keep(gate.agent, unrelated, scope="south")
    for caller in (gate.agent, gate.add_person("approve@north"), gate.add_person("audit")):
        assert download(caller, request, file).content == content
        body_of(download(caller, request, unrelated), refused="not_found")
    for caller in (gate.add_agent(), gate.add_person("approve@south"), gate.add_person(admin=True)):
        body_of(download(caller, request, file), refused="not_found")
    body_of(download(gate.stranger, request, file), refused="unauthenticated")


def test_it_is_never_a_page_on_the_gates_origin(gate):
    name, page = 'Señor "A"; b.html', b"<script>alert(1)</script>"
    request = keep(gate.agent, file := upload(gate.agent, page, name, "text/html"))
    browser = gate.sign_in(gate.reviewer)
    [link] = {link for link in browser.open(request["url"]).links() if file["id"] in link}
    for answer in (download(gate.reviewer, request, file), browser.open(link).response):
        assert (answer.content, answer.headers["content-type"]) == (page, "application/octet-stream")
        assert answer.headers["x-content-type-options"] == "nosniff"
        kind, filename = answer.headers["content-disposition"].split("; ")
        assert (kind, unquote(filename)) == ("attachment", f"filename*=UTF-8''{name}")
    assert gate.sign_in(gate.add_person("other")).open(link).status == 404


def test_it_goes_out_as_base64_and_an_absent_one_leaves_no_trace(gate, receiver, content):
    file, encoded = upload(gate.agent, content, 'a"b.pdf'), base64.b64encode(content).decode()
    call = sent(gate, receiver, propose(gate.agent, "post", {"quote": file["id"], "note": file["id"]}))
    assert call.json == {
        "note": file["id"],
        "files": [{"name": 'a"b.pdf', "type": "application/pdf", "content": encoded}],
    }
    call = sent(gate, receiver, propose(gate.agent, "form", {"quote": file["id"]}))
    assert parse_qs(call.body.decode()) == {"quote": [encoded]}


def test_it_goes_out_as_an_attachment(gate, mailpit, content):
    files = [('Oferta "año" 2027; v2.pdf', "application/pdf", content), ("ñ" * 200 + ".csv", "text/csv", b"a\nb\r\n")]
    ids = [upload(gate.agent, data, name, media_type)["id"] for name, media_type, data in files]
    mail = mailed(gate, mailpit, propose(gate.agent, "mail", {"to": address(), "files": ids}))
    attached = mail.iter_attachments()
    assert [(each.get_filename(), each.get_content_type(), each.get_payload(decode=True)) for each in attached] == files


def test_rules_read_its_type_and_size(gate):
    for data, state in [(b"abc", "pending"), (b"abcd", "rejected")]:
        file = upload(gate.agent, data, "a.txt", "Text/Plain; charset=utf-8")
        assert propose(gate.agent, "post", {"quote": file["id"]})["state"] == state


def test_a_bad_upload_is_refused_with_its_cause(gate):
    for name in ("", "../quote.pdf", "a\\b.pdf", "a\r\nb.pdf", "quote\u202efdp.exe", "x" * 256):
        assert list(problems(upload(gate.agent, b"x", name, refused="invalid"))) == ["name"]
    for media_type in ("pdf", "multipart/form-data; boundary=x", "application/x-www-form-urlencoded"):
        assert list(problems(upload(gate.agent, b"x", "a", media_type, refused="invalid"))) == ["Content-Type"]
    assert list(problems(upload(gate.agent, b"", refused="invalid"))) == ["body"]


@pytest.mark.both_databases
def test_the_limits_of_a_file_and_of_a_revision(gate):
    largest, small = os.urandom(20 * MIB), upload(gate.agent, b"x")
    upload(gate.agent, largest + b"x", refused="too_large")
    file = upload(gate.agent, largest)
    request = keep(gate.agent, file, file)
    assert hashlib.sha256(download(gate.agent, request, file).content).hexdigest() == file["sha256"]
    keep(gate.agent, *[small] * 20)
    for files in ([file, file, small], [small] * 21):
        assert "limit" in refusal_of(gate.agent, "keep", {"files": [each["id"] for each in files]})["content.files"]


@pytest.mark.both_databases
def test_only_uploads_unused_for_24_hours_are_removed(new_gate):
    gate = new_gate(KEEP)
    agent = gate.agent

    def wait(hours):
        gate.database.sql("UPDATE files SET unused_since = unused_since - ?", hours * 3_600_000)

    unused, renewed, replaced, current = (upload(agent, bytes([number])) for number in range(4))
    request = agent.revise(keep(agent, replaced), {"files": [current["id"]]})
    upload(agent, bytes([3]))
    wait(1)
    upload(agent, bytes([1]))
    wait(23)
    gate.stop().start()

    eventually(lambda: gate.database.sql("SELECT count(*) FROM files") == [(3,)])
    assert "Upload the file again" in problems(keep(agent, unused, refused="invalid"))["content.files"]
    assert keep(agent, renewed)["state"] == "pending"
    assert [download(agent, request, file).content for file in (replaced, current)] == [bytes([2]), bytes([3])]

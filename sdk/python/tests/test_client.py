import copy
import hashlib
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

import visto
from support import REFUND
from visto import _json


def test_a_request_is_drafted_revised_approved_and_sent_with_its_digits(agent, reviewer, shop):
    draft = agent.propose("send_offer", {"recipient": "digits@example.com"}, key="order-1", summary="A loyal customer")
    assert (draft.state, draft.missing, draft.outcome) == ("draft", ["price"], None)
    pending = agent.revise(draft, {**draft.content, "price": Decimal("12.00")})
    reviewer.decide(pending, "request_changes", comment="Cheaper")
    assert agent.wait(pending).comment == "Cheaper"

    revised = agent.revise(pending, {**pending.content, "price": Decimal("10.10")})
    assert (revised.revision, revised.comment) == (3, None)
    reviewer.decide(revised.id, "approve", digest=revised.digest)
    sent = agent.wait(revised, timeout=60)
    assert (sent.state, sent.outcome, sent.delivery.status) == ("sent", "approved", 200)
    assert sent.decisions[-1].person == "reviewer@example.com"
    assert sent.created_at <= sent.decisions[-1].at < sent.expires_at
    [call] = [call for call in shop.calls if b"digits@example.com" in call.body]
    assert b'"price":10.10' in call.body
    assert agent.events(sent)[0]["type"] == "proposed"
    assert agent.response(sent) == '{"ok":true}'
    assert agent.receipt(sent).count(".") == 2
    assert agent.receipt_key().startswith("-----BEGIN PUBLIC KEY-----")


def test_a_proposal_joins_until_its_approval_is_claimed(agent, reviewer):
    first = agent.propose("refund", REFUND, join={"conversation": "one"})
    assert agent.propose("refund", REFUND, join={"conversation": "two"}).id != first.id
    reviewer.decide(first, "approve")
    held = agent.propose("refund", REFUND, join={"conversation": "one", "wait": 60})
    assert (held.id, held.outcome) == (first.id, "approved")
    agent.claim(held, "mine")
    assert agent.propose("refund", REFUND, join={"conversation": "one"}).id != first.id


def test_actions_are_listed_for_a_scope(agent):
    assert agent.actions(scope="sales") == agent.actions()
    with pytest.raises(visto.Invalid):
        agent.actions(scope="/")


@pytest.mark.anyio
async def test_the_async_client_does_the_same(async_agent, reviewer):
    request = await async_agent.propose("refund", REFUND)
    request = await async_agent.revise(request, {**REFUND, "amount": 21})
    assert (await async_agent.wait(request, timeout=0)).outcome is None
    reviewer.decide(request, "reject", comment="No")
    assert (await async_agent.wait(request)).comment == "No"
    assert [one.id for one in (await async_agent.list(state="rejected")).items] == [request.id]
    with pytest.raises(visto.WrongState):
        await async_agent.withdraw(request)


def test_both_clients_have_the_same_methods():
    def methods(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert methods(visto.Client) ^ methods(visto.AsyncClient) == {"close", "aclose"}


def test_numbers_keep_their_digits_through_the_gate(agent):
    text = '{"a":10.10,"b":9007199254740993,"c":0.00000010,"d":1e3,"e":-0,"f":[123456789012345678901234567890.000]}'
    content = agent.get(agent.propose("anything", _json.loads(text))).content
    assert _json.dumps(copy.deepcopy(content)) == text
    assert (content["a"], content["b"], content["d"]) == (Decimal("10.10"), 9007199254740993, 1000)


def test_dates_are_written_in_iso_form(agent):
    deadline = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    request = agent.propose("anything", {"day": date(2027, 1, 8)}, expires_at=deadline)
    assert (request.content, request.expires_at) == ({"day": "2027-01-08"}, deadline)
    with pytest.raises(ValueError, match="time zone"):
        agent.propose("anything", {}, expires_at=datetime(2027, 1, 8))


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), {1: "a"}, {"a"}, b"a"])
def test_what_json_cannot_hold_is_refused_before_sending(agent, value):
    with pytest.raises((ValueError, TypeError), match="JSON"):
        agent.propose("anything", {"value": value})
    assert agent.list().items == []


def test_an_earlier_revision_is_read_with_the_bytes_that_its_digest_covers(agent):
    request = agent.propose("refund", {**REFUND, "amount": Decimal("10.10")})
    agent.revise(request, {**REFUND, "amount": 21})
    first = agent.revision(request, 1)
    assert (first.revision, str(first.content["amount"]), first.expires_at) == (1, "10.10", request.expires_at)
    assert first.digest == request.digest == "sha256:" + hashlib.sha256(first.sealed.encode()).hexdigest()
    assert agent.revision(request.id, 2).content["amount"] == 21
    with pytest.raises(visto.NotFound):
        agent.revision(request, 3)


def test_a_reviewer_edits_and_approves_in_one_step(agent, reviewer):
    request = agent.propose("refund", REFUND)
    with pytest.raises(visto.Invalid, match="order"):
        reviewer.decide(request, "approve", content={**REFUND, "order": "other"})
    reviewer.decide(request, "approve", content={**REFUND, "amount": Decimal("15.50")})
    edited = agent.wait(request)
    assert (edited.revision, edited.edited_by, str(edited.content["amount"])) == (2, "reviewer@example.com", "15.50")


def test_a_file_is_uploaded_proposed_and_downloaded(agent, reviewer):
    data = bytes(range(256)) * 1000
    file = agent.upload("receipt nº 1&2.pdf", data)
    assert (file.name, file.media_type, file.size) == ("receipt nº 1&2.pdf", "application/pdf", len(data))
    assert file.sha256.endswith(hashlib.sha256(data).hexdigest())
    assert agent.upload("receipt nº 1&2.pdf", data) == file
    request = agent.propose("refund", {**REFUND, "receipt": file.id})
    assert request.files == [file]
    assert reviewer.download(request, file) == data
    with pytest.raises(visto.NotFound):
        reviewer.download(agent.propose("refund", REFUND), file.id)


def test_lists_come_in_pages_newest_first(agent):
    ids = [agent.propose("anything", {"n": n}, scope="shop/a").id for n in range(3)]
    agent.propose("anything", {}, scope="other")
    first = agent.list(scope="shop/a", limit=2)
    second = agent.list(scope="shop/a", limit=2, cursor=first.next_cursor)
    assert [request.id for request in first.items + second.items] == ids[::-1]
    assert (len(agent.list(agent=first.items[0].agent).items), agent.list(agent="another").items) == (4, [])


def test_each_refusal_has_its_own_error(gate, agent, reviewer, http):
    def refused(kind, status, call, *args, **kwargs):
        with pytest.raises(kind) as caught:
            call(*args, **kwargs)
        assert (type(caught.value), caught.value.status) == (kind, status)
        return caught.value

    first = agent.propose("refund", REFUND, key="one")
    second = agent.revise(first, {**REFUND, "amount": 5})
    refused(visto.Unauthenticated, 401, visto.Client(gate.url, "wrong", http=http).list)
    refused(visto.Forbidden, 403, agent.decide, second, "approve")
    refused(visto.NotFound, 404, agent.get, "../actions")
    refused(visto.StaleDigest, 409, reviewer.decide, first, "approve")
    refused(visto.KeyConflict, 409, agent.propose, "refund", {**REFUND, "amount": 6}, key="one")
    refused(visto.TooLarge, 413, agent.propose, "anything", {"text": "x" * 2**21})
    refused(visto.Malformed, 400, agent.propose, "anything", {"deep": _json.loads("[" * 70 + "]" * 70)})
    invalid = refused(visto.Invalid, 422, agent.propose, "refund", {"order": 1, "amount": "89,10"})
    assert {error.field for error in invalid.errors} == {"content.order", "content.amount"}
    agent.withdraw(second, reason="Not needed")
    assert refused(visto.WrongState, 409, reviewer.decide, second, "approve").state == "withdrawn"
    refused(visto.WrongState, 409, reviewer.replay, second)
    late = agent.propose("anything", {}, expires_in=1)
    assert agent.wait(late).outcome == "expired"
    refused(visto.Expired, 409, reviewer.decide, late, "approve")


def test_a_decision_always_names_what_was_seen(agent, reviewer):
    with pytest.raises(ValueError, match="digest"):
        reviewer.decide(agent.propose("refund", REFUND).id, "approve")


@pytest.mark.parametrize(
    ("url", "token", "cause"), [("127.0.0.1:1", "a", "http://"), (None, "", "VISTO_TOKEN"), (None, "a\n", "line break")]
)
def test_bad_settings_name_their_cause(url, token, cause, http):
    with pytest.raises(ValueError, match=cause):
        visto.Client(url, token, http=http)


def test_an_erased_request_and_its_continuation_still_read(gate, agent, reviewer):
    request = agent.propose("refund", REFUND, key="erased", continuation={"thread": "7", "data": {"name": "Private"}})
    assert (request.erased_at, request.warning) == (None, None)
    reviewer.decide(request, "reject", comment="Private")
    gate.command("erase", "--request", request.id, "--yes")
    erased = agent.propose("refund", REFUND, key="erased", continuation={"thread": "7"})
    assert (erased.id, erased.outcome, erased.content, erased.comment) == (request.id, "rejected", {}, None)
    assert erased.decisions[0].person == "reviewer@example.com"
    assert erased.erased_at >= erased.decisions[0].at
    [continuation] = agent.claim_continuations(wait=30)
    assert (continuation.data, continuation.request) == (None, erased)


def test_an_administrator_pauses_previews_and_resumes(gate, agent, reviewer, http):
    gate.command("people", "add", "admin@example.com", "--admin")
    admin = visto.Client(gate.url, gate.command("people", "token", "admin@example.com").strip(), http=http)
    request = reviewer.decide(agent.propose("refund", REFUND), "approve")
    pause = admin.pause(agent=request.agent, reason="A leak")
    assert [one.id for one in admin.pauses()] == [agent.get(request).held.id] == [pause.id]
    with pytest.raises(visto.Paused, match="A leak"):
        agent.claim(request, "one")
    preview = admin.preview_resume(pause)
    assert admin.resume(preview, reject=[held.id for held in preview.requests]).rejected == 1
    assert agent.get(request).outcome == "rejected"


def test_a_person_makes_lists_and_revokes_a_token(reviewer):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    made = reviewer.add_token("Reports", expires_at=end)
    [listed] = [token for token in reviewer.tokens() if token.id == made.id]
    assert (listed.label, listed.expires_at, listed.last_used_at) == ("Reports", end, None)
    reviewer.revoke_token(made)
    assert [token.last_used_at is not None for token in reviewer.tokens()] == [True]

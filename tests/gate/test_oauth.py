"""Destinations that take an OAuth 2 token."""

import threading
from dataclasses import replace

import pytest

from harness.database import everything_in
from harness.oauth import SECRET, Provider, refusal, service_account
from harness.offers import action, answered, approved, by_http, http_destination, offer, order_of
from harness.receiver import CUT, Answer
from harness.waiting import at_once, eventually


def send(gate, receiver, provider, **more):
    return gate.agent.until(answered(gate, receiver, provider.guard(), **more), "sent")


def failures(gate, request, count=1):
    def found():
        events = [event for event in gate.agent.events(request) if event["type"] == "attempt_failed"]
        return len(events) >= count and events

    return eventually(found)


def test_one_token_serves_all_and_is_renewed_once_on_401(new_gate, receiver):
    provider = Provider(receiver)
    more = ', scopes = ["refunds", "orders"], params = { audience = "shop" }'
    gate = new_gate(by_http(receiver.url, provider.table(more)))
    assert (gate.agent.token != gate.reviewer.token, provider.grants) == (True, [])
    at_once(*[lambda: send(gate, receiver, provider)] * 6)
    assert provider.grants == [{"grant_type": "client_credentials", "scope": "refunds orders", "audience": "shop"}]

    provider.tokens.clear()
    sent = send(gate, receiver, provider)
    refused, taken = receiver.received(order_of(sent))
    assert (refused.key, refused.body) == (taken.key, taken.body)
    assert (sent["delivery"]["attempts"], len(provider.grants)) == (1, 2)

    # A second 401 ends the attempt, and what it echoes is masked.
    echoed = answered(gate, receiver, *[lambda entry: Answer(401, f"Bad {entry.headers['Authorization']}")] * 2, 200)
    [failure] = failures(gate, echoed)
    assert (failure["status"], failure["in_doubt"], failure["response"][:14]) == (401, False, "Bad Bearer ***")
    assert gate.agent.until(echoed, "sent")["delivery"]["attempts"] == 2
    assert not [token for token in provider.issued if token in everything_in(gate.database) + gate.log]


def test_a_secret_in_the_body_and_a_loose_answer_are_taken(new_gate, receiver):
    provider = Provider(receiver, secret_in="body", more={"expires_in": "0.5", "token_type": None, "scope": ["a"]})
    gate = new_gate(by_http(receiver.url, provider.table()))
    sent = [send(gate, receiver, provider) for _ in range(2)]
    # Each token has ended by the next send, and the secret's place is remembered.
    assert (len(provider.grants), len(receiver.received(provider.path))) == (2, 3)
    assert [len(receiver.received(order_of(request))) for request in sent] == [1, 1]


def test_without_a_token_it_is_surely_not_sent(new_gate, receiver):
    troubles = {
        "cut": (CUT, "At the token endpoint"),
        "down": (Answer(503, "<html>"), "answered 503"),
        "page": (Answer(200, "<html>"), "no usable `access_token`"),
        "moved": (Answer(307, "", {"Location": "/elsewhere"}), "answered 307"),
        "wrong": (refusal(401, "invalid_client", f"{SECRET} is wrong"), "(invalid_client: ***"),
        "broken": (Answer(200, {"access_token": "a\r\nX-Evil: 1"}), "no usable `access_token`"),
    }
    providers = {name: Provider(receiver) for name in troubles}
    config = (http_destination(name, receiver.url, providers[name].table()) + action(name, name) for name in troubles)
    gate = new_gate("".join(config))
    for name, (answer, _) in troubles.items():
        receiver.script(providers[name].path, answer)
    requests = {name: approved(gate, action=name) for name in troubles}
    for name, request in requests.items():
        failure = failures(gate, request)[0]
        assert troubles[name][1] in failure["error"]
        assert (failure["in_doubt"], receiver.received(order_of(request))) == (False, [])
        receiver.script(providers[name].path, providers[name].answer)
    for request in requests.values():
        assert len(receiver.received(order_of(gate.agent.until(request, "sent")))) == 1


@pytest.mark.both_databases
def test_a_refresh_token_is_followed_through_restarts_and_stored_encrypted(new_gate, receiver):
    provider = Provider(receiver)
    other = http_destination("other", receiver.url, provider.refreshing()) + action("other", "other")
    gate = new_gate(by_http(receiver.url, provider.refreshing()) + other)
    send(gate, receiver, provider)
    gate.kill().start()
    send(gate, receiver, provider, action="other")
    assert len(provider.grants) == 1

    provider.tokens.clear()
    send(gate, receiver, provider)
    send(gate, receiver, provider, action="other")
    assert (len(provider.grants), provider.is_revoked) == (2, False)
    assert not [token for token in provider.issued if token in everything_in(gate.database) + gate.log]

    # The provider ends the grant, and the operator gives a new one.
    provider.is_revoked = True
    stuck = answered(gate, receiver, provider.guard())
    assert "(invalid_grant: ***" in failures(gate, stuck)[0]["error"]
    gate.stop()
    provider.first_refresh_token = provider.refresh_token = "refresh-anew"
    provider.is_revoked = False
    gate.configure(by_http(receiver.url, provider.refreshing())).start().agent.until(stuck, "sent")


def test_a_renewal_outlives_the_attempt_that_began_it(new_gate, receiver):
    provider, release = Provider(receiver), threading.Event()
    receiver.script(provider.path, lambda entry: replace(provider.answer(entry), after=release))
    gate = new_gate(by_http(receiver.url, f'timeout = "1s"\n{provider.refreshing()}'))
    request = answered(gate, receiver, provider.guard())
    assert "None came in time" in failures(gate, request)[0]["error"]
    release.set()
    gate.agent.until(request, "sent")
    assert (len(provider.grants), provider.is_revoked) == (1, False)


@pytest.mark.only("postgres")
def test_racing_nodes_never_use_a_refresh_token_twice(new_gate, receiver):
    provider = Provider(receiver)
    first = new_gate(by_http(receiver.url, provider.refreshing()))
    second = new_gate(first.config, database=first.database, start=False)
    second.key_file = first.key_file
    nodes = [first, second.configure().start()]
    for count in range(1, 5):
        provider.tokens.clear()
        requests = [first.agent.propose("send_offer", offer()) for _ in range(4)]
        for request in requests:
            receiver.script(order_of(request), provider.guard())
        reviewers = [first.reviewer.at(node) for node in nodes] * 2
        at_once(*[lambda by=by, it=it: by.approve(it) for by, it in zip(reviewers, requests, strict=True)])
        for request in requests:
            first.agent.until(request, "sent")
        assert (len(provider.grants), provider.is_revoked) == (count, False)


def test_a_service_account_signs_its_own_grant(new_gate, receiver):
    provider = Provider(receiver)
    table = 'oauth = { service_account = "${KEY}", subject = "ana@example.com", scopes = ["a", "b"] }'
    gate = new_gate(by_http(receiver.url, table), env={"KEY": service_account(provider.url)})
    send(gate, receiver, provider)
    assert [(grant["sub"], grant["scope"]) for grant in provider.grants] == [("ana@example.com", "a b")]


def test_mistakes_in_the_table_are_named(new_gate):
    client = 'token_url = "http://127.0.0.1:1/t", client_id = "a", client_secret = "b"'
    key = '{"client_email": "a", "private_key": "hush"}'
    mistakes = {
        'oauth = { client_id = "a", client_secret = "b" }': "oauth.token_url` is missing",
        'oauth = { token_url = "http://127.0.0.1:1/t", client_id = "a" }': "oauth.client_secret` is missing",
        'oauth = { token_url = "ftp://x", client_id = "a", client_secret = "b" }': "oauth.token_url` must be a URL",
        f'oauth = {{ {client}, scope = "a" }}': "unknown key `scope`",
        f'oauth = {{ {client}, scopes = ["a b"] }}': "oauth.scopes` must list",
        f'oauth = {{ {client}, subject = "a" }}': "oauth.subject` can be used only with",
        f'oauth = {{ {client}, params = {{ grant_type = "password" }} }}': "oauth.params` has a parameter",
        f'oauth = {{ {client} }}\nheaders = {{ authorization = "x" }}': "oauth` cannot be used together with",
        'oauth = { service_account = "key.json", scopes = ["a"] }': "oauth.service_account` must be the JSON",
        f"oauth = {{ service_account = '{key}', scopes = ['a'] }}": "is not an RSA key",
        'idempotency_header = "Request Id"': "idempotency_header` must be a header's name",
        'idempotency_header = "Host"': "idempotency_header` names a header that has another use",
        'idempotency_header = "X-Key"\nheaders = { x-key = "1" }': "has another use",
    }
    gate = new_gate("", start=False)
    for settings, complaint in mistakes.items():
        said = gate.configure(by_http("http://127.0.0.1:1", settings)).cli("check", fails=True).stderr
        assert (complaint in said, "hush" in said) == (True, False), said

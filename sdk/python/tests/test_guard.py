from concurrent.futures import ThreadPoolExecutor

import pytest

import visto
from clinic.gate import until
from support import REFUND


@pytest.fixture
def approved(agent, reviewer):
    return reviewer.decide(agent.propose("refund", REFUND), "approve")


def never(content, key):
    pytest.fail("The guarded code ran.")


def test_of_many_racing_guards_one_acts(agent, approved):
    acts = []

    def act(content, key):
        acts.append((content, key))
        return {"refund": "re_1"}

    with ThreadPoolExecutor(8) as threads:
        tries = [threads.submit(agent.guard, approved, act) for _ in range(8)]
    assert [one.result() for one in tries if not isinstance(one.exception(), visto.WrongState)] == [{"refund": "re_1"}]
    done = agent.get(approved)
    assert acts == [(REFUND, done.delivery.idempotency_key)]
    assert (done.state, done.delivery.response) == ("sent", '{"refund":"re_1"}')


def test_only_the_approved_revision_runs(agent, reviewer):
    request = agent.propose("refund", REFUND)
    with pytest.raises(visto.WrongState):
        agent.guard(request, never)
    reviewer.decide(request, "approve", content={**REFUND, "amount": 5})
    with pytest.raises(visto.StaleDigest):
        agent.guard(request, never)
    assert agent.guard(request.id, lambda content, key: content["amount"]) == 5


@pytest.mark.parametrize(
    ("error", "state", "response"),
    [(OSError("marker-secret"), "unknown", "OSError"), (visto.NothingDone("No such order"), "failed", "No such order")],
)
def test_an_exception_is_unknown_unless_nothing_was_done(agent, approved, error, state, response):
    def act(content, key):
        raise error

    with pytest.raises(type(error)):
        agent.guard(approved, act)
    after = agent.get(approved)
    assert (after.state, after.delivery.response) == (state, response)
    with pytest.raises(visto.WrongState):
        agent.guard(approved, never)


@pytest.mark.parametrize("value", [object(), "x" * 3_000_000, "\ud800"], ids=["not JSON", "huge", "not UTF-8"])
def test_no_return_value_loses_the_result(agent, approved, value):
    assert agent.guard(approved, lambda content, key: value) is value
    assert agent.get(approved).state == "sent"


def test_a_success_after_the_claim_lapsed_settles_it(agent, approved):
    agent.guard(approved, lambda *_: until(lambda: agent.get(approved).state == "unknown", "the lapse"), lease=3)
    assert agent.get(approved).state == "sent"


def test_a_result_that_cannot_be_reported_says_so_and_can_be_reported_later(gate, key, agent, approved, http):
    with pytest.raises(visto.Unreported) as caught:
        visto.Client(gate.url, key, retries=0, http=http).guard(approved, lambda *_: gate.kill() or "done", lease=3)
    gate.start()
    assert caught.value.value == "done"
    assert agent.report(caught.value.request_id, caught.value.claim_id, "sent").state == "sent"


def test_the_blocking_guard_never_reports_an_unawaited_coroutine_as_sent(agent, approved):
    async def act(content, key):
        never(content, key)

    with pytest.raises(TypeError, match="async"):
        agent.guard(approved, act)
    assert agent.get(approved).state == "approved"
    with pytest.raises(TypeError, match="async"):
        agent.guard(approved, lambda content, key: act(content, key))
    assert agent.get(approved).state == "unknown"


@pytest.mark.anyio
async def test_the_async_guard_awaits_its_code(async_agent, approved):
    async def act(content, key):
        return (await async_agent.get(approved)).state

    assert await async_agent.guard(approved, act) == "sending"
    assert (await async_agent.get(approved)).state == "sent"

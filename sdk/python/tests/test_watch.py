from contextlib import aclosing, closing

import pytest

import visto
from support import http_server
from visto import Hint

STREAM = {"Content-Type": "text/event-stream"}


def test_hints_come_again_after_the_gate_is_killed(gate, agent):
    with closing(agent.watch()) as hints:
        for number in (1, 2):
            assert Hint("connected") in hints
            request = agent.propose("anything", {"number": number})
            assert next(hints) == Hint("changed", request.id, "pending")
            if number == 1:
                gate.kill()
                gate.start()


@pytest.mark.anyio
async def test_the_async_client_watches_too(gate, async_agent):
    async with aclosing(async_agent.watch()) as hints:
        assert await anext(hints) == Hint("connected")
        request = await async_agent.propose("anything", {})
        assert await anext(hints) == Hint("changed", request.id, "pending")
        gate.kill()
        gate.start()
        while await anext(hints) != Hint("connected"):
            pass
    async with visto.AsyncClient(gate.url, "wrong") as stranger:
        with pytest.raises(visto.Unauthenticated):
            await anext(stranger.watch())


def test_passing_trouble_is_outlasted_and_a_refusal_is_raised(http):
    whole, cut = b': watching\r\n\r\ndata: {"id":"a","state":"sent"}\r\n\r\n', b': watching\n\ndata: {"id":"b","st'
    revoked = (401, b'{"code":"unauthenticated","detail":"Revoked"}')
    answers = iter([(502, b"<html>"), (200, cut, STREAM), (200, whole, STREAM), revoked, (200, b"<html>")])
    with http_server(lambda call: next(answers)) as server:
        client = visto.Client(server.url, "key", retries=0, http=http)
        hints = client.watch()
        assert [next(hints) for _ in range(3)] == [Hint("connected"), Hint("connected"), Hint("changed", "a", "sent")]
        with pytest.raises(visto.Unauthenticated):
            next(hints)
        with pytest.raises(visto.VistoError, match="not an event stream"):
            next(client.watch())

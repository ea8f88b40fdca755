"""A coding agent's tool call on a chat's card."""

from cards.slack import nodes
from cards.support import NOTIFY, UNLIMITED, Office
from hooks.support import POLICY


def test_a_command_is_code_and_an_edit_is_a_difference(new_gate, chat):
    policy = POLICY.replace("# notify", f"{NOTIFY}#").replace("tools.approve", "approve")
    office = Office(new_gate(chat.channel("team", UNLIMITED) + policy), chat)
    command = "make <!channel> && echo ``` *a* \u200b"
    for tool, arguments, code in [
        ("Bash", {"command": command}, command.replace("\u200b", "⟦U+200B⟧")),
        ("Edit", {"file_path": "a.py", "old_string": "a\nb", "new_string": "a\n<c>"}, " a\n-b\n+<c>"),
    ]:
        request, card = office.ask("tool_call", {"tool": tool, "input": arguments, "cwd": "/code"})
        assert code in card.literal
        assert any(node.get("type") in ("rich_text_preformatted", "pre") for node in nodes(card.raw))
        assert "approve_standing" in card.buttons
        office.press(card, "approve")
        office.agent.until(request, "approved")

"""Steps and standing approvals on cards."""

import pytest

from harness.offers import offer

pytestmark = pytest.mark.only("sqlite")


def test_a_card_shows_the_chain_and_takes_each_press_in_its_turn(office):
    finance = office.person("finance")
    request, card = office.ask("send_in_steps")
    assert "1. approve (now) → 2. finance" in card.text
    assert "It is not your turn" in office.refusal(card, "approve", finance)
    office.press(card, "approve")
    office.press(office.chat.card(request, "the next step"), "approve", finance)
    office.agent.until(request, "sent")


def test_a_card_s_button_covers_the_next_hour(office):
    request, card = office.ask("send_again")
    recipient = request["content"]["recipient"]
    assert any(f"where Recipient is “{recipient}”" in part for part in card.literal)
    office.press(card, "approve_standing")
    office.agent.until(request, "sent")
    [decision] = office.agent.propose("send_again", offer(recipient=recipient))["decisions"]
    assert (decision["via"], decision["person"]) == ("standing", office.reviewer.email)

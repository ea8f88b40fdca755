"""Deciding several at once, and the page that tells what became of them."""

import threading

import pytest
from playwright.sync_api import expect

from harness.receiver import Answer
from inbox.support import Team, button, heading, link, refund, set_up
from operations.test_backup import back_up, restore

pytestmark = pytest.mark.only("sqlite")


def refunds(team, count, **more):
    return [team.propose("refund", refund(), expires_in=3600 + 60 * place, **more) for place in range(count)]


def states(team, requests):
    return [team.agent.state(request) for request in requests]


def line_of(page, request):
    return page.get_by_role("listitem").filter(has_text=request["title"])


def test_each_is_shown_whole_and_only_the_ticked_digests_are_decided(new_page, team, screen, scripts):
    kept, left, revised = (team.propose("refund", refund(amount=amount)) for amount in (100, 200, 300))
    suspect = team.propose("refund", refund(customer="cust\u043emer@example.com"))
    page = new_page(team.gate, team.reviewer, java_script_enabled=scripts, **screen)
    page.goto("/")
    link(page, "Decide several at once: Refund").click()
    for item, request in zip(page.get_by_role("article").all(), [kept, left, revised, suspect], strict=True):
        expect(item).to_contain_text(request["digest"])
        expect(item.locator(".facts dd")).to_contain_text(["@example.com", "EUR", request["content"]["ticket"]])
    expect(page.get_by_label(suspect["title"])).not_to_be_checked()
    page.get_by_label(left["title"]).uncheck()
    page.get_by_label(left["title"]).press("Enter")
    late = team.propose("refund", refund())
    team.agent.revise(revised, revised["content"] | {"amount": 90000})
    if scripts:
        expect(button(page, "Approve the ticked ones (1)")).to_be_visible()
    assert team.agent.state(kept) == "pending"
    page.get_by_role("button", name="Approve the ticked ones").click()

    expect(heading(page)).to_have_text("What became of each")
    expect(page.locator("main li a")).to_have_text([kept["title"], revised["title"]])
    expect(line_of(page, revised)).to_contain_text("Not decided. This request has changed")
    team.agent.until(kept, "sent")
    assert states(team, [left, revised, suspect, late]) == ["pending"] * 4


def test_back_leaves_the_ticks_as_they_were(new_page, team, scripts):
    requests, page = refunds(team, 5), new_page(team.gate, team.reviewer, java_script_enabled=scripts)
    page.goto("/batch/refund")
    for request in requests[1:3]:
        page.get_by_label(request["title"]).uncheck()
    link(page, "Revision 1").last.click()
    expect(heading(page)).to_have_text(requests[-1]["title"])
    # One that arrives on top meanwhile moves the others down, and was never ticked.
    late = [team.propose("refund", refund(), expires_in=1800)] if scripts else []
    page.go_back()
    page.get_by_role("button", name="Approve the ticked ones" + " (3)" * scripts).click()
    expect(page.locator("main li a")).to_have_text([requests[place]["title"] for place in (0, 3, 4)])
    assert set(states(team, requests[1:3] + late)) == {"pending"}


def test_a_revised_one_starts_unticked_and_the_batch_stays_within_the_filter(desk, team):
    plain, revised = refunds(team, 2, scope=f"{team.scope}/north")
    [outside] = refunds(team, 1)
    team.agent.revise(revised, revised["content"] | {"amount": 90000})
    desk.goto(f"/?scope={team.scope}/north")
    link(desk, "Decide several at once: Refund").click()
    expect(desk.get_by_role("article")).to_have_count(2)
    expect(desk.get_by_label(revised["title"])).not_to_be_checked()
    expect(desk.get_by_role("article").last.locator("del, ins")).to_have_text(["19.99", "900.00"])

    button(desk, "Untick all").click()
    expect(button(desk, "Approve the ticked ones (0)")).to_be_disabled()
    button(desk, "Tick all").click()
    desk.get_by_label("Reason").fill("Paid by hand.")
    button(desk, "Reject the ticked ones (2)").click()
    expect(desk.locator("main li .state")).to_have_text(["Rejected"] * 2)
    assert [team.agent.read(one)["decisions"][0]["comment"] for one in (plain, revised)] == ["Paid by hand."] * 2
    assert team.agent.state(outside) == "pending"


def test_what_closes_is_marked_beforehand_and_the_result_follows_each(desk, team, receiver):
    sent, failing, theirs, withdrawn = refunds(team, 4)
    answered = threading.Event()
    receiver.script(sent["content"]["ticket"], Answer(200, after=answered))
    receiver.script(failing["content"]["ticket"], Answer(422, after=answered))
    desk.goto("/batch/refund")
    team.agent.until(team.colleague.approve(theirs), "sent")
    team.agent.withdraw(withdrawn)
    expect(desk.get_by_role("alert")).to_contain_text(["It is now: Sent.", "It is now: Withdrawn."])
    button(desk, "Approve the ticked ones (2)").click()
    expect(desk.locator("main li .state")).to_have_text(["Sending", "Sending", "Sent", "Withdrawn"])
    answered.set()
    expect(desk.locator("main li .state")).to_have_text(["Sent", "Failed", "Sent", "Withdrawn"])
    expect(line_of(desk, failing)).to_contain_text("422")
    expect(line_of(desk, theirs).locator(".remark")).to_have_text(f"{team.colleague.email} approved it.")


def test_one_or_all_can_be_undone_and_back_and_reload_send_no_form(new_page, team, scripts):
    requests, page = [team.credit() for _ in range(3)], new_page(team.gate, team.reviewer, java_script_enabled=scripts)
    page.goto("/batch/credit")
    page.get_by_role("button", name="Approve the ticked ones").click()
    button(line_of(page, requests[1]), "Undo").click()
    shown = page.locator("main li .state")
    expect(shown).to_have_text(["Approved", "Rejected", "Approved"])
    assert page.reload().request.method == "GET"
    button(page, "Undo all").click()
    expect(shown).to_have_text(["Rejected"] * 3)
    page.go_back()
    expect(heading(page)).not_to_be_empty()
    assert states(team, requests) == ["rejected"] * 3


def test_an_undo_that_comes_too_late_says_so(team):
    browser, request = team.gate.sign_in(team.reviewer), team.credit()
    undo = browser.open("/batch/credit").form("Approve the ticked ones").submit().form("Undo")
    team.agent.withdraw(request)
    assert "It was too late to take your approval back." in undo.submit().text


def test_a_batch_is_only_for_actions_that_opt_in_and_names_what_it_skipped(team):
    offer, (gone, rejected) = team.offer(), refunds(team, 2)
    hidden = Team(team.gate).propose("refund", refund())
    browser = team.gate.sign_in(team.reviewer)
    assert browser.open("/batch/send_offer").status == 404
    assert browser.open("/batch/refund/result?lines=nonsense").status == 400
    for tick, ticked in [("none", 0), ("all", 2)]:
        assert len(browser.open(f"/batch/refund?tick={tick}").html.select("[name=item][checked]")) == ticked
    form = browser.open("/batch/refund").form("Reject the ticked ones")
    team.agent.withdraw(gone)
    items = [f"{request['id']} {request['digest']}" for request in (offer, gone, rejected, hidden)]
    done = form.submit(item=items, shown=None, comment=None)
    assert ["Not decided" in line.get_text() for line in done.html.select("main li")] == [True, True, False]
    assert "could not be opened, and were not decided: 1." in done.text
    assert states(team, [offer, rejected, hidden]) == ["pending", "rejected", "pending"]
    assert "No request was ticked" in form.submit(item=None).text
    assert "A long reason." in form.submit(item=items[1], comment="A long reason.").text


def test_what_may_have_gone_out_before_a_restore_starts_unticked(new_gate, receiver, tmp_path):
    team = Team(new_gate(set_up(receiver)))
    team.propose("refund", refund())
    back_up(team.gate, tmp_path / "backup")
    restore(team.gate, tmp_path / "backup")
    team.propose("refund", refund())
    page = team.gate.sign_in(team.reviewer).open("/batch/refund")
    assert [box.has_attr("checked") for box in page.html.select("[name=item]")] == [False, True]


def test_a_later_visit_keeps_back_what_was_unticked_or_written_on_and_a_reason_stays_with_its_filter(desk, team):
    unticked, written_on, plain = refunds(team, 3)
    desk.goto(written_on["url"])
    desk.get_by_label("Not right?").fill("Do not pay yet.")
    desk.goto(f"/batch/refund?scope={team.scope}")
    desk.get_by_label(unticked["title"]).uncheck()
    desk.locator("#reason").fill("For this scope.")
    desk.goto("/batch/refund")
    expect(button(desk, "Approve the ticked ones (1)")).to_be_visible()
    expect(desk.get_by_label(plain["title"])).to_be_checked()
    expect(desk.locator(f"[data-request={written_on['id']}] [data-typed]")).to_be_visible()
    expect(desk.locator("#reason")).to_have_value("")
    for request in (unticked, written_on, plain):
        team.agent.withdraw(request)
    desk.goto(f"/batch/refund?scope={team.scope}")
    expect(desk.locator("#kept")).to_contain_text("For this scope.")

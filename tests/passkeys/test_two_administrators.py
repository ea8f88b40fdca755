"""With `admin_approvals = 2`, confirming a passkey waits for a second administrator."""

import pytest

from harness.passkeys import ON_LOCALHOST, Holder, Key, by_name, challenges
from passkeys.support import propose, set_up


@pytest.mark.both_databases
def test_a_confirmation_waits_for_a_second_administrator_and_a_removal_does_not(new_gate, receiver):
    gate = by_name(new_gate(set_up(receiver), server=f"{ON_LOCALHOST}\nadmin_approvals = 2"))
    ana, ben = gate.add_person(admin=True), gate.add_person(admin=True)
    carl, payment = Holder(gate, gate.add_person("approve"), confirmed=False), propose(gate)
    path = f"/v1/people/{carl.email}/passkeys"

    def ask():
        return ben.read({"id": ana.post(f"{path}/{carl.key.id}/confirm", {}, refused="awaiting_approval")["request"]})

    ana.post(f"{path}/{Key().id}/confirm", {}, refused="not_found")
    first = ask()
    assert first["title"] == f"Confirm a passkey of {carl.email}"
    assert first["content"] == {"change": "passkey", "person": carl.email, "passkey": carl.key.id}
    assert "Ask its owner" in gate.sign_in(ben).open(first["url"]).text
    ana.approve(first, refused="forbidden")
    assert challenges(carl.form(payment["url"], "Approve")) == []

    # An approval is not for a passkey that was removed meanwhile, even if the same one has been added again.
    assert "passkeys" not in ana.post(f"{path}/{carl.key.id}/remove", {})
    carl = Holder(gate, carl.person, carl.key, confirmed=False)
    assert "has changed since" in ben.until(ben.approve(first), "failed")["delivery"]["error"]

    browser = gate.sign_in(ana)
    browser.client.headers["Accept-Language"] = "es"
    page = browser.open(f"/admin/people/{carl.email}").form("Confirmar la llave").submit()
    assert "aún no está en vigor" in page.text
    second = ask()
    assert second["title"] == f"Confirmar una llave de acceso de {carl.email}"
    assert "Pregunta a su titular" in browser.open(second["url"]).text
    assert carl.passkeys() == {carl.key.id: False}

    ben.until(ben.approve(second), "sent")
    [passkey] = ana.post(f"{path}/{carl.key.id}/confirm", {})["passkeys"]
    assert passkey["confirmed_by"] == ana.email
    [entry] = [one for one in ana.get("/v1/journal")["items"] if one["type"] == "passkey_confirmed"]
    assert entry["details"] == [f"+confirmed passkey {carl.key.id}", f"approved by {ben.email}", second["id"]]
    carl.approve(payment)
    gate.agent.until(payment, "sent")
    assert list(Holder(gate, gate.add_person()).passkeys().values()) == [True], "the command line waits for nobody"

"""`visto serve` in an empty folder."""

import re
import subprocess
import tomllib

import pytest

from harness import digits
from harness.browser import Browser
from harness.gate import BINARY, environment, visto
from harness.names import free_port
from harness.passkeys import Key, answers
from harness.waiting import eventually
from hooks.support import Conversation


class FirstStart:
    def __init__(self, folder, host="127.0.0.1"):
        self.folder, self.address = folder, f"{host}:{free_port()}"
        self.url = f"http://{self.address}".replace("127.0.0.1", "localhost")

    def serve(self, *arguments, until):
        output = self.folder / "printed.txt"
        with output.open("w") as file:
            self.process = subprocess.Popen(
                [BINARY, "serve", *arguments], cwd=self.folder, env=environment(), stdout=file, stderr=file
            )
        eventually(lambda: until in output.read_text() or self.process.poll() is not None)
        self.printed = output.read_text()
        assert self.process.poll() is None, self.printed

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def sign_in(self, link=None):
        link = link or re.search(r"http://\S+/sign-in/\S+", self.printed)[0]
        return Browser(self.url).open(link).form().submit()


@pytest.fixture
def first(tmp_path, stack):
    first = FirstStart(tmp_path)
    stack.callback(first.stop)
    first.serve("--listen", first.address, until="curl ")
    return first


def requests_on(page):
    return sorted({link for link in page.links() if re.search(r"/requests/req_\w+$", link)})


def test_the_sample_offer_is_waiting_and_once_approved_is_in_the_mailbox_once(first):
    listed = first.sign_in()
    [url] = requests_on(listed)
    browser = listed.browser
    card = browser.open(url)
    for shown in ["customer@example.com", "10 % discount on order 1842", "89.10 EUR", "On record: 99.00 EUR"]:
        assert shown in card.text
    assert "expire" in card.text.lower()
    assert "https://crm.example.com/orders/1842" in card.links()
    assert "10 % discount" not in browser.open("/mailbox").text

    approve = card.form("Approve")
    assert approve.submit().status == 200
    approve.submit()

    eventually(lambda: "10 % discount on order 1842" in browser.open("/mailbox").text)
    assert browser.open("/mailbox").text.count("10 % discount on order 1842") == 1


def test_the_printed_curl_line_works_as_pasted(first):
    [line] = [line for line in first.printed.splitlines() if line.strip().startswith("curl ")]
    pasted = subprocess.run(
        ["sh", "-c", line], env=environment({"no_proxy": "*"}), capture_output=True, text=True, check=True
    )
    request = digits.loads(pasted.stdout)
    assert (request["state"], request["missing"]) == ("pending", [])
    assert request["url"] in requests_on(first.sign_in())


def test_the_starter_set_up_can_try_a_passkey(first):
    browser, key, file = first.sign_in().browser, Key(), first.folder / "visto.toml"
    form = browser.open("/account").form("Add a passkey")
    visto(*form.submit(**answers(form, key)).html.select_one(".tip code").text.split()[1:], cwd=first.folder)
    [line] = [line for line in first.printed.splitlines() if line.strip().startswith("curl ")]
    file.write_text(file.read_text().replace("# passkey = true", "passkey = true"))
    first.stop()
    first.serve(until="people link")

    pasted = subprocess.run(["sh", "-c", line], env=environment({"no_proxy": "*"}), capture_output=True, check=True)
    form = browser.open(digits.loads(pasted.stdout)["url"]).form("Approve")
    assert form.submit().status == 403
    form.submit(**answers(form, key))
    eventually(lambda: "discount on order 1843" in browser.open("/mailbox").text)


def test_the_sign_in_link_works_once(first):
    link = re.search(r"http://\S+/sign-in/\S+", first.printed)[0]
    form = Browser(first.url).open(link).form()
    assert requests_on(first.sign_in(link))
    again = form.submit()
    assert again.status >= 400
    assert requests_on(again.browser.open("/")) == []


def test_a_second_start_reuses_everything_and_says_how_to_get_a_new_link(first):
    before = requests_on(first.sign_in())
    files = [first.folder / "visto.toml", first.folder / "data/secret.key"]
    contents = [file.read_bytes() for file in files]
    first.stop()

    first.serve(until="people link")

    assert "Bearer" not in first.printed
    assert [file.read_bytes() for file in files] == contents
    command = re.search(r"visto (people link \S+)", first.printed)[1]
    assert requests_on(first.sign_in(visto(*command.split(), cwd=first.folder).stdout.strip())) == before


def test_the_starter_set_up_is_commented_valid_and_private(first):
    text = (first.folder / "visto.toml").read_text()
    assert text.startswith("#")
    assert tomllib.loads(text)["server"]["listen"] == first.address
    assert digits.loads(visto("check", "--json", cwd=first.folder).stdout)["warnings"] == []
    for name in ["secret.key", "visto.db", "visto.db-wal"]:
        assert (first.folder / "data" / name).stat().st_mode & 0o077 == 0, name


def test_with_no_address_given_the_gate_is_on_loopback(tmp_path):
    (tmp_path / "visto.toml").write_text("")
    visto("people", "add", "reviewer@example.com", cwd=tmp_path)
    assert visto("people", "link", "reviewer@example.com", cwd=tmp_path).stdout.startswith("http://127.0.0.1:7420/")


def test_on_another_address_the_link_the_requests_and_the_hook_all_use_that_address(tmp_path, stack):
    """As for a phone, which does not reach `localhost`."""
    first = FirstStart(tmp_path, "127.0.0.2")
    stack.callback(first.stop)
    first.serve("--listen", first.address, until="curl ")
    assert set(re.findall(r"http://[^/\s]+", first.printed)) == {f"http://{first.address}"}
    browser = first.sign_in().browser

    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": "", "CLAUDE_CONFIG_DIR": ""}
    installed = visto("hook", "install", "claude-code", "--json", cwd=tmp_path, env=home)
    talk, key_file = Conversation("claude-code", {}), digits.loads(installed.stdout)["key_file"]
    call = talk.shell("make deploy")
    [url] = re.findall(r"http://\S+", talk.ask(call, "--key-file", key_file).words)
    assert url.startswith(f"http://{first.address}/requests/")
    browser.open(url).form("Approve").submit()
    assert talk.ask(call, "--key-file", key_file, wait=20).is_allowed


def test_a_named_configuration_that_is_missing_gets_no_starter(tmp_path):
    assert "absent.toml" in visto("serve", "--config", "absent.toml", cwd=tmp_path, fails=True).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_first_start_on_a_busy_port_says_so_and_can_be_run_again(tmp_path, receiver, stack):
    refused = visto("serve", "--listen", f"127.0.0.1:{receiver.port}", cwd=tmp_path, fails=True)
    assert "--listen" in refused.stderr
    first = FirstStart(tmp_path)
    stack.callback(first.stop)
    first.serve("--listen", first.address, until="curl ")
    assert len(requests_on(first.sign_in())) == 1

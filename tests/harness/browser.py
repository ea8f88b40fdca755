"""A browser without scripts: cookies, links and forms."""

from urllib.parse import urljoin

import httpx
from bs4 import BeautifulSoup


class Browser:
    def __init__(self, url):
        self.origin = urljoin(url, "/").removesuffix("/")
        self.client = httpx.Client(
            base_url=url,
            timeout=60,
            trust_env=False,
            verify=False,
            follow_redirects=True,
            headers={"Accept": "text/html", "Connection": "close"},
        )

    def open(self, url):
        return Page(self, self.client.get(url))


class Page:
    def __init__(self, browser, response):
        self.browser, self.response = browser, response
        self.status, self.url = response.status_code, str(response.url)
        self.html = BeautifulSoup(response.text, "html.parser")
        self.text = self.html.get_text()

    def links(self):
        return [urljoin(self.url, link["href"]) for link in self.html.select("a[href]")]

    def forms(self, label=None):
        """One for each button that submits a form, or for each whose words are `label`."""
        found = []
        for button in self.html.select("button:not([type=button], [type=reset], [disabled])"):
            form = self.html.find("form", id=button["form"]) if button.get("form") else button.find_parent("form")
            if form and label in (None, " ".join(button.get_text().split())):
                found.append(Form(self, form, button))
        return found

    def form(self, label=None):
        found = self.forms(label)
        assert len(found) == 1, f"{len(found)} buttons match {label!r} in: {' '.join(self.text.split())[:2000]}"
        return found[0]


class Form:
    """`fields` is what a browser would send on a press of `button`."""

    def __init__(self, page, form, button):
        self.page, self.html = page, form
        self.action = urljoin(page.url, button.get("formaction", form.get("action", "")))
        self.method = form.get("method", "get").upper()
        controls = [*form.select("input[name], textarea[name], select[name]"), button]
        self.fields = {control["name"]: value_of(control) for control in controls if is_sent(control)}

    def submit(self, headers=None, **changes):
        """A change to None leaves that field out."""
        fields = {name: value for name, value in (self.fields | changes).items() if value is not None}
        browser = self.page.browser
        if self.method == "GET":
            return Page(browser, browser.client.get(self.action, params=fields, headers=headers))
        headers = {"Origin": browser.origin} | (headers or {})
        return Page(browser, browser.client.post(self.action, data=fields, headers=headers))


def is_sent(control):
    is_off = control.get("type") in ("checkbox", "radio") and not control.has_attr("checked")
    return control.has_attr("name") and not control.has_attr("disabled") and not is_off


def value_of(control):
    if control.name == "textarea":
        return control.get_text().removeprefix("\n").replace("\r\n", "\n").replace("\n", "\r\n")
    if control.name == "select":
        option = control.select_one("option[selected]") or control.option
        return option.get("value", option.get_text())
    return control.get("value", "on" if control.get("type") == "checkbox" else "")

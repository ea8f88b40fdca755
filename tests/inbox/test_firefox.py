"""The main jobs in Firefox, which has its own ways with Back, forms and styles. Playwright cannot drive Debian's."""

import shutil

import pytest
from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from inbox.support import offer, refund

pytestmark = pytest.mark.only("sqlite")

NOT_YET = [
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
    exceptions.StaleElementReferenceException,
]


class Firefox:
    def __init__(self, driver):
        self.driver = driver
        self.until = WebDriverWait(driver, 30, 0.1, NOT_YET).until

    def find(self, path):
        return self.until(lambda driver: driver.find_element(By.XPATH, path))

    def sees(self, text):
        self.find(f"//main[contains(normalize-space(), '{text}')]")

    def field(self, name):
        return self.find(f"//main//*[@name='{name}']")

    def press(self, label):
        """Tries again for as long as the button is in its first moment."""
        path = f"//*[self::button or self::a][starts-with(normalize-space(), '{label}')]"
        self.until(lambda driver: driver.find_element(By.XPATH, path).click() or True)

    def sign_in(self, gate, person):
        self.driver.get(gate.link(person))
        self.press("Sign in")
        self.find("//h1[.='Requests']")


def test_the_main_jobs(team, stack):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    # With no name look-ups and no proxy, it cannot call its makers.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    driver = stack.enter_context(webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))))
    firefox = Firefox(driver)
    firefox.sign_in(team.gate, team.reviewer)
    for job in (send_back_and_approve, edit, decide_a_batch, search, invite):
        job(firefox, team)


def send_back_and_approve(firefox, team):
    request = team.offer()
    firefox.driver.get(request["url"])
    firefox.field("comment").send_keys("Make it two weeks.")
    firefox.press("Request changes")
    team.agent.until(request, "changes_requested")
    firefox.find("//h1[.='Requests']")
    firefox.driver.get(request["url"])
    team.agent.revise(request, offer(text="Two weeks, then."))
    firefox.press("See the new revision")
    firefox.sees("Two weeks, then.")

    approve = firefox.find("//button[@data-key='a']")
    # Holds the button in its first moment, however slow this machine is.
    hold = "document.documentElement.style.setProperty('--first-moment', arguments[0])"
    firefox.driver.execute_script(hold, "1000s")
    ActionChains(firefox.driver).click(approve).perform()
    approve.send_keys(Keys.ENTER)
    assert firefox.driver.find_elements(By.CSS_SELECTOR, "[data-leaving]") == []
    assert team.agent.state(request) == "pending"
    firefox.driver.refresh()
    firefox.press("Approve")
    assert team.agent.until(request, "sent")["revision"] == 2


def edit(firefox, team):
    request = team.offer("1843")
    firefox.driver.get(request["url"])
    firefox.press("Edit")
    firefox.field("field.text").send_keys(" My words.")
    firefox.press("Preview")
    firefox.sees("Your changes")
    firefox.driver.back()
    firefox.until(lambda _: firefox.field("field.text").get_property("value").endswith("My words."))
    firefox.driver.forward()
    firefox.sees("Your changes")
    firefox.press("Approve")
    assert team.agent.until(request, "sent")["content"]["text"].endswith("My words.")


def decide_a_batch(firefox, team):
    requests = [team.propose("refund", refund(), expires_in=3600 + 60 * place) for place in range(5)]
    firefox.driver.get(f"{team.gate.url}/batch/refund")
    for request in requests[1:3]:
        box = firefox.find(f"//label[contains(., '{request['title']}')]//input")
        firefox.until(lambda _, box=box: box.send_keys(Keys.SPACE) or not box.is_selected())
    box.send_keys(Keys.ENTER)
    firefox.press("Revision 1")
    firefox.find(f"//h1[.='{requests[0]['title']}']")
    firefox.driver.back()
    firefox.press("Approve the ticked ones (3)")
    firefox.sees("What became of each")
    for request, state in zip(requests, ["sent", "pending", "pending", "sent", "sent"], strict=True):
        team.agent.until(request, state)


def search(firefox, team):
    wanted, _ = team.offer("Panadería"), team.offer("Carnicería")
    firefox.driver.get(team.gate.url)
    firefox.field("q").send_keys("panaderia offer", Keys.ENTER)
    firefox.sees("Only matching requests are shown.")
    rows = firefox.driver.find_elements(By.CSS_SELECTOR, ".rows [data-row]")
    assert [row.text for row in rows] == [wanted["title"]]


def invite(firefox, team):
    firefox.driver.delete_all_cookies()
    firefox.sign_in(team.gate, team.add(admin=True))
    firefox.driver.get(f"{team.gate.url}/admin/people")
    firefox.field("email").send_keys(f"{team.scope}@example.com", Keys.ENTER)
    firefox.find("//button[starts-with(normalize-space(), 'Copy')]")
    shown = firefox.find("//main").text
    firefox.driver.refresh()
    firefox.until(lambda _: firefox.find("//main").text == shown)
    assert f"{team.gate.url}/sign-in/" in firefox.driver.page_source

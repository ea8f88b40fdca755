"""A Telegram bot: the emulator, and what it lacks: limits, offsets, long polls, one poller and a webhook secret."""

import json
import re
import secrets
import threading
import time
from datetime import UTC, datetime

import httpx

from cards.chat import Chat, Message
from harness.api import Person, http
from harness.receiver import Answer
from harness.waiting import eventually

BUTTONS = {"a": "approve", "s": "approve_standing", "r": "reject", "c": "request_changes", "u": "undo"}


def error(status, description, **parameters):
    return Answer(status, {"ok": False, "error_code": status, "description": description, "parameters": parameters})


def new_id():
    """As large as Telegram's may be."""
    return 2**51 + secrets.randbelow(2**50)


def keys_of(message):
    return [key for row in message.get("reply_markup", {}).get("inline_keyboard", []) for key in row]


class Telegram(Chat):
    name, post, redraw = "telegram", "sendMessage", "editMessageText"

    def __init__(self, emulator):
        super().__init__()
        self.emulator, self.id, self.place = emulator, secrets.randbelow(10**9) + 1, self.new_place()
        self.token, self.webhook = f"{self.id}:{secrets.token_hex(18)}", None
        self.unconfirmed, self.polls, self.overtaken, self.lock = [], 0, 0, threading.Lock()
        self.has_news, self.is_closed, self.pressers = threading.Event(), False, {}

    def __exit__(self, *_):
        self.is_closed = True
        super().__exit__()

    def channel(self, name="team", settings="", *, place=None):
        place = "direct = true" if place == "direct" else f"chat = {place or self.place}"
        return (
            f'\n[channels.{name}]\ntype = "telegram"\nbot_token = "{self.token}"\napi_url = "{self.front.url}"\n'
            f"{place}\n{settings}\n"
        )

    def new_place(self):
        return -new_id()

    def slow_down(self, seconds):
        return error(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)

    no_such_place, too_long = error(400, "Bad Request: chat not found"), error(400, "Bad Request: message is too long")
    deleted = error(400, "Bad Request: message to edit not found")

    def parse(self, entry):
        return entry.path.split("/")[-1], json.loads(entry.body)

    def emulate(self, method, arguments):
        return http.post(f"{self.emulator}/bot{self.token}/{method}", json=arguments).json()

    def pass_on(self, method, arguments, entry):
        if method == "hook":
            return self.call_webhook(self.note(arguments))
        if entry.path != f"/bot{self.token}/{method}":
            return error(401, "Unauthorized")
        if method in (self.post, self.redraw):
            length = len(arguments["text"].encode("utf-16-le")) // 2
            assert 0 < length <= 4096
            assert len(arguments["entities"]) <= 100
            assert all(0 < e["length"] <= length - e["offset"] for e in arguments["entities"])
            assert all(len(key["callback_data"].encode()) <= 64 for key in keys_of(arguments))
            assert "parse_mode" not in arguments
            assert arguments["link_preview_options"]["is_disabled"]
        match method:
            case "answerCallbackQuery":
                assert len(arguments["text"]) <= 200
            case "getUpdates":
                return self.poll(arguments)
            case "getChat":
                is_known = arguments["chat_id"] == self.place
                return Answer(200, {"ok": True, "result": {"title": "Sales"}}) if is_known else self.no_such_place
            case "setWebhook":
                return self.set_webhook(arguments)
            case "deleteWebhook":
                self.webhook = None
        return Answer(200, self.emulate(method, arguments))

    def set_webhook(self, arguments):
        """Telegram passes on the updates that it has kept until now. The emulator would keep them for good."""
        self.webhook = arguments
        answer = self.emulate("setWebhook", {"url": f"{self.front.url}/hook"})
        for update in self.emulate("getUpdates", {})["result"]:
            self.call_webhook(self.note(update))
        return Answer(200, answer)

    def call_webhook(self, update):
        headers = {"X-Telegram-Bot-Api-Secret-Token": self.webhook["secret_token"]}
        try:
            assert http.post(self.webhook["url"], json=update, headers=headers).status_code == 200
        except httpx.TransportError as cut:
            raise AssertionError(cut) from cut
        return Answer()

    def poll(self, arguments):
        if self.webhook:
            return error(409, "Conflict: can't use getUpdates method while webhook is active")
        with self.lock:
            self.polls += 1
            own, until = self.polls, time.monotonic() + arguments.get("timeout", 0)
            self.unconfirmed = [u for u in self.unconfirmed if u["update_id"] >= arguments.get("offset", 0)]
        while not self.is_closed:
            with self.lock:
                if own != self.polls:
                    self.overtaken += 1
                    return error(409, "Conflict: terminated by other getUpdates request")
                if self.has_news.is_set():
                    self.has_news.clear()
                    self.unconfirmed += map(self.note, self.emulate("getUpdates", {})["result"])
                if self.unconfirmed or time.monotonic() >= until:
                    return Answer(200, {"ok": True, "result": list(self.unconfirmed)})
            self.has_news.wait(0.1)
        return Answer(None)

    def messages(self, place=None):
        history = http.post(f"{self.emulator}/getUpdatesHistory", json={"token": self.token}).json()["result"]
        place = place or self.place
        return [self.read(item) for item in history if item.get("message", {}).get("chat_id") == place]

    def read(self, item):
        raw, literal, live, start = item["message"], [], "", 0
        units = raw["text"].encode("utf-16-le")
        for entity in (entity for entity in raw["entities"] if entity["type"] in ("code", "pre")):
            begin, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            live, start = live + units[start:begin].decode("utf-16-le"), end
            literal.append(units[begin:end].decode("utf-16-le"))
        return Message(
            id=item["messageId"],
            place=raw["chat_id"],
            thread=raw.get("reply_parameters", {}).get("message_id"),
            text=raw["text"],
            literal=literal,
            live=live + units[start:].decode("utf-16-le"),
            buttons={BUTTONS[key["callback_data"][0]]: key["callback_data"] for key in keys_of(raw)},
            raw=raw,
        )

    def act(self, route, person, **update):
        sender = {"id": person.user, "first_name": "Reviewer", "is_bot": False}
        http.post(
            f"{self.emulator}/{route}", json={"botToken": self.token, "from": sender, **update}
        ).raise_for_status()
        self.has_news.set()

    def write(self, person, text, place=None, **more):
        chat = {"id": place, "type": "supergroup"} if place else {"id": person.user, "type": "private"}
        self.act("sendMessage", person, chat=chat, text=text, **more)

    def ask(self, person, text, place=None, **more):
        """Writes to the bot, and gives its reply."""

        def replies():
            return [m for m in self.messages(place or person.user) if m.thread and "/requests/" not in m.live]

        before = len(replies())
        self.write(person, text, place, **more)
        return eventually(lambda: replies()[before:])[0].text

    def stranger(self):
        person = Person(None, None, None)
        person.user = new_id()
        return person

    def code_for(self, gate, person):
        return gate.sign_in(person).open("/account").form("Link Telegram").submit().html.select_one("#code").text

    def person(self, gate, *grants):
        person = gate.add_person(*grants)
        person.user = new_id()
        assert person.email in self.ask(person, self.code_for(gate, person))
        return person

    def private_place(self, person):
        return person.user

    def press(self, gate, person, card, button):
        """Gives the answer. Any button can be pressed, since a Telegram client may send whatever data it likes."""
        before, [letter] = len(self.answers(person)), [key for key, name in BUTTONS.items() if name == button]
        message = {"message_id": card.id, "chat": {"id": card.place}, "reply_markup": card.raw.get("reply_markup")}
        self.act("sendCallback", person, message=message, data=letter + next(iter(card.buttons.values()))[1:])
        return eventually(lambda: self.answers(person)[before:])[0]

    def answers(self, person):
        answers = self.called("answerCallbackQuery")
        return [answer for answer in answers if self.pressers[answer["callback_query_id"]] == person.user]

    def told(self, person):
        return [answer["text"] for answer in self.answers(person) if answer["show_alert"]]

    def note(self, update):
        if "callback_query" in update:
            self.pressers[update["callback_query"]["id"]] = update["callback_query"]["from"]["id"]
        return update

    def refusal(self, gate, person, card, button):
        answer = self.press(gate, person, card, button)
        assert answer["show_alert"], answer
        return answer["text"]

    def start_comment(self, gate, person, card):
        assert not self.press(gate, person, card, "request_changes")["show_alert"]
        prompt = [m for m in self.messages(card.place) if m.raw.get("reply_markup", {}).get("force_reply")][-1]
        return {"message_id": prompt.id, "from": {"id": self.id}, "chat": {"id": card.place}, "text": prompt.text}

    def finish_comment(self, gate, person, prompt, comment):
        return self.ask(person, comment, prompt["chat"]["id"], reply_to_message=prompt)

    refused_comment = finish_comment

    def deadline_on(self, card):
        written = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", card.live)[0]
        return int(datetime.strptime(written, "%Y-%m-%d %H:%M UTC").replace(tzinfo=UTC).timestamp()) // 60

"""A scripted stand-in for a chat model, so that the example needs no account and always says the same."""

import re
import uuid
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

ANSWERS = {
    "open": "We are open from 8 to 18, Monday to Friday.",
    "park": "There is free parking behind the building.",
    "insurance": "Please bring your insurance card.",
    "yes": "Good. Is there anything else?",
}


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        text = messages[-1].text
        if wish := re.search(r"cancel (?:appointment )?([a-z]-\d+)(?: because (.+))?", text, re.IGNORECASE):
            arguments = {"appointment": wish[1].upper(), "reason": wish[2]}
            call = {"name": "cancel_appointment", "args": arguments, "id": uuid.uuid4().hex}
            reply = AIMessage("", tool_calls=[call])
        else:
            answers = (answer for word, answer in ANSWERS.items() if word in text.lower())
            reply = AIMessage(next(answers, "I can tell you about the clinic, or cancel an appointment."))
        return ChatResult(generations=[ChatGeneration(message=reply)])

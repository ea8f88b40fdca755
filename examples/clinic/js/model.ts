/** A scripted model, so that the example needs no account. Any chat model can take its place. */

import { SimpleChatModel } from "@langchain/core/language_models/chat_models";
import type { BaseMessage } from "@langchain/core/messages";

export class ScriptedModel extends SimpleChatModel {
  _llmType(): string {
    return "scripted";
  }

  async _call(messages: BaseMessage[]): Promise<string> {
    const text = messages.at(-1)?.text ?? "";
    return /open|hours/i.test(text) ? "We are open from 8 to 18." : `You wrote "${text}". How else can I help?`;
  }
}

// Starts the emulators of Slack's Web API and of Telegram's Bot API, on the two ports given.

import { createEmulator } from "emulate";
import TelegramServer from "telegram-test-api";

const [slack, telegram] = process.argv.slice(2).map(Number);
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

await new TelegramServer({ host: "127.0.0.1", port: telegram, storeTimeout: 3600 }).start();
await createEmulator({
  service: "slack",
  port: slack,
  baseUrl: `http://127.0.0.1:${slack}`,
  seed: {
    slack: {
      users: many(200, (index) => ({ name: `member-${index}`, email: `member-${index}@example.com` })),
      channels: many(100, (index) => ({ name: `team-${index}` })),
    },
  },
});

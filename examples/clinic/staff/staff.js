// A panel for the clinic's own application. The browser calls the gate with the token of whoever is signed in.

const { gate } = await (await fetch("config.json")).json();

// In a Supabase application: `(await supabase.auth.getSession()).data.session.access_token`, for each call.
// Here the link brings a token, which this tab keeps across reloads.
if (location.hash) sessionStorage.setItem("token", location.hash.slice(1));
history.replaceState(null, "", location.pathname);
const token = sessionStorage.getItem("token");

const notice = document.querySelector("#notice");
// The cards that may still change, by request. Each keeps the request as it was drawn.
const cards = new Map();
// A button does not work in the first moment after it appears, so a press meant for something else decides nothing.
const SETTLE_MS = 600;

const UNDER_WAY = "Approved. The bot is cancelling it…";
const STATES = {
  approved: UNDER_WAY,
  sending: UNDER_WAY,
  sent: "Cancelled.",
  failed: "Not cancelled. The appointment stays booked.",
  unknown: "Not confirmed. See its new card below.",
  rejected: "Rejected.",
  expired: "Expired: it was not cancelled in time.",
  withdrawn: "Withdrawn by the bot.",
};

// Joiners and variation selectors are ordinary after an emoji or a letter of another script.
const INVISIBLE =
  /(?![\n\t]|(?<=\P{ASCII})(?:\u200c|\u200d|\ufe0f))[\p{Cc}\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}]/gu;

async function call(path, body) {
  const response = await fetch(gate + path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).detail), { status: response.status });
}

function draw(request) {
  const card = document.querySelector("template").content.firstElementChild.cloneNode(true);
  const write = (element, text) => {
    const mark = (character) => `⟦U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟧`;
    element.textContent = text.replace(INVISIBLE, mark);
    if (element.textContent !== text) card.querySelector(".warning").hidden = false;
  };
  write(card.querySelector("h2"), request.title);
  const deadline = new Date(request.expires_at).toLocaleString();
  // Every field of this action is text. Numbers would need a JSON parser that keeps their digits.
  for (const [name, value] of [...Object.entries(request.content), ["summary", request.summary], ["deadline", deadline]]) {
    if (value === null) continue;
    write(card.querySelector("dl").appendChild(document.createElement("dt")), name);
    write(card.querySelector("dl").appendChild(document.createElement("dd")), value);
  }
  card.querySelector(`fieldset:not([name=${request.state}])`).remove();
  for (const button of card.querySelectorAll("button")) {
    button.hidden = !request.can.includes(request.state === "unknown" ? "resolve" : button.value);
    button.addEventListener("click", () => press(card, request, button.value));
  }
  setTimeout(() => (card.querySelector("fieldset").disabled = false), SETTLE_MS);
  cards.set(request.id, { card, drawn: request });
  // At the end, so that no button moves under the pointer.
  document.querySelector("#requests").append(card);
}

function close(card, text) {
  card.classList.add("closed");
  card.querySelector("[role=status]").textContent = text;
}

// It names the revision or the attempt that the card shows, never a newer one.
async function press(card, { id, digest, state, delivery }, choice) {
  const [controls, status] = [card.querySelector("fieldset"), card.querySelector("[role=status]")];
  controls.disabled = true;
  try {
    const comment = card.querySelector("input")?.value || null;
    if (state === "unknown") await call(`/v1/requests/${id}/resolve`, { resolution: choice, attempt: delivery.attempts });
    else await call(`/v1/requests/${id}/decisions`, { verdict: choice, digest, comment });
    if (!card.classList.contains("closed")) close(card, "Your answer is in.");
  } catch (error) {
    status.textContent = error.status ? error.message : "No answer. Try again.";
    controls.disabled = false;
  }
}

async function list(state) {
  const requests = [];
  let cursor = null;
  do {
    const query = new URLSearchParams({ action: "cancel_appointment", state, ...(cursor && { cursor }) });
    const page = await (await call(`/v1/requests?${query}`)).json();
    requests.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return requests.reverse();
}

async function refresh() {
  const waiting = new Map([...(await list("unknown")), ...(await list("pending"))].map((one) => [one.id, one]));
  const question = ({ state, digest, delivery }) => `${state} ${digest} ${delivery.attempts}`;
  for (const [id, { card, drawn }] of cards) {
    const now = waiting.get(id) ?? (await (await call(`/v1/requests/${id}`)).json());
    if (question(now) === question(drawn)) continue;
    const text = now.digest === drawn.digest ? STATES[now.state] : "Replaced by a newer version.";
    close(card, text ?? "No longer waiting.");
    if (text !== UNDER_WAY) cards.delete(id);
  }
  for (const request of waiting.values()) {
    if (!cards.has(request.id)) draw(request);
  }
  notice.textContent = waiting.size ? `${waiting.size} waiting.` : "Nothing is waiting for you.";
}

// Events are only hints, so their content is not read. The gate ends the stream now and then.
for (;;) {
  let hints;
  try {
    hints = (await call("/v1/watch")).body.getReader();
    do await refresh();
    while (!(await hints.read()).done);
  } catch (error) {
    notice.textContent = error.status === 401 ? "Please sign in again." : "Cannot reach the gate. Trying again…";
    if (error.status === 401) break;
    await hints?.cancel().catch(() => undefined);
  }
  await new Promise((resolve) => setTimeout(resolve, 1000));
}

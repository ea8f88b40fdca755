// A panel for the clinic's own application. The browser calls the gate with the token of whoever is signed in.

const { gate } = await (await fetch("config.json")).json();

// In a Supabase application: `(await supabase.auth.getSession()).data.session.access_token`, for each call.
const token = location.hash.slice(1);
history.replaceState(null, "", location.pathname);

const notice = document.querySelector("#notice");
// The requests that are on the page and undecided, by id. A card keeps the digest that it was drawn with.
const open = new Map();

const ENDINGS = {
  approved: "Approved.",
  sending: "Approved.",
  sent: "Approved.",
  rejected: "Rejected.",
  expired: "Expired: nobody answered in time.",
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
  for (const button of card.querySelectorAll("button")) {
    button.hidden = !request.can.includes(button.value);
    button.addEventListener("click", () => decide(card, request, button.value));
  }
  open.set(request.id, { card, digest: request.digest });
  // At the end, so that no button moves under the pointer.
  document.querySelector("#requests").append(card);
}

function close(card, text) {
  card.querySelector("fieldset").hidden = true;
  card.querySelector("[role=status]").textContent = text;
}

async function decide(card, { id, digest }, verdict) {
  const controls = card.querySelector("fieldset");
  controls.disabled = true;
  try {
    const comment = card.querySelector("input").value || null;
    await call(`/v1/requests/${id}/decisions`, { verdict, digest, comment });
    close(card, verdict === "approve" ? ENDINGS.approved : ENDINGS.rejected);
  } catch (error) {
    card.querySelector("[role=status]").textContent = error.status ? error.message : "No answer. Try again.";
    controls.disabled = false;
  }
}

async function refresh() {
  const pending = new Map();
  let cursor = null;
  do {
    const query = new URLSearchParams({ action: "cancel_appointment", state: "pending", ...(cursor && { cursor }) });
    const page = await (await call(`/v1/requests?${query}`)).json();
    for (const request of page.items) pending.set(request.id, request);
    cursor = page.next_cursor;
  } while (cursor);

  for (const [id, { card, digest }] of open) {
    if (pending.get(id)?.digest === digest) continue;
    open.delete(id);
    close(card, "No longer waiting.");
    const now = await (await call(`/v1/requests/${id}`)).json();
    close(card, now.digest === digest ? (ENDINGS[now.state] ?? "No longer waiting.") : "Replaced by a newer version.");
  }
  for (const request of [...pending.values()].reverse()) {
    if (!open.has(request.id)) draw(request);
  }
  notice.textContent = open.size ? `${open.size} waiting.` : "Nothing is waiting for you.";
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

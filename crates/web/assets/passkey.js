// A button with `data-passkey` first posts its form there, for the challenges that it needs. Their answers then go
// with the form. Only the server says what is signed.

const words = document.getElementById("passkey-words").dataset;
const toBytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const toText = (bytes) =>
  btoa(String.fromCharCode(...new Uint8Array(bytes)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const withBytes = (named) => ({ ...named, id: toBytes(named.id) });
const status = Object.assign(document.createElement("p"), { role: "alert" });

function tell(form, className, text) {
  Object.assign(status, { className, textContent: text });
  (form.closest("ul") ?? form).after(status);
  if (className === "warning") status.scrollIntoView({ block: "nearest" });
}

async function answer({ call, options, ticket }) {
  const publicKey = { ...options, challenge: toBytes(options.challenge) };
  if (options.user) publicKey.user = withBytes(options.user);
  for (const list of ["allowCredentials", "excludeCredentials"]) publicKey[list] = options[list]?.map(withBytes);
  const { id, response } = await navigator.credentials[call]({ publicKey });
  const parts = ["clientDataJSON", ...(call === "get" ? ["authenticatorData", "signature"] : ["attestationObject"])];
  return JSON.stringify({ ticket, id, ...Object.fromEntries(parts.map((part) => [part, toText(response[part])])) });
}

// If the server refuses, the form itself brings the page that says why.
async function sign(form, button) {
  const body = new URLSearchParams(new FormData(form));
  if (button.name) body.set(button.name, button.value);
  const asked = await fetch(button.dataset.passkey, { method: "POST", body });
  if (asked.status >= 500) throw new Error(`the gate answered ${asked.status}`);
  const steps = asked.ok ? await asked.json() : [];
  for (const [index, step] of steps.entries()) {
    tell(form, "note", words.waiting + (steps.length > 1 ? ` (${index + 1}/${steps.length})` : ""));
    const value = await answer(step);
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: step.field, value }));
    form.lastElementChild.dataset.answer = "";
  }
  // An earlier passkey may have to vouch for a new one.
  if (steps.some(({ call }) => call === "create")) await sign(form, button);
}

let isBusy = false;
let signed = null;

async function onSubmit(event) {
  const { target: form, submitter: button } = event;
  if (!button?.dataset.passkey || button === signed) return;
  event.preventDefault();
  event.stopPropagation();
  if (isBusy || "leaving" in document.documentElement.dataset) return;
  if (location.origin !== words.origin) return tell(form, "warning", words.elsewhere);
  isBusy = true;
  for (const old of form.querySelectorAll("[data-answer]")) old.remove();
  try {
    await sign(form, button);
    if (!button.isConnected || button.disabled) return tell(status, "warning", words.changed);
    signed = button;
    form.requestSubmit(button);
  } catch (error) {
    tell(form, "warning", error.name === "InvalidStateError" ? words.known : words.failed);
  } finally {
    [isBusy, signed] = [false, null];
  }
}

// It comes before the other scripts, which take a submission for a decision on its way.
document.addEventListener("submit", onSubmit, true);
addEventListener("pageshow", () => status.remove());

// Signing in with a passkey is offered only where it can work.
for (const button of document.querySelectorAll("form[hidden] [data-passkey]")) {
  if (window.PublicKeyCredential) button.disabled = button.form.hidden = false;
}

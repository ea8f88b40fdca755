// Keeps a page current, and puts times in the reader's zone. Nothing here is needed to decide.
// What a person may approve is never redrawn: only the parts marked `data-live` are, and only for the same digest.

const root = document.documentElement;
const home = root.dataset.root;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
// Deadlines go by the server's clock, however wrong this device's is.
let skew = Number(root.dataset.now) - Date.now();
// Back may have brought this page out of the browser's cache, with the time at which it was made.
const isRevisit = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const now = () => Date.now() + skew;
const locale = navigator.languages.find((tag) => tag.split("-")[0] === root.lang) ?? root.lang;
const relative = new Intl.RelativeTimeFormat(root.lang);
const PARTS = { day: "numeric", month: "short", hour: "numeric", minute: "2-digit", timeZoneName: "short" };
const [inThisYear, inAnyYear] = [PARTS, { ...PARTS, year: "numeric" }].map(
  (parts) => new Intl.DateTimeFormat(locale, parts),
);
const UNITS = [
  ["day", 86400, 2],
  ["hour", 3600, 2],
  ["minute", 60, 1],
  ["second", 1, 0],
];

function distance(seconds) {
  if (seconds <= 0 && seconds > -60) return root.dataset.justNow;
  const [unit, length] = UNITS.find(([, size, least]) => Math.abs(seconds) >= size * least);
  return relative.format(Math.trunc(seconds / length), unit);
}

// Such as 0:07, 9:58 or 1:00:00.
function countdown(seconds) {
  const left = Math.max(0, Math.floor(seconds));
  const [hours, minutes] = [Math.floor(left / 3600), Math.floor(left / 60) % 60];
  const parts = hours ? [hours, minutes, left % 60] : [minutes, left % 60];
  return parts.map((part, place) => String(part).padStart(place ? 2 : 1, "0")).join(":");
}

function showTimes() {
  for (const time of all("time")) {
    const at = new Date(time.dateTime);
    if (Number.isNaN(at.getTime())) continue;
    let text = (at.getFullYear() === new Date(now()).getFullYear() ? inThisYear : inAnyYear).format(at);
    const tell = "countdown" in time.dataset ? countdown : "relative" in time.dataset && distance;
    if (tell) {
      time.title = text;
      text = tell((at - now()) / 1000);
      // A screen reader must not announce each second.
      time.setAttribute("aria-live", "off");
    }
    if (time.textContent !== text) time.textContent = text;
  }
  for (const undo of all("[data-until]")) undo.hidden = Number(undo.dataset.until) <= now();
}

const signature = (part) => part.innerHTML.replaceAll(/(<time [^>]*>)[^<]*/g, "$1");
const served = new Map(all("[data-live]").map((part) => [part.id, signature(part)]));

function redraw(fresh) {
  for (const part of all("[data-live]", fresh)) {
    const old = document.getElementById(part.id);
    if (!old || old.closest("[data-stale]") || served.get(part.id) === signature(part)) continue;
    served.set(part.id, signature(part));
    const focused = old.contains(document.activeElement) ? document.activeElement : null;
    const typed = all("textarea", old);
    old.replaceChildren(...part.childNodes);
    for (const box of typed) document.getElementById(box.id)?.replaceWith(box);
    if (focused)
      all("a, button, textarea", old)
        .find((twin) => twin.cloneNode().isEqualNode(focused.cloneNode()))
        ?.focus();
  }
  showTimes();
  document.dispatchEvent(new Event("redrawn"));
}

function markStale(request, why, standing = "") {
  const [banner, text] = [".stale", ".stale span"].map((selector) => request.querySelector(selector));
  const words = `${banner.dataset[why] ?? ""} ${standing}`.trim();
  if (text.textContent !== words) text.textContent = words;
  banner.querySelector("a").textContent = banner.dataset[why === "revised" ? "openRevision" : "open"];
  if ("stale" in request.dataset) return;
  banner.hidden = false;
  for (const control of all("button, input[type=checkbox]", request)) control.disabled = true;
  for (const box of all(":checked[type=checkbox]", request)) {
    box.checked = false;
    box.dispatchEvent(new Event("change", { bubbles: true }));
  }
  for (const link of all("a[data-key=e]", request)) {
    link.removeAttribute("href");
    link.setAttribute("aria-disabled", "true");
  }
  request.dataset.stale = "";
}

// Once the page has asked whether an attempt arrived, it does not go on to ask that of a colleague's resend.
let hasAsked = false;

// Marks a request whose buttons would no longer do what the reader thinks. `current` is its status or its fresh page.
function compare(request, current) {
  const { digest, resent, needs, moved } = request.dataset;
  hasAsked ||= request.querySelector("[name=attempt]") !== null;
  if (current.digest !== digest) markStale(request, "revised", current.standing);
  else if (hasAsked && String(current.resent) !== resent) markStale(request, "resent");
  else if (needs && !current.can.includes(needs)) markStale(request, "closed", current.standing);
  else if (moved === "false" && current.moved) markStale(request, "moved");
}

let isSignedOut = false;
let failures = 0;
const outage = Object.assign(document.createElement("p"), { className: "outage", role: "alert" });

// A page that no longer keeps up must not look as if it did.
function tellOutage() {
  const words = document.body.dataset;
  if (!isSignedOut && failures < 2) return outage.remove();
  if (isSignedOut) {
    const here = home + document.querySelector("footer [name=next]").value.slice(1);
    const link = Object.assign(document.createElement("a"), { href: here, textContent: words.signIn });
    outage.replaceChildren(`${words.signedOut} `, link);
    document.title = document.title.replace(/^\(\d+\+?\) /, "");
  } else if (!outage.isConnected) outage.replaceChildren(words.away);
  if (!outage.isConnected) document.querySelector("main").prepend(outage);
}

// Gives nothing for what the reader may no longer see.
async function ask(url) {
  const answer = await fetch(url);
  isSignedOut ||= answer.status === 401;
  if (answer.status >= 502) throw new Error(`${url} answered ${answer.status}`);
  const text = answer.ok ? await answer.text() : null;
  // The reader's own decision is on its way, and is no news to them.
  return "leaving" in root.dataset ? null : text;
}

async function fetchPage(url) {
  const text = await ask(url);
  return text && new DOMParser().parseFromString(text, "text/html");
}

// It has a width only on a wide screen.
const queue = document.getElementById("queue");

async function refreshQueue() {
  const fresh = queue?.offsetWidth && (await fetchPage(queue.dataset.source));
  if (fresh) redraw(fresh);
}

async function refresh() {
  let changed = document.querySelector("[data-list], [data-follows]") !== null;
  for (const request of all("[data-request]")) {
    const status = JSON.parse(await ask(`${home}requests/${request.dataset.request}/status`));
    if (!status) continue;
    if (isRevisit) skew = status.now - Date.now();
    compare(request, status);
    const { stamp, stale } = request.dataset;
    if (stamp && stamp !== status.stamp && stale === undefined) changed = true;
  }
  const fresh = changed && served.size && (await fetchPage(location.href));
  if (!fresh) return;
  const [shown, current] = [document, fresh].map((page) => page.querySelector("[data-stamp]"));
  if (shown) compare(shown, current.dataset);
  if (!shown || !("stale" in shown.dataset)) {
    if (shown) Object.assign(shown.dataset, { stamp: current.dataset.stamp, resent: current.dataset.resent });
    document.title = fresh.title;
  }
  redraw(fresh);
}

let isWanted = false;
let isBusy = false;

// However many hints arrive, one refresh runs at a time, with a pause between them.
async function refreshSoon() {
  isWanted = true;
  if (isBusy) return;
  isBusy = true;
  while (isWanted && !isSignedOut) {
    isWanted = false;
    const [page] = await Promise.allSettled([refresh(), refreshQueue()]);
    // One failure may be a restart, or this page being left. The next hint or poll tries again.
    failures = page.status === "rejected" ? failures + 1 : 0;
    isWanted ||= failures === 1;
    tellOutage();
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  isBusy = false;
}

let hints = null;

// Browsers allow few connections to one server, so a tab in the background gives its stream up and polls.
function listen() {
  hints?.close();
  if (document.hidden || isSignedOut) return;
  const isList = document.querySelector("[data-list]") !== null;
  const ids = all("[data-request], [data-follows]").map(({ dataset }) => dataset.request ?? dataset.follows);
  hints = new EventSource(`${home}live`);
  hints.addEventListener("open", refreshSoon);
  hints.addEventListener("error", refreshSoon);
  hints.addEventListener("message", ({ data }) => {
    if (isList || queue?.offsetWidth || ids.includes(JSON.parse(data).id)) void refreshSoon();
  });
}

showTimes();
setInterval(showTimes, 1000);

if (document.querySelector("[data-list], [data-request], [data-follows]")) {
  listen();
  document.addEventListener("visibilitychange", listen);
  setInterval(() => (hints?.readyState === EventSource.CLOSED && !document.hidden ? listen() : refreshSoon()), 30_000);
}

if (queue) new ResizeObserver(refreshSoon).observe(queue);

// A day in the filters is the reader's own day, as the times on the page are.
document.querySelector(".find")?.addEventListener("formdata", ({ formData }) => {
  for (const name of ["from", "to"]) {
    const offset = new Date(`${formData.get(name)}T${name === "from" ? "00:00" : "23:59"}`).getTimezoneOffset();
    if (offset) formData.set(`${name}_offset`, String(-offset));
  }
});

const seen = document.querySelector("[data-tell-seen]");
if (seen) {
  const body = new URLSearchParams({ csrf: document.querySelector("[name=csrf]").value, digest: seen.dataset.digest });
  fetch(`${home}requests/${seen.dataset.request}/seen`, { method: "POST", body, keepalive: true }).catch(() => {});
}

// After Back, the frame has its page already, and loading it again would cut Forward off.
const formatted = document.querySelector("[formtarget=formatted]");
if (formatted && !isRevisit) {
  formatted.form.requestSubmit(formatted);
  formatted.hidden = true;
}

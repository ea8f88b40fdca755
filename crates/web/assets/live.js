// Keeps a page current, and puts times in the reader's zone. Nothing here is needed to decide.
// What a person may approve is never redrawn: only the parts marked `data-live` are, and only for the same digest.

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
// Deadlines go by the server's clock, however wrong this device's is.
const skew = Number(root.dataset.now) - Date.now();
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
    if (!old || served.get(part.id) === signature(part)) continue;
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
}

function markStale(request) {
  request.querySelector(".stale").hidden = false;
  for (const control of all("button, input[type=checkbox]", request)) control.disabled = true;
  for (const link of all("a[data-key=e]", request)) {
    link.removeAttribute("href");
    link.setAttribute("aria-disabled", "true");
  }
  request.dataset.stale = "";
}

async function fetchPage(url) {
  const answer = await fetch(url);
  return answer.ok ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
}

// It has a width only on a wide screen.
const queue = document.getElementById("queue");

async function refreshQueue() {
  const fresh = queue?.offsetWidth && (await fetchPage(queue.dataset.source));
  if (fresh) redraw(fresh);
}

async function refresh() {
  let changed = document.querySelector("[data-list], [data-follows]") !== null;
  for (const request of all("[data-request]:not([data-stale])")) {
    const answer = await fetch(`/requests/${request.dataset.request}/status`);
    if (!answer.ok) continue;
    const { digest, version } = await answer.json();
    if (digest !== request.dataset.digest) markStale(request);
    else if (request.dataset.version && request.dataset.version !== String(version)) changed = true;
  }
  const fresh = changed && served.size && (await fetchPage(location.href));
  if (!fresh) return;
  const [shown, current] = [document, fresh].map((page) => page.querySelector("[data-version]"));
  if (shown && shown.dataset.digest !== current?.dataset.digest) return markStale(shown);
  if (shown) shown.dataset.version = current.dataset.version;
  document.title = fresh.title;
  redraw(fresh);
}

let isWanted = false;
let isBusy = false;

// However many hints arrive, one refresh runs at a time, with a pause between them.
async function refreshSoon() {
  isWanted = true;
  if (isBusy) return;
  isBusy = true;
  while (isWanted) {
    isWanted = false;
    // While the server is away, the page stays as it is and the next hint tries again.
    await Promise.allSettled([refresh(), refreshQueue()]);
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
  isBusy = false;
}

let hints = null;

// Browsers allow few connections to one server, so a tab in the background gives its stream up and polls.
function listen() {
  hints?.close();
  if (document.hidden) return;
  const isList = document.querySelector("[data-list]") !== null;
  const ids = all("[data-request], [data-follows]").map(({ dataset }) => dataset.request ?? dataset.follows);
  hints = new EventSource("/live");
  hints.addEventListener("open", refreshSoon);
  hints.addEventListener("message", ({ data }) => {
    if (isList || queue?.offsetWidth || ids.includes(JSON.parse(data).id)) void refreshSoon();
  });
}

showTimes();
setInterval(showTimes, 1000);

if (document.querySelector("[data-list], [data-request]")) {
  listen();
  document.addEventListener("visibilitychange", listen);
  setInterval(() => (hints?.readyState === EventSource.CLOSED && !document.hidden ? listen() : refreshSoon()), 30_000);
}

if (queue) new ResizeObserver(refreshSoon).observe(queue);

const seen = document.querySelector("[data-tell-seen]");
if (seen) {
  const body = new URLSearchParams({ csrf: document.querySelector("[name=csrf]").value, digest: seen.dataset.digest });
  fetch(`/requests/${seen.dataset.request}/seen`, { method: "POST", body, keepalive: true }).catch(() => {});
}

const formatted = document.querySelector("[formtarget=formatted]");
formatted?.form.requestSubmit(formatted);
if (formatted) formatted.hidden = true;

// Keeps what is typed in a form marked `data-keep` until a decision has taken it. It goes back into its box, or is
// offered above the page if the box is gone or belongs to another revision. It stays in this tab, until sign-out.

const all = (selector) => [...document.querySelectorAll(selector)];
const { person } = document.body.dataset;
const keyOf = (subject) => `typed ${person} ${subject}`;
const BOXES = "form[data-keep] :is(textarea, select, input:not([type=hidden], [type=checkbox]))";
const isField = (slot) => slot.startsWith("field.");
const slotOf = (box) => (isField(box.name) ? box.name : box.id);
const digestOf = (box) => box.closest("[data-digest]")?.dataset.digest;
const servedIn = (box) => box.defaultValue ?? box.querySelector("[selected]")?.value;
// Such a form came back from the server with the reader's own text in it.
const isResumed = (box) => "resumed" in box.form.dataset;
const read = (subject) => JSON.parse(sessionStorage.getItem(keyOf(subject))) ?? {};

function change(subject, how) {
  const kept = read(subject);
  how(kept);
  try {
    sessionStorage.setItem(keyOf(subject), JSON.stringify(kept));
  } catch {
    // It is too long to keep, and an older copy must not pass for it.
    sessionStorage.removeItem(keyOf(subject));
  }
}

function forget(isWanted) {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith("typed ") && !isWanted(key)) sessionStorage.removeItem(key);
  }
}

function keep(box) {
  const [label, shown] = [box.labels[0]?.firstChild.textContent, box.selectedOptions?.[0]?.text];
  change(box.form.dataset.keep, (kept) => {
    if (box.value === servedIn(box) && !isResumed(box)) delete kept[slotOf(box)];
    else kept[slotOf(box)] = { text: box.value, digest: digestOf(box), label, shown };
  });
}

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

const panel = document.getElementById("kept");
const boxOf = (slot) => all(BOXES).find((box) => slotOf(box) === slot);

function action(words, act) {
  const button = Object.assign(make("button", "", words), { type: "button" });
  button.addEventListener("click", () => {
    act();
    offer();
  });
  return button;
}

function figureOf([slot, { text, label, shown }]) {
  const [box, quote] = [boxOf(slot), make("blockquote", "literal", shown || text || "—")];
  const figure = make("figure", "asked", make("figcaption", "", isField(slot) ? label : panel.dataset.comment), quote);
  const use = () => keep(Object.assign(box, { value: text }));
  if (box) figure.append(action(panel.dataset.use, use));
  return figure;
}

function offer() {
  if (!panel) return;
  // A comment waits for the preview, which has a box for it.
  const isEditing = all(BOXES).some((box) => isField(box.name));
  const isAstray = ([slot, { text }]) => boxOf(slot)?.value !== text && (isField(slot) || (text && !isEditing));
  const astray = Object.entries(read(panel.dataset.for)).filter(isAstray);
  const discard = () => change(panel.dataset.for, (kept) => astray.forEach(([slot]) => delete kept[slot]));
  const slots = astray.map(([slot]) => slot).join();
  if (slots === (panel.dataset.slots ?? "")) return;
  Object.assign(panel.dataset, { slots });
  panel.hidden = !slots;
  panel.replaceChildren();
  if (!slots) return;
  panel.append(make("h2", "", panel.dataset.heading), ...astray.map(figureOf));
  const isLeftOut = astray.some(([slot]) => isField(slot)) && document.querySelector(".decide a[data-key=e]");
  if (isLeftOut) panel.append(make("p", "", panel.dataset.edit));
  panel.append(action(panel.dataset.discard, discard));
  panel.scrollIntoView({ block: "nearest" });
}

function restore() {
  for (const box of all(BOXES)) {
    // After Back, the browser would put back even what a decision has taken.
    box.autocomplete = "off";
    const kept = read(box.form.dataset.keep)[slotOf(box)];
    // An edit of another revision would overwrite what the agent has changed since.
    const fits = kept && (!isField(box.name) || kept.digest === digestOf(box));
    if (fits && box.value === servedIn(box) && !isResumed(box)) box.value = kept.text;
  }
  offer();
}

// A form that was taken leads on to another page, and one that was refused does not.
const [arrival] = performance.getEntriesByType("navigation");
const sent = JSON.parse(sessionStorage.getItem("sent"));
sessionStorage.removeItem("sent");
if (sent && sent.person === person && arrival?.type === "navigate" && arrival.redirectCount > 0) {
  change(sent.subject, (kept) => {
    for (const slot of Object.keys(kept)) if (sent.hasEdit || !isField(slot)) delete kept[slot];
  });
}
if (person) forget((key) => key.startsWith(keyOf("")));
if (panel && "erased" in panel.dataset) sessionStorage.removeItem(keyOf(panel.dataset.for));

document.addEventListener("input", ({ target }) => {
  if (!target.matches(BOXES)) return;
  keep(target);
  offer();
});
document.addEventListener("submit", ({ target, submitter }) => {
  const [subject, hasEdit] = [target.dataset.keep, Boolean(target.querySelector("[name^='field.']"))];
  if (subject && !submitter?.formTarget) sessionStorage.setItem("sent", JSON.stringify({ person, subject, hasEdit }));
  if (target.matches("[action$='/sign-out']")) forget(() => false);
});
document.addEventListener("click", ({ target }) => {
  const subject = target.closest("a[data-cancel]")?.dataset.cancel;
  if (!subject) return;
  change(subject, (kept) => {
    for (const slot of Object.keys(kept).filter(isField)) delete kept[slot];
  });
});
document.addEventListener("redrawn", restore);
// On a slow line, the reader may have been quicker than this script.
for (const box of all(BOXES)) if (box.value !== servedIn(box)) keep(box);
restore();

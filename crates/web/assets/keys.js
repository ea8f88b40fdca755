// Keyboard shortcuts. A key follows a link or moves the focus: none presses a button that decides.

const help = document.getElementById("keys");
const opener = document.getElementById("show-keys");
// Someone who believes that they are in the comment box types whole words, and those hold shortcuts.
const TYPING_PAUSE = 1000;
let lastStray = -Infinity;
// The button that a shortcut has just gone to. Only Enter presses it.
let armed = null;

function targetOf(key) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[key];
  const wanted = rows.indexOf(document.activeElement) + step;
  if (step && rows.length) return rows[Math.min(Math.max(0, wanted), rows.length - 1)];
  return [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === key);
}

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  // A held Enter would otherwise press whatever gets the focus next.
  if (event.key === "Enter" && event.repeat && !isTyping) event.preventDefault();
  if (event.key === "Escape" && (isTyping || event.target === armed)) event.target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || help.open || event.key.length > 1) return;
  if (localStorage.getItem("shortcuts") === "off") return;

  const isStray = event.target === armed || event.timeStamp - lastStray < TYPING_PAUSE;
  const target = isStray ? null : targetOf(event.key);
  if (event.target === armed) {
    event.preventDefault();
    armed.blur();
  }
  if (!target) {
    // A space alone scrolls or ticks.
    if (isStray || event.key !== " ") lastStray = event.timeStamp;
    return;
  }
  event.preventDefault();
  if (target === opener || target.matches("a[data-key]")) return target.click();
  target.focus();
  if (target.matches("button")) armed = target;
}

if (help) {
  const wanted = help.querySelector("input");
  const showHints = () => document.documentElement.toggleAttribute("data-keys", wanted.checked);
  wanted.checked = localStorage.getItem("shortcuts") !== "off";
  wanted.addEventListener("change", () => {
    localStorage.setItem("shortcuts", wanted.checked ? "on" : "off");
    showHints();
  });
  showHints();
  help.querySelector("button").addEventListener("click", () => help.close());
  opener.hidden = false;
  opener.addEventListener("click", () => help.showModal());
  document.addEventListener("keydown", onKey);
  document.addEventListener("focusout", () => (armed = null));
}

// Keyboard shortcuts. A key follows a link or moves the focus: none presses a button that decides.

const help = document.getElementById("keys");
const opener = document.getElementById("show-keys");

function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  // A held Enter would otherwise press whatever gets the focus next.
  if (event.key === "Enter" && event.repeat && !isTyping) event.preventDefault();
  if (event.key === "Escape" && isTyping) event.target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  if (localStorage.getItem("shortcuts") === "off") return;

  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[event.key];
  const target =
    step && rows.length
      ? rows[Math.max(0, rows.indexOf(document.activeElement) + step)]
      : [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  if (target === opener || target.matches("a[data-key]")) target.click();
  else target.focus();
}

if (help) {
  const wanted = help.querySelector("input");
  wanted.checked = localStorage.getItem("shortcuts") !== "off";
  wanted.addEventListener("change", () => localStorage.setItem("shortcuts", wanted.checked ? "on" : "off"));
  help.querySelector("button").addEventListener("click", () => help.close());
  opener.hidden = false;
  opener.addEventListener("click", () => help.showModal());
  document.addEventListener("keydown", onKey);
}

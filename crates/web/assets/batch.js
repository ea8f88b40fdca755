// The ticks of a batch. They belong to this step in the tab's history, so that Back and a reload leave them as they were.
// What the reader has unticked also starts unticked on any later visit in this tab, until sign-out.

const form = document.querySelector("[data-batch]");
const boxes = [...form.querySelectorAll("[name=item]")];
// Under the keys of typed.js, which forgets them at sign-out.
const keyOf = (subject) => `typed ${document.body.dataset.person} ${subject}`;

function remember(box) {
  if (box.checked) sessionStorage.removeItem(keyOf(box.value));
  else sessionStorage.setItem(keyOf(box.value), "unticked");
}

// A comment or an edit on the request's own page would not go with the batch.
function showTyped(box) {
  const item = box.closest("[data-request]");
  const kept = JSON.parse(sessionStorage.getItem(keyOf(item.dataset.request))) ?? {};
  item.querySelector("[data-typed]").hidden = Object.keys(kept).length === 0;
  return Object.keys(kept).length > 0;
}

function count() {
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  history.replaceState({ ticked }, "");
  for (const number of form.querySelectorAll(".ticked")) {
    number.textContent = `(${ticked.length})`;
    number.closest("button").disabled = ticked.length === 0;
  }
}

function tick(isWanted) {
  for (const box of boxes) box.checked = !box.disabled && isWanted(box);
  count();
}

// A browser would restore ticks by their place in the list, which may have changed. A value names a revision.
for (const box of boxes) box.autocomplete = "off";
const heldBack = boxes.filter((box) => showTyped(box) || sessionStorage.getItem(keyOf(box.value)));
tick((box) => !heldBack.includes(box) && (history.state?.ticked?.includes(box.value) ?? box.checked));
form.addEventListener("change", ({ target }) => {
  if (boxes.includes(target)) remember(target);
  count();
});

for (const button of form.querySelectorAll("[data-tick]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    tick(() => button.dataset.tick === "all");
    boxes.forEach(remember);
  });
}

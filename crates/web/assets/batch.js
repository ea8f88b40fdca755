// The ticks of a batch. They belong to this step in the tab's history, so that Back and a reload leave them as they were.

const form = document.querySelector("[data-batch]");
const boxes = [...form.querySelectorAll("[name=item]")];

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
tick((box) => history.state?.ticked?.includes(box.value) ?? box.checked);
form.addEventListener("change", count);

for (const button of form.querySelectorAll("[data-tick]")) {
  button.hidden = false;
  button.addEventListener("click", () => tick(() => button.dataset.tick === "all"));
}

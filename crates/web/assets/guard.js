// Keeps a slip of the hand from deciding. The style sheet puts each button that changes something out of reach for the
// first moment after it appears. This does the same when one moves or is uncovered, and for the keyboard.

const root = document.documentElement;
// In pixels. A digit more in a label is no move.
const SLACK = 12;
// After this long, a form that has brought no answer may be sent again.
const PATIENCE = 10_000;

const guarded = () =>
  [...document.querySelectorAll("main :is(button, .check)")].filter(
    (control) => getComputedStyle(control).animationName === "not-yet",
  );

function holdOff(control) {
  const moment = parseFloat(getComputedStyle(control).animationDuration) * 1000;
  control.animate({ pointerEvents: ["none", "none"], opacity: [0.45, 1] }, { duration: moment, easing: "ease-in" });
}

function placeOf(control) {
  const { x, y } = control.getBoundingClientRect();
  return { x, y, onPage: y + scrollY, pageHeight: root.scrollHeight, isShown: control.checkVisibility?.() ?? true };
}

// The reader's own scrolling is no move: it leaves a button where it is either on the screen or on the page.
function hasMoved(was, is) {
  const differs = (length) => Math.abs(was[length] - is[length]) > SLACK;
  return was.isShown !== is.isShown || differs("x") || (differs("y") && (differs("onPage") || differs("pageHeight")));
}

const places = new WeakMap();

function measure(onMove) {
  for (const control of guarded()) {
    const [was, is] = [places.get(control), placeOf(control)];
    places.set(control, is);
    if (was && hasMoved(was, is)) onMove?.(control);
  }
}

const watch = () => measure(holdOff);
const holdAllOff = () => guarded().forEach(holdOff);

const changes = { subtree: true, childList: true, attributeFilter: ["hidden", "open", "class"] };
new MutationObserver(watch).observe(document.body, changes);
new ResizeObserver(watch).observe(document.body);
addEventListener("resize", watch);
addEventListener("scroll", () => measure(), { passive: true });
document.addEventListener("visibilitychange", holdAllOff);
document.addEventListener("close", holdAllOff, true);

// A pointer cannot hit such a button, but a key can. Enter in a text box is meant: the reader has typed there.
function onClick(event) {
  const button = event.target.closest("button");
  const isTyping = document.activeElement.matches("input:not([type=checkbox], [type=radio])");
  if (button && !isTyping && getComputedStyle(button).pointerEvents === "none") event.preventDefault();
}

document.addEventListener("click", onClick, true);
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("form[method=post] [type=checkbox]")) event.preventDefault();
});

// The button whose form is on its way. A second press would throw the answer to the first away.
let pressed = null;
let timer;

function release() {
  pressed = null;
  clearTimeout(timer);
  delete root.dataset.leaving;
}

document.addEventListener("submit", (event) => {
  const button = event.submitter ?? event.target;
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post" || button.formTarget) return;
  if (button === pressed) return event.preventDefault();
  release();
  [pressed, timer] = [button, setTimeout(release, PATIENCE)];
  root.dataset.leaving = "";
});
document.addEventListener("input", release);
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  release();
  holdAllOff();
});

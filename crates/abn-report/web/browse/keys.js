// The keyboard. A control with `data-key` is pressed, or entered, by that key.
import { element } from "../dom.js";
import { box } from "./parts.js";

const KEYS = [
  ["1 to 5", "Go to a page"],
  ["j k", "Open the next or the previous in the list"],
  ["] [", "Read the next or the previous agent"],
  ["e", "Unfold every text"],
  ["/", "Search"],
  ["p f", "Label as a pass, or as a failure"],
  ["c", "Name the kind of failure"],
  ["q", "Quarantine the task"],
  ["Esc", "Leave a field"],
];

export function showKeys() {
  const rows = KEYS.flatMap(([keys, meaning]) => [
    box("dt", "", box("code", "", keys)),
    box("dd", "", meaning),
  ]);
  const dialog = element("dialog", { class: "card" }, [
    box("h2", "", "Keys"),
    box("dl", "facts", ...rows),
  ]);
  dialog.onclose = dialog.onclick = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {number} by */
function move(by) {
  const items = [...document.querySelectorAll("a.item")];
  const next = items[items.findIndex((item) => item.hasAttribute("data-open")) + by];
  const pressed = next ?? (by > 0 ? document.querySelector(".more") : null);
  if (pressed instanceof HTMLElement) pressed.click();
}

function unfold() {
  for (const part of document.querySelectorAll("details")) part.open = true;
  for (const toggle of document.querySelectorAll(".folded + button")) {
    if (toggle instanceof HTMLElement) toggle.click();
  }
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key === "Escape") target.blur();
    return;
  }
  const control = [...document.querySelectorAll("[data-key]")].find(
    (it) => it.getAttribute("data-key") === key,
  );
  if (control instanceof HTMLInputElement) control.focus();
  else if (control instanceof HTMLElement) {
    // A label must not land on an attempt that is on its way out, or on one after another.
    const isHasty = event.repeat || control.closest("[aria-busy]");
    if (!isHasty || !control.closest(".labelling")) control.click();
  } else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "e") unfold();
  else return;
  event.preventDefault();
}

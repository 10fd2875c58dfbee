// Keyboard shortcuts: a key clicks the element whose `data-key` matches it, in the focused card or
// outside all cards.

import { getFocusedCard, isOnScreen, moveCardFocus, revealCard, undoLastChange } from "./cards.js";
import { selectAll } from "./dom.js";
import { searchInput } from "./search.js";

const ARROW_KEY_OFFSETS = { arrowdown: 1, arrowup: -1 };
const CARD_KEY_OFFSETS = { j: 1, k: -1 };

/** Clicks the element that `key` is the shortcut for. Returns whether `key` is a shortcut. */
function clickShortcutTarget(key) {
  const targets = selectAll("[data-key]").filter((element) => element.dataset.key === key);
  if (targets.length === 0) return false;
  const target = targets.find((element) => {
    const card = element.closest(".card");
    return !card || (card === getFocusedCard() && isOnScreen(card));
  });
  if (!target) {
    // A key never acts on a card that is off screen. It shows where the next key will act.
    revealCard();
    return true;
  }
  // Focus a checkbox, so that Enter then submits its form.
  if (target.type === "checkbox") target.focus();
  target.click();
  return true;
}

/** Performs the action of a keydown `event`. Returns whether it had one. */
function handleShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return false;
  const key = event.key.toLowerCase();

  const pickerElements = [searchInput, ...selectAll("[data-choice]")];
  const offset = ARROW_KEY_OFFSETS[key];
  if (offset && pickerElements.includes(event.target)) {
    pickerElements[pickerElements.indexOf(event.target) + offset]?.focus();
    return true;
  }

  if (event.target.matches("select, input:not([type=checkbox])")) return false;
  // Enter keeps its default action on a focused element.
  if (key === "enter" && event.target !== document.body) return false;

  if (key === "/" && searchInput) {
    searchInput.focus();
    return true;
  }
  if (CARD_KEY_OFFSETS[key]) {
    moveCardFocus(CARD_KEY_OFFSETS[key]);
    return true;
  }

  // Ignore auto-repeat, so that holding a key does not answer several cards.
  if (event.repeat) return false;
  if (key === "u") {
    undoLastChange();
    return true;
  }
  return clickShortcutTarget(key);
}

addEventListener("keydown", (event) => {
  if (handleShortcut(event)) event.preventDefault();
});

// The focus among a page's cards, and the undo history of their labels.

import { select, selectAll, showNotice } from "./dom.js";
import { enqueueSave, getAnswer, getLabeller } from "./saving.js";

const cards = selectAll(".card");

export function getFocusedCard() {
  return document.activeElement.closest(".card");
}

function isUnanswered(card) {
  const form = select("form", card);
  return !form || !getAnswer(form);
}

/** Returns whether the viewport shows half of `card`, or is half filled by it. */
export function isOnScreen(card) {
  const { top, bottom, height } = card.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) >= Math.min(height, innerHeight) / 2;
}

function focusElement(element, { scroll }) {
  element?.focus({ preventScroll: true });
  if (scroll) element?.scrollIntoView({ block: "nearest" });
}

function focusNextUnanswered(card, options) {
  const nextCard = cards.slice(cards.indexOf(card) + 1).find(isUnanswered);
  focusElement(nextCard ?? select("#after-cards") ?? card, options);
}

/** Focuses an unanswered card that is on screen, or else scrolls to the focused card. */
export function revealCard() {
  const visibleCard = cards.find((card) => isOnScreen(card) && isUnanswered(card));
  focusElement(visibleCard ?? getFocusedCard(), { scroll: true });
}

/** Moves the focus by `offset` cards. With none focused, it goes to the nearest one on screen. */
export function moveCardFocus(offset) {
  const card = getFocusedCard();
  const candidates = offset > 0 ? cards : cards.toReversed();
  const nextCard = card
    ? (cards[cards.indexOf(card) + offset] ?? card)
    : (candidates.find(isOnScreen) ?? candidates[0]);
  focusElement(nextCard, { scroll: true });
}

/** Calls `update` on this tab's undo stack for this page and labeller. It survives a reload. */
function updateUndoStack(update) {
  const key = `undo ${location.pathname} ${getLabeller()}`;
  const stack = JSON.parse(sessionStorage.getItem(key)) ?? [];
  const result = update(stack);
  sessionStorage.setItem(key, JSON.stringify(stack));
  return result;
}

export function undoLastChange() {
  if (!select(".undo")) return;
  const change = updateUndoStack((stack) => stack.pop());
  const form = change && document.getElementById(change.formId);
  if (!form) return showNotice("There is nothing to undo.");
  focusElement(form.closest(".card"), { scroll: true });
  enqueueSave(form, select(`button[value=${change.previousValue}]`, form));
}

/** Runs before `button` submits its form. */
function handleAnswer(card, button, event) {
  const undoButton = select(".undo", card);
  const previousValue = getAnswer(button.form) ?? undoButton?.value;
  if (undoButton && previousValue !== button.value) {
    updateUndoStack((stack) => stack.push({ formId: button.form.id, previousValue }));
  }
  // Scrolling under the pointer would send the second click of a double click to another card.
  const scroll = event.detail === 0;
  if (button === undoButton) focusElement(card, { scroll });
  else focusNextUnanswered(card, { scroll });
}

for (const card of cards) {
  for (const button of selectAll("button[name]", card)) {
    button.addEventListener("click", (event) => handleAnswer(card, button, event));
  }
  // A key must not overwrite an answer that arrived from another tab.
  select("form", card)?.addEventListener("guru:synchronized", () => {
    if (card === getFocusedCard() && !isUnanswered(card)) {
      focusNextUnanswered(card, { scroll: false });
    }
  });
}

// Focus the unanswered card that the URL names, or else the first.
const unansweredCards = cards.filter(isUnanswered);
const linkedCard = unansweredCards.find((card) => location.hash === `#${card.id}`);
const initialCard = linkedCard ?? unansweredCards[0];
focusElement(initialCard, { scroll: initialCard !== cards[0] });

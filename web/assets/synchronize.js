// Keeps an open page equal to the stored state, which another tab, device or labeller may change.

import { parsePage, select, selectAll } from "./dom.js";
import {
  REQUEST_TIMEOUT_MS,
  asyncForms,
  getAnswer,
  hasUnsavedChanges,
  isPending,
  showAnswer,
  showStatus,
} from "./saving.js";

const storedElements = selectAll("[data-stored]");
const otherTabs = new BroadcastChannel("guru");
let isFetching = false;
/** Whether the stored state may have changed since the current fetch began. */
let isStale = false;

/** Fetches this page again, and copies its stored state. */
async function synchronize() {
  isStale = true;
  if (isFetching || document.hidden) return;
  isFetching = true;
  while (isStale) {
    isStale = false;
    try {
      const response = await fetch(location, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
      const page = await parsePage(response);
      if (response.ok && !isStale) copyPageState(page, response.redirected);
    } catch {
      // Offline, the page keeps its state until the next call.
    }
  }
  isFetching = false;
}

function copyPageState(page, isRedirected) {
  const isSignedOut = storedElements.some((element) => !page.getElementById(element.id));
  if (isRedirected || isSignedOut) {
    if (!hasUnsavedChanges()) location.reload();
    return;
  }
  for (const element of storedElements) {
    const storedElement = page.getElementById(element.id);
    // Replacing a link between mousedown and mouseup would lose its click.
    if (!element.isEqualNode(storedElement)) element.replaceChildren(...storedElement.childNodes);
  }
  for (const form of asyncForms) {
    const storedForm = page.getElementById(form.id);
    if (storedForm && !isPending(form)) copyFormState(storedForm, form);
  }
}

function copyFormState(storedForm, form) {
  const answer = getAnswer(storedForm);
  const hasNewAnswer = answer !== getAnswer(form);
  const checkbox = form.elements.seen;
  // `defaultChecked` is the state last known to be stored, so an unsaved tick is no difference.
  const hasNewTick = checkbox?.defaultChecked !== storedForm.elements.seen?.defaultChecked;
  if (hasNewTick) {
    checkbox.defaultChecked = storedForm.elements.seen.defaultChecked;
    checkbox.checked = checkbox.defaultChecked;
  }
  if (hasNewAnswer) {
    showAnswer(form, answer);
    form.dispatchEvent(new Event("guru:synchronized"));
  }
  if (hasNewAnswer || hasNewTick) showStatus(form, select(".status", storedForm)?.textContent);
}

function listenForChanges() {
  addEventListener("guru:saved", (event) => {
    isStale = true;
    otherTabs.postMessage("saved");
    if (event.detail.isOtherLabeller) synchronize();
  });
  addEventListener("pageshow", (event) => {
    if (event.persisted) synchronize();
  });
  addEventListener("focus", synchronize);
  document.addEventListener("visibilitychange", synchronize);
  otherTabs.addEventListener("message", synchronize);
}

// This page may be the result of a sign-in or a sign-out.
otherTabs.postMessage("loaded");
if (storedElements.length + asyncForms.length > 0) {
  listenForChanges();
} else {
  // A message on an open channel would evict this page from the back/forward cache.
  otherTabs.close();
}

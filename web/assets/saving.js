// Saves forms without a reload. Requests are sent in order, and retried until guru answers, which
// is safe because its writes are idempotent. A button is pressed only after a 2xx response.

import { select, selectAll, showNotice } from "./dom.js";

export const REQUEST_TIMEOUT_MS = 20_000;
const INITIAL_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 15_000;

export const asyncForms = selectAll("form[data-async]");
/** The saves that guru has not answered. The first is being sent. */
const saveQueue = [];
/** Maps each form whose last save guru refused to the error message. */
const refusals = new Map();
/** The number of failed attempts since the queue was last empty. */
let failureCount = 0;
/** Ends the wait before the next attempt. */
let retryNow = () => {};

export function getLabeller() {
  return select("#labeller")?.textContent;
}

export function hasUnsavedChanges() {
  return saveQueue.length > 0 || refusals.size > 0;
}

export function isPending(form) {
  return saveQueue.some((save) => save.form === form);
}

/** Returns the value of the button that was last submitted in `form`, whether or not it is saved. */
export function getAnswer(form) {
  const pendingSave = saveQueue.findLast((save) => save.form === form && save.button);
  const button = pendingSave?.button ?? select("[aria-pressed=true]", form);
  return button?.matches(".undo") ? undefined : button?.value;
}

export function showAnswer(form, value) {
  for (const button of selectAll("[aria-pressed]", form)) {
    button.setAttribute("aria-pressed", button.value === value);
  }
}

export function showStatus(form, text) {
  select(".status", form)?.replaceChildren(text);
}

/** Queues the submission of `form` by `button`, or of its checkbox alone if `button` is null. */
export function enqueueSave(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  saveQueue.push({ form, button, body, labeller: getLabeller() });
  button?.setAttribute("aria-busy", "true");
  showStatus(form, "Saving…");
  if (saveQueue.length === 1) drainQueue();
  else showProblems();
  retryNow();
}

async function drainQueue() {
  while (saveQueue.length > 0) {
    const save = saveQueue[0];
    const result = await sendWithRetries(save);
    saveQueue.shift();
    if (saveQueue.length === 0) failureCount = 0;
    finishSave(save, result);
  }
}

/** Returns guru's answer to `save`. It has an `error` if guru refused it. */
async function sendWithRetries(save) {
  for (;;) {
    // Someone else may sign in during a delay, and must not be credited with this label.
    if (failureCount > 0 && save.labeller) save.body.set("given_by", save.labeller);
    try {
      return await sendSave(save);
    } catch {
      const delayMs = Math.min(INITIAL_RETRY_DELAY_MS * 2 ** failureCount, MAX_RETRY_DELAY_MS);
      failureCount += 1;
      showProblems();
      await new Promise((resolve) => {
        retryNow = resolve;
        setTimeout(resolve, delayMs);
      });
    }
  }
}

/** Throws on a network error, a 5xx status, or a body that is not guru's. */
async function sendSave({ form, body }) {
  const response = await fetch(form.action, {
    method: "POST",
    headers: { accept: "application/json" },
    body,
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (response.status >= 500) throw new Error(`status ${response.status}`);
  if (response.status === 204) return {};
  const result = await response.json();
  return response.ok ? result : { error: result.error ?? `status ${response.status}` };
}

function finishSave({ form, button, body, labeller }, result) {
  if (!saveQueue.some((save) => save.button === button)) button?.removeAttribute("aria-busy");
  if (result.error) {
    const title = select("h1, h2", form.closest(".card, main")).textContent;
    refusals.set(form, `${title} (${result.error})`);
  } else {
    refusals.delete(form);
    if (button) showAnswer(form, button.value);
    if (form.elements.seen) form.elements.seen.defaultChecked = body.has("seen");
    if (result.progress) showProgress(result.progress);
  }
  if (!isPending(form)) showStatus(form, result.error ? "Not saved" : "Saved");
  showProblems();

  const isOtherLabeller = result.labeller !== labeller;
  dispatchEvent(new CustomEvent("guru:saved", { detail: { isOtherLabeller } }));
  // A rating leads to the study's next trial. A tick that followed it is saved first.
  if (button && form.dataset.nextUrl) form.dataset.isRated = true;
  if (form.dataset.isRated && !hasUnsavedChanges()) {
    delete form.dataset.isRated;
    location.assign(form.dataset.nextUrl);
  }
}

function showProblems() {
  const messages = [];
  if (failureCount > 0) {
    const changes = saveQueue.length === 1 ? "1 change" : `${saveQueue.length} changes`;
    messages.push(`Not saved yet: ${changes}. Retrying; keep this page open.`);
  }
  if (refusals.size > 0) messages.push(`Not saved: ${[...refusals.values()].join("; ")}`);
  showNotice(messages.join(" "));
}

function showProgress(progress) {
  for (const counter of selectAll("[data-count]")) {
    counter.textContent = progress[counter.dataset.count];
  }
  const progressBar = select("progress");
  progressBar.max = progress.goal;
  progressBar.value = progress.everyone;
}

for (const form of asyncForms) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    enqueueSave(form, event.submitter);
  });
  form.addEventListener("change", () => {
    // In the study, a tick is part of an answer, so it waits for the rating.
    if (!form.dataset.nextUrl || getAnswer(form)) enqueueSave(form, null);
  });
}

addEventListener("online", () => retryNow());
addEventListener("beforeunload", (event) => {
  if (hasUnsavedChanges()) event.preventDefault();
});

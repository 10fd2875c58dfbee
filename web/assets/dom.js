// Helpers that the other modules share.

export function select(selector, root = document) {
  return root.querySelector(selector);
}

export function selectAll(selector, root = document) {
  return [...root.querySelectorAll(selector)];
}

export function showNotice(message) {
  select("#notice").textContent = message;
}

export async function parsePage(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

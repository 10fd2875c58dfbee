// Search as you type: fetch the page that the form would load, and copy its results into this page.

import { parsePage, select, showNotice } from "./dom.js";

export const searchInput = select("input[type=search]");
let searchController = null;
/** Resolves to false if the latest search failed or was aborted. */
let latestSearch = Promise.resolve(true);

async function updateSearchResults() {
  searchController?.abort();
  searchController = new AbortController();
  const { signal } = searchController;
  const url = new URL(location);
  url.searchParams.set("q", searchInput.value);
  url.searchParams.delete("page");
  try {
    const page = await parsePage(await fetch(url, { signal }));
    select("#choices").replaceChildren(...select("#choices", page).childNodes);
    // Back and reload then return to this search.
    history.replaceState(null, "", url);
    showNotice("");
    return true;
  } catch {
    if (!signal.aborted) showNotice("The search did not reach guru. Is it still running?");
    return false;
  }
}

/** Handles Enter in the search box: waits for the latest search, then opens its first result. */
async function openFirstResult(event) {
  if (document.activeElement !== searchInput || !searchInput.value.trim()) return;
  event.preventDefault();
  const hasResults = (await latestSearch) || (await updateSearchResults());
  if (hasResults) select(".choices a")?.click();
}

searchInput?.addEventListener("input", () => {
  latestSearch = updateSearchResults();
});
searchInput?.form.addEventListener("submit", openFirstResult);
searchInput?.setSelectionRange(searchInput.value.length, searchInput.value.length);

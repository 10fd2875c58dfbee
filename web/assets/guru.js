// Progressive enhancement. Every page also works without these modules.

import "./search.js";
import "./saving.js";
import "./synchronize.js";
import "./keyboard.js";
import { select, selectAll } from "./dom.js";

// Keep a checklist's ticks in the URL, so that Back and reload show them.
select(".options")?.addEventListener("change", () => {
  const url = new URL(location);
  const values = selectAll(".options :checked").map((checkbox) => checkbox.value);
  url.searchParams.set("selected", values.join("."));
  history.replaceState(null, "", url);
});

// `.click-delay` covers a double click of normal speed, even on a touch screen. This covers a
// slower one: its second click is this page's first, but has a click count above 1.
function ignoreContinuedClick(event) {
  if (event.detail <= 1) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreContinuedClick, { capture: true, once: true });

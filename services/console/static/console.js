// What every page shares. Pages work without it, but for confirmations and live parts.
"use strict";

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    // Swedish is the locale that writes 2030-01-31 09:30.
    const options = { dateStyle: "short", timeStyle: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString("sv-SE", options);
  }
}

// Fetches and parses a page. Once the session has ended, it leaves for the sign-in page instead.
async function fetchPage(url, options = {}) {
  const response = await fetch(url, { ...options, headers: { "X-In-Background": "1" } });
  if (new URL(response.url).pathname === "/sign-in") {
    location.assign(response.url);
    return new Promise(() => {});
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  showLocalTimes(page);
  return { response, page };
}

// An element with an id and data-refresh="SECONDS" is replaced by its namesake in a new copy of
// the page, or of data-source, for as long as the namesake has data-refresh too.
async function keepFresh(element) {
  while (element.dataset.refresh) {
    await new Promise((resume) => setTimeout(resume, 1000 * element.dataset.refresh));
    if (document.hidden) continue;
    const copy = await fetchPage(element.dataset.source || location.href).catch(() => null);
    if (!copy || copy.response.status >= 500) continue; // the console may be restarting
    const fresh = copy.page.getElementById(element.id);
    if (!fresh) return location.assign(copy.response.url); // which says why it is gone
    if (fresh.isEqualNode(element)) continue; // or a click or a selection could be lost
    element.replaceWith(fresh);
    element = fresh;
  }
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());
document.querySelectorAll("[data-refresh]").forEach(keepFresh);
showLocalTimes(document);

// What every page shares. Pages work without it, but for confirmations and live parts.
"use strict";

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    // Swedish is the locale that writes 2030-01-31 09:30.
    const options = { dateStyle: "short", timeStyle: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString("sv-SE", options);
  }
}

// An element with an id and data-refresh="SECONDS" is replaced by its namesake in a new copy of
// the page, or of data-source, for as long as the namesake has data-refresh too.
function keepFresh(element) {
  setTimeout(async () => {
    let fresh = null;
    try {
      const response = document.hidden ? null : await fetch(element.dataset.source || location.href);
      if (response?.redirected) return location.assign(response.url);
      const page = new DOMParser().parseFromString((await response?.text()) ?? "", "text/html");
      fresh = page.getElementById(element.id);
    } catch {
      // The console may be restarting: ask again.
    }
    if (!fresh) return keepFresh(element);
    showLocalTimes(fresh);
    element.replaceWith(fresh);
    if (fresh.dataset.refresh) keepFresh(fresh);
  }, 1000 * element.dataset.refresh);
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
document.querySelector("[data-back]")?.addEventListener("click", () => history.back());
document.querySelectorAll("[data-refresh]").forEach(keepFresh);
showLocalTimes(document);

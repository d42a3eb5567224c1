// Marks the judge in place, and goes on with a search until its page is full.
"use strict";

// Each request searches a part of the attempts. If one fails, the link is still there.
async function searchOn(found) {
  const older = document.getElementById("older");
  while (older?.isConnected && found.querySelectorAll(".episode").length < found.dataset.wanted) {
    const { page } = await fetchPage(older.href).catch(() => ({}));
    if (!page?.getElementById("found")) return;
    if (found.querySelector(".episode")) found.append(...page.querySelectorAll(".episode"));
    else found.replaceChildren(...page.getElementById("found").children);
    document.getElementById("reached").replaceWith(page.getElementById("reached"));
    const next = page.getElementById("older");
    if (next) older.href = next.getAttribute("href");
    else older.remove();
  }
}

document.querySelectorAll("#found").forEach(searchOn);

// After a reload the newest episodes would be others.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".marking")) return;
  event.preventDefault();
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const { page } = await fetchPage(form.action, { method: "POST", body });
    const [marked, figures] = [form.id, "agreement"].map((id) => page.getElementById(id));
    if (!marked) throw new Error("refused");
    const pressed = [...form.querySelectorAll("button")].indexOf(event.submitter);
    document.getElementById("agreement").replaceWith(figures);
    form.replaceWith(marked);
    marked.querySelectorAll("button")[pressed].focus();
  } catch {
    form.querySelector("[role=alert]").hidden = false;
  }
});

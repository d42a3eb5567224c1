// Marks the judge in place: the newest episodes would be others after a reload.
"use strict";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".marking")) return;
  event.preventDefault();
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const response = await fetch(form.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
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

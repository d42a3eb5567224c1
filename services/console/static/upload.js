// Previews an upload in place, so that the chosen file stays in the form to be sent again.
"use strict";

const form = document.getElementById("upload");
const preview = document.getElementById("preview");
let latestRequest = 0;

function say(text, tone) {
  const notice = Object.assign(document.createElement("p"), { textContent: text });
  notice.className = `notice ${tone}`;
  preview.replaceChildren(notice);
}

async function showPreview() {
  const request = ++latestRequest;
  const body = new FormData(form);
  if (body.get("file").size > form.dataset.maxBytes) return say(form.dataset.tooLarge, "bad");
  say(form.dataset.working, "info");
  try {
    const { response, page } = await fetchPage(`${form.action}/preview`, { method: "POST", body });
    if (request !== latestRequest) return;
    if (response.ok) preview.replaceChildren(...page.body.childNodes);
    else say(page.getElementById("error").textContent, "bad");
  } catch {
    say(form.dataset.failed, "bad");
  }
}

form?.addEventListener("submit", (event) => {
  if (event.submitter?.id === "store") return;
  event.preventDefault();
  showPreview();
});
form?.addEventListener("input", (event) => {
  if (preview.contains(event.target)) return showPreview();
  latestRequest++;
  preview.replaceChildren();
});

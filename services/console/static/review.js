// Each button that names a key is pressed by it.
"use strict";

// Until the next text is on screen, a further key would answer this one again.
let leaving = false;
document.addEventListener("submit", () => (leaving = true));
window.addEventListener("pageshow", () => (leaving = false));

document.addEventListener("keydown", (event) => {
  if (leaving || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  // A Chinese input method hides the character, but not the key's place.
  const typed = event.key === "Process" ? event.code.replace(/^(Digit|Numpad|Key)/, "") : event.key;
  const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
  const button = buttons.find((b) => b.getAttribute("aria-keyshortcuts") === typed.toLowerCase());
  if (!button) return;
  event.preventDefault();
  button.click();
});

// A long text opens at its first evidence.
for (const quote of document.querySelectorAll(".quote")) {
  const mark = quote.querySelector("mark");
  if (!mark) continue;
  const below = mark.getBoundingClientRect().top - quote.getBoundingClientRect().top;
  quote.scrollTop = below - quote.clientHeight / 2;
}

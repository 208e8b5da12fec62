// What every page has: forms that answer in place, trends, and printing.
import { drawTrends } from "./trend.js";

const ANSWER_WITHIN_MS = 10000;
const toast = document.querySelector("#toast");
let toastTimer;

const SHOWN_MS = { done: 4000, failed: 15000 };
// By request. One whose reply was lost is sent again under its key, and so is done only once.
const unansweredKeys = new Map();

export function say(message, failed) {
  toast.textContent = message;
  toast.classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), SHOWN_MS[failed ? "failed" : "done"]);
}

export async function send(path, fields, button) {
  const body = new URLSearchParams(fields);
  const stay = button.closest("[data-stay]")?.dataset.stay;
  if (stay) body.set("stay", stay);
  const request = `${path}?${body}`;
  if (!unansweredKeys.has(request)) unansweredKeys.set(request, crypto.randomUUID());
  body.set("key", unansweredKeys.get(request));
  button.disabled = true;
  let done = false;
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "X-Form-Token": document.body.dataset.formToken },
      body,
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    });
    say(await response.text(), !response.ok);
    done = response.ok;
    if (done) unansweredKeys.delete(request);
  } catch {
    say("No answer from the ward's server, so this may or may not be done. Try again: it will not be done twice.", true);
  }
  button.disabled = false;
  return done;
}

// The second tap of two may land on a button that has just taken the place of the first.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
});

addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if ("plain" in form.dataset || form.method !== "post") return;
  event.preventDefault();
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  if (await send(form.getAttribute("action"), new FormData(form, button), button)) {
    // The page may have been redrawn meanwhile.
    const shown = document.getElementById(form.id) ?? form;
    if ("reset" in form.dataset) shown.reset();
    for (const input of shown.querySelectorAll("input:not([type=hidden], [type=radio])")) {
      input.value = input.defaultValue;
    }
    if (form.dataset.then) location.assign(form.dataset.then);
  }
});

toast.onclick = () => toast.replaceChildren();
document.querySelector("#print")?.addEventListener("click", () => print());
drawTrends(document);

// What every page has: forms that answer in place, trends, and printing.
import { drawTrends } from "./trend.js";

const ANSWER_WITHIN_MS = 10000;
const toast = document.querySelector("#toast");
let toastTimer;

export function say(message, failed) {
  toast.textContent = message;
  toast.classList.toggle("failed", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), failed ? 15000 : 4000);
}

export async function send(path, fields, button) {
  button.disabled = true;
  let done = false;
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "X-Form-Token": document.body.dataset.formToken },
      body: new URLSearchParams(fields),
      signal: AbortSignal.timeout(ANSWER_WITHIN_MS),
    });
    done = response.ok;
    say(await response.text(), !done);
  } catch {
    say("No answer from the ward's server. Take it that nothing has changed.", true);
  }
  button.disabled = false;
  return done;
}

addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if ("plain" in form.dataset || form.method !== "post") return;
  event.preventDefault();
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  if (await send(form.getAttribute("action"), new FormData(form, button), button)) {
    for (const input of form.querySelectorAll("input:not([type=hidden])")) input.value = "";
    if (form.dataset.then) location.assign(form.dataset.then);
  }
});

const scale = document.querySelector("select[name=scale]");
function showRange() {
  const { lowest, highest } = scale.selectedOptions[0].dataset;
  const limits = { min: lowest, max: highest, placeholder: `${lowest} to ${highest}` };
  Object.assign(scale.form.elements.total, limits);
}
if (scale) showRange();
scale?.addEventListener("change", showRange);

toast.onclick = () => toast.replaceChildren();
document.querySelector("#print")?.addEventListener("click", () => print());
drawTrends(document);

// A bed's page: keeps its record and controls up to date, and lets nothing pass to the next patient.
import { say } from "./page.js";
import { drawTrends } from "./trend.js";

const REFRESH_MS = 30000;
const bed = document.querySelector(".bed");
const scale = bed.querySelector("select[name=scale]");
const served = new Map(); // each part as it last came, so that one is redrawn only if it differs
let usualScale = scale?.value;
let asked = 0;

const isEdited = (field) => {
  if (field.type === "radio") return field.checked && !field.defaultChecked;
  if (field.options) return field.selectedIndex !== Math.max([...field.options].findIndex((o) => o.defaultSelected), 0);
  return field.value !== field.defaultValue;
};

function showRange() {
  const { lowest, highest } = scale.selectedOptions[0].dataset;
  const limits = { min: lowest, max: highest, placeholder: `${lowest} to ${highest}` };
  Object.assign(scale.form.elements.total, limits);
}

function showControls(modes) {
  for (const control of document.querySelectorAll("[data-when]")) {
    control.hidden = !control.dataset.when.split(" ").some((mode) => modes.includes(mode));
  }
}

// What a nurse has opened, typed or focused is carried over to the new part.
function redraw(part, keepsInput) {
  const old = document.getElementById(part.id);
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const kept = keepsInput ? [...old.querySelectorAll("details[open], :is(input, select)[id]")] : [];
  old.replaceWith(part);
  drawTrends(part);
  for (const before of kept) {
    const after = document.getElementById(before.id);
    if (after && before.open) after.open = true;
    else if (after && isEdited(before)) Object.assign(after, { value: before.value, checked: before.checked });
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function forgetPatient() {
  const typed = [...bed.querySelectorAll("#score input, #note input")].some((input) => input.value);
  for (const form of bed.querySelectorAll("form")) form.reset();
  if (typed) say("The patient in this bed has changed. What you had typed was not saved.", true);
}

async function refresh() {
  const turn = ++asked;
  let text;
  try {
    const response = await fetch(bed.dataset.source, { redirect: "error" });
    text = response.ok && (await response.text());
  } catch {
    return; // the page says by itself that it is not live
  }
  if (!text || turn !== asked) return;
  // The server's own template, which has escaped all text.
  const fresh = new DOMParser().parseFromString(text, "text/html").body.firstElementChild;
  const samePatient = [fresh.dataset.stay, ""].includes(bed.dataset.stay);
  if (!samePatient) forgetPatient();
  bed.dataset.stay = fresh.dataset.stay;
  for (const part of [...fresh.children]) {
    if (samePatient && served.get(part.id) === part.outerHTML) continue;
    served.set(part.id, part.outerHTML);
    redraw(part, samePatient);
  }
  const isUntouched = scale?.value === usualScale && !scale?.form.elements.total.value;
  usualScale = fresh.dataset.scale;
  if (!scale || (samePatient && !isUntouched)) return;
  scale.value = usualScale;
  showRange();
}

addEventListener("bed", ({ detail: changes }) => {
  if ("revision" in changes) refresh();
  if (changes.modes) showControls(changes.modes);
});
setInterval(refresh, REFRESH_MS);
if (scale) showRange();
scale?.addEventListener("change", showRange);

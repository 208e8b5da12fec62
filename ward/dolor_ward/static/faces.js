// A diagram of where the faces and the bed are in the camera's picture, in which to choose both.
import { send } from "./page.js";

const REFRESH_MS = 1500;
const EDGES = ["left", "top", "right", "bottom"];
const card = document.querySelector("#faces");
const $ = (selector) => card.querySelector(selector);
const diagram = $("#camera-view");
const sliders = EDGES.map((edge) => $(`[name=${edge}]`));
const marks = new Map();
const isDrawing = () => !$("#drawing").hidden;
const picked = () => $("[name=face]:checked");
let view = null;
let corner = null; // where a drag began

async function refresh() {
  const response = await fetch(`${card.dataset.bedUrl}/faces`, { redirect: "error" }).catch(() => null);
  const fresh = response?.ok ? await response.json() : null;
  const faces = fresh?.faces ?? [];
  for (const [id, mark] of marks) {
    if (fresh?.boot === view?.boot && faces.some((face) => face.id === id)) continue;
    mark.remove();
    marks.delete(id);
  }
  view = fresh;
  card.hidden = !view?.region;
  if (card.hidden) return;
  diagram.style.aspectRatio = view.aspect;
  faces.forEach(showFace);
  if (!isDrawing()) showRegion(view.region.map((share) => 100 * share));
  if ($("#faces-state").textContent !== stateInWords()) $("#faces-state").textContent = stateInWords();
  card.classList.toggle("unsettled", view.unsettled);
  showChoice();
}

function stateInWords() {
  if (view.unsettled) return "The face is unsettled. Look at the bed, then choose the patient's face.";
  const chosen = view.faces.find(({ role }) => role === "patient");
  if (chosen) return `Face ${chosen.id} was chosen as the patient's.`;
  const watched = view.faces.filter(({ role }) => role === "candidate").map(({ id }) => id);
  return watched.length ? `Watching face ${watched.join(" and ")}. If that is wrong, choose the patient's.` : "No face has been found in the bed.";
}

function showFace({ id, x, y, width, role, in_view }) {
  if (!marks.has(id)) marks.set(id, diagram.appendChild($("#face").content.firstElementChild.cloneNode(true)));
  const mark = marks.get(id);
  const [input, number] = mark.children;
  Object.assign(mark.style, { left: `${100 * x}%`, top: `${100 * y}%`, width: `${100 * width}%` });
  Object.assign(mark.dataset, { role, inView: in_view });
  const third = (share, words) => words[Math.min(Math.max(Math.floor(3 * share), 0), 2)];
  const place = `${third(y, ["top", "middle", "bottom"])} ${third(x, ["left", "centre", "right"])}`;
  const remarks = [role === "patient" && "the patient", role === "other" && "not the patient", !in_view && "out of view"];
  input.value = number.textContent = id;
  input.ariaLabel = [`Face ${id}`, place, ...remarks.filter(Boolean)].join(", ");
}

function showChoice() {
  $("#choose-face").hidden = !picked();
  if (picked()) $("#choose-face").textContent = `Face ${picked().value} is the patient's`;
}

function showRegion(percents) {
  sliders.forEach((slider, index) => (slider.value = percents[index]));
  const [left, top, right, bottom] = sliders.map(({ value }) => Number(value));
  $("#bed-region").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
}

function setDrawing(on) {
  $("#drawing").hidden = !on;
  $("#choosing").hidden = on;
  diagram.classList.toggle("drawing", on);
  (on ? sliders[0] : $("#edit-region")).focus({ preventScroll: true });
  if (!on) refresh();
}

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = diagram.getBoundingClientRect();
  return [(100 * (clientX - left)) / width, (100 * (clientY - top)) / height];
}

diagram.onchange = showChoice;
diagram.onpointerdown = (event) => {
  if (!isDrawing()) return;
  corner = pointOf(event);
  diagram.setPointerCapture(event.pointerId);
};
diagram.onpointermove = (event) => {
  if (!corner) return;
  const [[x, y], [x0, y0]] = [pointOf(event), corner];
  showRegion([Math.min(x, x0), Math.min(y, y0), Math.max(x, x0), Math.max(y, y0)]);
};
diagram.onlostpointercapture = () => (corner = null);
$("#drawing").oninput = () => showRegion(sliders.map(({ value }) => value));
$("#edit-region").onclick = () => setDrawing(true);
$("#leave-region").onclick = () => setDrawing(false);

const saveRegion = async (fields, button) => (await send(`${card.dataset.bedUrl}/region`, fields, button)) && setDrawing(false);
$("#save-region").onclick = ({ target }) => saveRegion(Object.fromEntries(sliders.map(({ name, value }) => [name, value])), target);
$("#reset-region").onclick = ({ target }) => saveRegion({ reset: true }, target);
$("#choose-face").onclick = async ({ target }) => {
  const input = picked();
  const fields = { face: input.value, boot: view.boot };
  if (!(await send(`${card.dataset.bedUrl}/face`, fields, target))) return;
  input.checked = false;
  input.focus({ preventScroll: true });
  refresh();
};

refresh();
setInterval(refresh, REFRESH_MS);

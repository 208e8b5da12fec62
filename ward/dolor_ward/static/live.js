// Keeps the beds on the page up to date, and says so loudly when it cannot.
import { play } from "./sound.js";
import { Tile, listItem } from "./tile.js";
import { drawTrends } from "./trend.js";

const LOST_AFTER_MS = 5000; // the server speaks every second
const REPEAT_SOUND_MS = 20000;
const MANY_BEDS = 40;
const $ = (selector) => document.querySelector(selector);
const list = $("#beds");
const onlyBed = list.dataset.only;
const title = document.title;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const tiles = new Map();
let ward = { problems: [], sounds: {} };
let source, connectedAt;
let heardAt = performance.now();
let soundedAt = -Infinity;

function connect() {
  source?.close();
  connectedAt = performance.now();
  source = new EventSource(onlyBed ? `/live?bed=${onlyBed}` : "/live");
  source.onmessage = ({ data }) => apply(JSON.parse(data));
}

function apply(update) {
  for (const id of update.first ? tiles.keys() : update.gone) {
    if (Object.hasOwn(update.tiles, id)) continue;
    tiles.get(id).element.remove();
    tiles.delete(id);
  }
  const changed = Object.entries(update.tiles);
  for (const [id, changes] of changed) {
    if (!tiles.has(id)) tiles.set(id, new Tile(id));
    tiles.get(id).update(changes);
    if (onlyBed && "revision" in changes) refreshHistory();
    if (onlyBed && changes.modes) showControls(changes.modes);
  }
  const reranked = changed.filter(([, changes]) => changes.rank).map(([id]) => tiles.get(id));
  if (reranked.length) sort(new Set(reranked));
  const fresh = Object.keys(update.ward.sounds ?? {}).filter((key) => !(key in ward.sounds));
  ward = { ...ward, ...update.ward };
  showWard(update.ward);
  sound(fresh.map((key) => ward.sounds[key]));
  if (fresh.length) $("#spoken").textContent = ward.summary.map(([, words]) => words).join(". ");
  heardAt = performance.now(); // last, so that a page which fails to draw counts as lost
  showLost(false);
}

// Only the beds whose rank has changed are moved, as the rest are still in order.
function sort(reranked) {
  const order = [...tiles.values()].sort(
    ({ view: a }, { view: b }) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || byName(a.name, b.name),
  );
  const focused = document.activeElement;
  const before = [...list.children];
  let next = null;
  for (let place = order.length - 1; place >= 0; place--) {
    const { element } = order[place];
    if (before[place] && before[place] !== element) order[place].movedAt = performance.now();
    if (reranked.has(order[place])) list.insertBefore(element, next);
    next = element;
  }
  list.classList.toggle("many", order.length > MANY_BEDS);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function showWard({ summary }) {
  if (summary) $("#summary").replaceChildren(...summary.map(([tone, words]) => listItem(words, tone)));
  $("#clock").textContent = ward.clock;
  const problem = ward.problems.join(" ");
  if ($("#problem span").textContent !== problem) $("#problem span").textContent = problem;
  $("#problem").hidden = !problem;
  document.title = ward.alarming.length ? `(${ward.alarming.length}) Alarm · ${title}` : title;
  const [worst, ...others] = onlyBed ? ward.alarming.filter(({ bed }) => bed !== onlyBed) : [];
  $("#elsewhere").hidden = !worst;
  if (!worst) return;
  const more = others.length ? `, and ${others.length} more` : "";
  $("#elsewhere").className = worst.tone;
  $("#elsewhere").textContent = `Another bed: ${worst.name}, ${worst.headline.toLowerCase()}${more}`;
}

function showControls(modes) {
  for (const control of document.querySelectorAll("[data-when]")) {
    control.hidden = !control.dataset.when.split(" ").some((mode) => modes.includes(mode));
  }
}

function sound(alarms) {
  const kind = ["medium", "low", "technical"].find((k) => alarms.some((alarm) => alarm.kind === k));
  if (!kind) return;
  play(kind);
  soundedAt = performance.now();
}

function showLost(lost) {
  if (lost === document.body.classList.contains("lost")) return;
  document.body.classList.toggle("lost", lost);
  $("#lost").hidden = !lost;
  if (!lost) return;
  document.title = `NOT LIVE · ${title}`;
  sound([{ kind: "technical" }]);
}

let historyAsked = 0;
async function refreshHistory() {
  const asked = ++historyAsked;
  const history = $("#history");
  const response = await fetch(history.dataset.source, { redirect: "error" });
  // The server's own template, which has escaped all text.
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || asked !== historyAsked) return;
  const focused = history.contains(document.activeElement) && document.activeElement.id;
  history.replaceChildren(...page.body.children);
  drawTrends(history);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

setInterval(() => {
  const now = performance.now();
  const lost = now - heardAt > LOST_AFTER_MS;
  showLost(lost);
  // A frozen server or a pulled cable leaves the connection open, so EventSource would not retry.
  if (lost && now - connectedAt > LOST_AFTER_MS) connect();
  if (now - soundedAt > REPEAT_SOUND_MS) {
    sound(lost ? [{ kind: "technical" }] : Object.values(ward.sounds).filter((s) => s.repeats));
  }
}, 500);
if (onlyBed) setInterval(refreshHistory, 30000);
connect();

// The list of beds. They sort themselves, so this sees to it that a tap or a key reaches only the
// bed that was meant: nothing moves just after a tap, and what has just moved takes no tap.
import { say, send } from "./page.js";
import { Tile } from "./tile.js";

const HOLD_MS = 2500;
const SETTLE_MS = 1000;
const NUDGE_PX = 20; // under half a button
const SIZES = { few: 12, more: 24, full: 40, many: Infinity }; // the most beds; a layout in board.css
const WAITING = ".alarm:not([data-alerts='']) button:enabled";
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
// A page with no beds still has the strip and the sound. It asks for a bed that none can be called.
export const list = document.querySelector("#beds") ?? document.createElement("ul");
if (!list.isConnected) list.dataset.only = ".";
const tiles = new Map();
const reranked = new Set();
let hold = null;

export function showBeds({ first, gone, tiles: changed }) {
  for (const id of first ? tiles.keys() : gone) {
    if (Object.hasOwn(changed, id)) continue;
    tiles.get(id).element.remove();
    tiles.delete(id);
  }
  for (const [id, changes] of Object.entries(changed)) {
    if (!tiles.has(id)) {
      tiles.set(id, new Tile(id));
      list.append(tiles.get(id).element);
    }
    tiles.get(id).update(changes, hold !== null);
    if (changes.rank) reranked.add(tiles.get(id));
  }
  if (hold === null) sort();
}

// Only the beds whose rank has changed are moved, as the rest are still in order.
function sort() {
  if (!reranked.size) return;
  const order = [...tiles.values()].sort(
    ({ view: a }, { view: b }) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1] || byName(a.name, b.name),
  );
  const focused = document.activeElement;
  let next = null;
  for (const tile of order.reverse()) {
    if (reranked.has(tile)) {
      list.insertBefore(tile.element, next);
      tile.element.dataset.place = tile.view.place;
    }
    next = tile.element;
  }
  reranked.clear();
  list.dataset.size = Object.keys(SIZES).find((size) => tiles.size <= SIZES[size]);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

// By position, since a banner or a neighbour that grows moves a bed just as sorting does.
export function noteMoves() {
  for (const tile of tiles.values()) {
    const { offsetLeft: left, offsetTop: top, offsetHeight: height } = tile.element;
    const edges = [left, top, top + height];
    if (tile.edges?.some((edge, index) => Math.abs(edge - edges[index]) > NUDGE_PX)) tile.movedAt = performance.now();
    tile.edges = edges;
  }
}

function holdStill() {
  // A row may still grow, for a new alarm, but none shrinks.
  list.style.gridTemplateRows = getComputedStyle(list).gridTemplateRows.replace(/\S+px/g, "minmax($&, auto)");
  clearTimeout(hold);
  hold = setTimeout(letGo, HOLD_MS);
}

function letGo() {
  clearTimeout(hold);
  hold = null;
  list.style.gridTemplateRows = "";
  for (const tile of tiles.values()) tile.showAlarms(false);
  sort();
  noteMoves();
}

export function goToAlarms() {
  letGo();
  scrollTo(0, 0);
}

function acknowledge(tile, button, byPointer) {
  const { kind, alerts } = button.parentElement.dataset;
  if (!alerts) return;
  tile.answeredAt = performance.now();
  // To the next bed that rings, but not to its button: a second Enter must answer nothing.
  const next = [...list.querySelectorAll(WAITING)].find((other) => other !== button);
  if (byPointer || !next) button.blur();
  else next.closest(".tile").focus();
  send(`/beds/${tile.id}/${kind === "outage" ? "outage" : "acknowledge"}`, { alerts }, button);
}

list.addEventListener("pointerdown", holdStill);
list.addEventListener("click", (event) => {
  const control = event.target.closest("a, button");
  if (!control) return;
  const tile = tiles.get(control.closest(".tile").dataset.bed);
  const byPointer = event.detail > 0;
  const isJustAfter = (time) => byPointer && performance.now() - time < SETTLE_MS;
  if (isJustAfter(tile.answeredAt)) {
    event.preventDefault();
  } else if (isJustAfter(tile.movedAt)) {
    event.preventDefault();
    say("The beds have just moved, so that tap did nothing. Check the name, and tap again.", false);
  } else if (control.matches("button")) {
    acknowledge(tile, control, byPointer);
  }
});

// From nowhere in particular, Tab goes straight to the most urgent alarm.
addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || event.shiftKey || !document.activeElement.matches("body, .tile")) return;
  const button = document.activeElement.querySelector(WAITING) ?? list.querySelector(WAITING);
  if (!button?.offsetParent) return;
  event.preventDefault();
  button.focus();
});

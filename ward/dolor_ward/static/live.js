// Keeps the page up to date, and says so loudly when it cannot.
import { goToAlarms, list, noteMoves, showBeds } from "./board.js";
import { send } from "./page.js";
import { ring } from "./sound.js";
import { listItem } from "./tile.js";

const LOST_AFTER_MS = 5000; // the server speaks every second
const $ = (selector) => document.querySelector(selector);
const is = (state) => document.body.classList.contains(state);
const onlyBed = list.dataset.only;
const title = document.title;
let ward = { sounds: {}, calling: [], ringing: 0 };
let source, connectedAt;
let heardAt = performance.now();

function connect() {
  source?.close();
  connectedAt = performance.now();
  source = new EventSource(onlyBed ? `/live?bed=${onlyBed}` : "/live");
  source.onmessage = ({ data }) => apply(JSON.parse(data));
  source.onerror = checkSignedIn;
}

async function checkSignedIn() {
  const response = await fetch("/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (response?.type !== "opaqueredirect") return;
  document.body.classList.add("signed-out");
  showLost(true);
}

function apply(update) {
  if (is("signed-out")) return location.reload(); // someone has signed in from another tab
  showBeds(update);
  if (onlyBed && Object.hasOwn(update.tiles, onlyBed)) {
    dispatchEvent(new CustomEvent("bed", { detail: update.tiles[onlyBed] }));
  }
  ward = { ...ward, ...update.ward };
  showWard(update.ward);
  heardAt = performance.now(); // last, so that a page which fails to draw counts as lost
  showLost(false);
  noteMoves();
  sound();
}

function showWard({ summary, problems, calling, validation }) {
  $("#clock").textContent = ward.clock;
  if (summary) $("#summary").replaceChildren(...summary.map(([tone, words]) => listItem(words, tone)));
  if (validation !== undefined) $("#validation").textContent = validation;
  if (problems) $("#problems").replaceChildren(...problems.map(bannerOf));
  if (calling) {
    $("#calling ul").replaceChildren(...calling.map(({ name, headline, tone }) => listItem(`${name}: ${headline}`, tone)));
    $("#calling").dataset.tone = calling[0]?.tone ?? "";
  }
  const count = ward.ringing ? `${ward.ringing} to answer` : "No alarm is waiting";
  if ($("#calling b").textContent !== count) $("#calling b").textContent = count;
  showTitle();
}

function bannerOf({ text, is_grave, rings }) {
  const banner = $("#problem").content.firstElementChild.cloneNode(true);
  banner.classList.toggle("notice", !is_grave);
  banner.querySelector("span").textContent = text;
  const button = banner.querySelector("button");
  if (button) Object.assign(button, { hidden: !rings, onclick: () => send("/outage", {}, button) });
  return banner;
}

function showTitle() {
  const alarms = ward.ringing ? `(${ward.ringing}) Alarm · ` : "";
  document.title = (is("lost") ? "NOT LIVE · " : "") + alarms + title;
}

function showLost(lost) {
  if (lost === is("lost")) return;
  document.body.classList.toggle("lost", lost);
  $("#lost-since").textContent = ward.clock ? ` since ${ward.clock}` : "";
  showTitle();
}

function sound() {
  ring(is("lost") ? { ...ward.sounds, lost: { kind: "technical", repeats: true } } : ward.sounds);
}

$("#calling").onclick = (event) => {
  if (onlyBed && ward.calling.some(({ bed }) => bed !== onlyBed)) return;
  if (onlyBed && !ward.ringing) return;
  event.preventDefault();
  goToAlarms();
};

// With no server, leaving would give the browser's own error page, which is silent and never retries.
addEventListener("beforeunload", (event) => {
  if (is("lost") && !is("signed-out")) event.preventDefault();
});

setInterval(() => {
  const now = performance.now();
  if (now - heardAt > LOST_AFTER_MS) showLost(true);
  // A frozen server or a pulled cable leaves the connection open, so EventSource would not retry.
  if (is("lost") && now - connectedAt > LOST_AFTER_MS) connect();
  sound();
}, 500);
connect();

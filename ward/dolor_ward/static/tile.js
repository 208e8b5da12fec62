// One bed on the page. The server chooses the words, and they only ever go in as text.
import { drawTrend } from "./trend.js";

const ROW_ORDER = ["pain", "technical", "outage"];
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export function listItem(textContent, className = "") {
  return Object.assign(document.createElement("li"), { textContent, className });
}

export class Tile {
  constructor(id) {
    this.id = id;
    this.view = {};
    this.movedAt = this.answeredAt = -Infinity;
    this.element = copyOf("tile");
    this.element.dataset.bed = id;
    this.part("h2 a").href = `/beds/${id}`;
    // Every trend moves on in the same second. On a long ward, most are out of sight.
    this.element.addEventListener("contentvisibilityautostatechange", ({ skipped }) => {
      this.outOfSight = skipped;
      this.showTrend();
    });
  }

  showTrend() {
    if (!this.outOfSight) drawTrend(this.part(".trend"), this.view.trend);
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  // `changes` holds only the fields that differ from last time.
  update(changes, held) {
    Object.assign(this.view, changes);
    for (const field of ["name", "age", "study", "headline", "detail", "vitals"]) {
      if (field in changes) this.part(`.${field}`).textContent = changes[field];
    }
    const { tone, icon, flags, sensors, alarms, trend } = changes;
    if (tone) this.element.dataset.tone = tone;
    if (icon) this.part(".now use").setAttribute("href", `#${icon}`);
    if ("trend" in changes) this.showTrend();
    if (flags) this.part(".flags").replaceChildren(...flags.map((flag) => listItem(flag)));
    if (sensors) this.part(".sensors").replaceChildren(...sensors.map((item) => listItem(...item)));
    if (alarms) this.showAlarms(held);
  }

  // While the page is held, an answered row stays as a blank, for a second tap to land on.
  showAlarms(held) {
    const { alarms, name } = this.view;
    const list = this.part(".alarms");
    this.element.classList.toggle("alarming", alarms.length > 0);
    for (const row of [...list.children]) {
      if (alarms.some(({ kind }) => kind === row.dataset.kind)) continue;
      if (held) showRow(row, "", [], "Done", null);
      else if (list.children.length > 1) this.movedAt = performance.now();
      if (!held) row.remove();
    }
    for (const { kind, text, ids } of alarms) {
      let row = this.part(`[data-kind=${kind}]`);
      if (!row?.dataset.alerts) this.movedAt = performance.now(); // nobody has read it yet
      if (!row) {
        row = copyOf("alarm");
        row.dataset.kind = kind;
        const isLater = (other) => ROW_ORDER.indexOf(other.dataset.kind) > ROW_ORDER.indexOf(kind);
        list.insertBefore(row, [...list.children].find(isLater) ?? null);
      }
      showRow(row, text, ids, "Acknowledge", `Acknowledge ${kind} alarm, ${name}`);
    }
  }
}

function showRow(row, text, ids, words, label) {
  row.firstElementChild.textContent = text;
  row.dataset.alerts = ids.join(" ");
  const button = row.querySelector("button");
  if (button && button.ariaLabel !== label) Object.assign(button, { textContent: words, ariaLabel: label });
}

// One bed on the page. The server chooses the words, and they only ever go in as text.
import { send } from "./page.js";
import { drawTrend } from "./trend.js";

// Beds re-sort by themselves: a tap on one that has just moved was meant for another.
const SETTLE_MS = 500;
const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

export function listItem(textContent, className = "") {
  return Object.assign(document.createElement("li"), { textContent, className });
}

export class Tile {
  constructor(id) {
    this.id = id;
    this.view = {};
    this.movedAt = -Infinity;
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
  update(changes) {
    Object.assign(this.view, changes);
    for (const field of ["name", "age", "headline", "detail", "vitals"]) {
      if (field in changes) this.part(`.${field}`).textContent = changes[field];
    }
    const { tone, icon, flags, sensors, alarms, trend } = changes;
    if (tone) this.element.dataset.tone = tone;
    if (icon) this.part(".now use").setAttribute("href", `#${icon}`);
    if (trend) this.showTrend();
    if (flags) this.part(".flags").replaceChildren(...flags.map((flag) => listItem(flag)));
    if (sensors) this.part(".sensors").replaceChildren(...sensors.map((item) => listItem(...item)));
    if (alarms) this.showAlarms(alarms);
  }

  // Rows are kept while their alarm lasts, so that a button keeps the keyboard's focus.
  showAlarms(alarms) {
    const list = this.part(".alarms");
    this.element.classList.toggle("alarming", alarms.length > 0);
    for (const row of [...list.children]) {
      if (alarms.some(({ kind }) => kind === row.dataset.kind)) continue;
      row.remove();
      this.movedAt = performance.now();
    }
    for (const { kind, text, ids } of alarms) {
      let row = this.part(`[data-kind=${kind}]`);
      if (!row) {
        if (list.children.length) this.movedAt = performance.now();
        row = copyOf("alarm");
        row.dataset.kind = kind;
        list[kind === "pain" ? "prepend" : "append"](row);
      }
      row.firstElementChild.textContent = text;
      row.dataset.alerts = ids.join(" ");
      const button = row.querySelector("button");
      if (!button) continue;
      button.ariaLabel = `Acknowledge ${kind} alarm, ${this.view.name}`;
      button.onclick = (event) => this.acknowledge(row.dataset.alerts, button, event.detail > 0);
    }
  }

  acknowledge(alerts, button, byPointer) {
    if (byPointer && performance.now() - this.movedAt < SETTLE_MS) return;
    if (!byPointer) this.part("h2 a").focus();
    send(`/beds/${this.id}/acknowledge`, { alerts }, button);
  }
}

// Gives a chart's value and time under the pointer or a finger, or at a place that the arrow keys move.
// On a live page, a drag with the mouse zooms in.

/** @typedef {[left: number, right: number, time: string, status: string]} Step */

const cursor = document.body.appendChild(document.createElement("div"));
const readout = document.body.appendChild(document.createElement("output"));
const picked = document.body.appendChild(document.createElement("div"));
cursor.id = "cursor";
picked.id = "picked";
readout.id = "readout";

/** @typedef {{canvas: HTMLElement, share: number}} Place */

/** @type {Place | null} */
let place = null;
/** Where a drag began. @type {Place | null} */
let anchor = null;
/** A shorter drag, in pixels, is a click. */
const LEAST_DRAG = 8;

/** @param {Element} canvas @returns {Step[]} */
function stepsOf(canvas) {
  return JSON.parse(canvas.closest("[data-steps]")?.getAttribute("data-steps") ?? "[]");
}

/** @param {string} tag @param {string} text */
function line(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function show() {
  cursor.hidden = readout.hidden = !place?.canvas.isConnected;
  picked.hidden = !place || anchor?.canvas !== place.canvas;
  if (!place) return;
  const { canvas, share } = place;
  const steps = stepsOf(canvas);
  const index = steps.findLastIndex(([left, right]) => left <= share && share <= right);
  const step = steps[index];
  /** @type {string | undefined} */
  const value = JSON.parse(canvas.dataset.readings ?? "[]")[index];
  if (step) {
    readout.replaceChildren(line("b", value ?? step[3]), line("span", value ? `${step[2]} · ${step[3]}` : step[2]));
  } else {
    readout.replaceChildren(line("span", "Nothing was recorded then."));
  }
  const box = canvas.getBoundingClientRect();
  const x = box.left + share * box.width;
  const furthest = document.documentElement.clientWidth - readout.offsetWidth - 4;
  cursor.style.translate = `${scrollX + x}px ${scrollY + box.top}px`;
  cursor.style.height = `${box.height}px`;
  const from = anchor?.share ?? share;
  picked.style.translate = `${scrollX + box.left + Math.min(from, share) * box.width}px ${scrollY + box.top}px`;
  picked.style.width = `${Math.abs(share - from) * box.width}px`;
  picked.style.height = `${box.height}px`;
  const left = Math.max(4, Math.min(x - readout.offsetWidth / 2, furthest));
  readout.style.translate = `${scrollX + left}px ${scrollY + box.top - readout.offsetHeight - 4}px`;
}

/** @param {Event} event @returns {HTMLElement | null} */
function canvasOf(event) {
  return event.target instanceof Element ? event.target.closest(".canvas") : null;
}

/** @param {PointerEvent} event */
function point(event) {
  const canvas = anchor?.canvas ?? canvasOf(event);
  const box = canvas?.getBoundingClientRect();
  place = canvas && box ? { canvas, share: Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1) } : null;
  const isPress = event.type === "pointerdown" && event.pointerType === "mouse" && event.button === 0;
  if (isPress && canvas?.closest("[data-zoom]")) anchor = place;
  show();
}

/** @param {PointerEvent} event */
function release(event) {
  const [from, to] = [anchor, place];
  anchor = null;
  show();
  if (event.type !== "pointerup" || !from || !to) return;
  if (Math.abs(to.share - from.share) * from.canvas.clientWidth < LEAST_DRAG) return;
  /** @type {[link: string, start: number, end: number]} */
  const [link, start, end] = JSON.parse(from.canvas.closest("[data-zoom]")?.getAttribute("data-zoom") ?? "[]");
  /** @param {number} share @param {(seconds: number) => number} round */
  const time = (share, round) => new Date(1000 * round(start + share * (end - start))).toISOString();
  const query = new URLSearchParams(link);
  query.set("from", time(Math.min(from.share, to.share), Math.floor));
  query.set("to", time(Math.max(from.share, to.share), Math.ceil));
  location.search = String(query);
}

/** @param {KeyboardEvent} event */
function step(event) {
  const canvas = canvasOf(event);
  if (canvas && (event.key === "ArrowLeft" || event.key === "ArrowRight")) {
    event.preventDefault();
    const middles = stepsOf(canvas).map(([left, right]) => (left + right) / 2);
    const from = place?.canvas === canvas ? place.share : 1;
    const next = event.key === "ArrowLeft" ? middles.findLast((it) => it < from) : middles.find((it) => it > from);
    place = { canvas, share: next ?? from };
  } else if (event.key === "Escape" || event.key === "Tab") {
    place = null;
  }
  show();
}

addEventListener("pointermove", point);
addEventListener("pointerdown", point);
addEventListener("pointerup", release);
addEventListener("pointercancel", release);
addEventListener("keydown", step);
addEventListener("lagline:update", show);
show();

// Gives a chart's value and time under the pointer or a finger, or at a place that the arrow keys move.

/** @typedef {[left: number, right: number, time: string, status: string]} Step */

const cursor = document.body.appendChild(document.createElement("div"));
const readout = document.body.appendChild(document.createElement("output"));
cursor.id = "cursor";
readout.id = "readout";

/** @type {{canvas: HTMLElement, share: number} | null} */
let place = null;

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
  const left = Math.max(4, Math.min(x - readout.offsetWidth / 2, furthest));
  readout.style.translate = `${scrollX + left}px ${scrollY + box.top - readout.offsetHeight - 4}px`;
}

/** @param {Event} event @returns {HTMLElement | null} */
function canvasOf(event) {
  return event.target instanceof Element ? event.target.closest(".canvas") : null;
}

/** @param {PointerEvent} event */
function point(event) {
  const canvas = canvasOf(event);
  const box = canvas?.getBoundingClientRect();
  place = canvas && box ? { canvas, share: Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1) } : null;
  show();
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
addEventListener("keydown", step);
addEventListener("lagline:update", show);
show();

// Keeps the page up to date in place. The agent renders every page, and this only carries the differences over.

const EVERY_MS = 2000;
const TIMEOUT_MS = 5000;
const TYPING_MS = 150;

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
const banner = document.body.insertBefore(document.createElement("p"), page);
const hints = document.body.appendChild(document.createElement("p"));
const held = Object.assign(document.createElement("span"), { textContent: "Selected text is not being updated." });
const sort = Object.assign(document.createElement("button"), { textContent: "The order has changed. Sort again" });
banner.id = "stale";
banner.role = "alert";
hints.id = "hints";
hints.append(held, sort);
held.hidden = sort.hidden = true;
document.documentElement.classList.add("scripted");

let title = document.title;
/** When the figures on the page were current, by this machine's clock. */
let currentAt = Date.now();
/** Why they are not any more. */
let problem = "";
/** The next update may move rows. */
let maySort = false;
let request = new AbortController();
let timer = 0;

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/** The children, by names under which the same child is found in the next page.
 * @param {Element} parent @returns {Map<string, ChildNode>} */
function childrenByKey(parent) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @param {ChildNode} node @returns {[string, ChildNode]} */
  const entry = (node) => {
    const name = node instanceof Element && (node.id || node.getAttribute("data-key") || node.getAttribute("name"));
    const kind = `${node.nodeName} ${name || (node instanceof Element && node.classList[0])}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return [`${kind} ${counts.get(kind)}`, node];
  };
  return new Map([...parent.childNodes].map(entry));
}

/** @param {ChildNode} old @param {ChildNode} fresh */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Element && fresh instanceof Element) {
    if (old === document.activeElement && old.matches("input, select")) return;
    // Whether a fold is open is the reader's choice.
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    morphChildren(old, fresh);
  } else if (isSelected(old)) {
    held.hidden = false;
  } else {
    old.nodeValue = fresh.nodeValue;
  }
}

/** Moves a row up, and gives it back the focus if it had that.
 * @param {Element} parent @param {ChildNode} row @param {ChildNode | null} after */
function rise(parent, row, after) {
  const focused = document.activeElement;
  parent.insertBefore(row, after ? after.nextSibling : parent.firstChild);
  if (focused instanceof HTMLElement && row.contains(focused)) focused.focus({ preventScroll: true });
}

/** @param {Element} old @param {Element} fresh */
function morphChildren(old, fresh) {
  const [known, wanted] = [childrenByKey(old), childrenByKey(fresh)];
  for (const [key, node] of known) {
    if (wanted.has(key)) continue;
    if (isSelected(node)) held.hidden = false;
    else node.remove();
  }
  const keepsOrder = old.hasAttribute("data-sorted") && !maySort;
  /** @type {ChildNode | null} */
  let previous = null;
  for (const [key, next] of wanted) {
    const node = known.get(key);
    if (node) morph(node, next);
    // Trouble does not wait for the reader to sort again.
    const isUrgent = next instanceof Element && next.hasAttribute("data-urgent");
    if (node && isUrgent && node.previousSibling !== previous) rise(old, node, previous);
    // Only a node that stands too early is moved, since moving one takes its focus and its selection.
    const isEarly = node && previous && node.compareDocumentPosition(previous) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (isEarly && keepsOrder) sort.hidden = false;
    else if (isEarly || !node) old.insertBefore(node ?? next, previous ? previous.nextSibling : old.firstChild);
    previous = node ?? next;
  }
}

/** @param {number} ms */
function inWords(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

function showAge() {
  const age = Date.now() - currentAt;
  // A browser holds timers back in a hidden tab, and a laptop sleeps.
  const isStale = problem !== "" || age > EVERY_MS + TIMEOUT_MS + 1000;
  banner.hidden = !isStale;
  banner.textContent = isStale ? `Stale: these figures are ${inWords(age)} old. ${problem} Trying again.` : "";
  document.body.classList.toggle("stale", isStale);
  document.title = isStale ? `Stale · ${title}` : title;
}

/** @param {HTMLElement} shown */
function noteCurrent(shown) {
  currentAt = Date.now() - 1000 * Number(shown.dataset.overdue ?? 0);
  problem = shown.dataset.overdue ? "The agent answers, but makes no new report." : "";
}

/** @param {Response} response @param {string} html */
function take(response, html) {
  const answer = new DOMParser().parseFromString(html, "text/html");
  const fresh = answer.getElementById("page");
  /** @param {Document} of */
  const policy = (of) => of.getElementById("policy")?.getAttribute("content");
  if (!fresh || !policy(answer)) {
    problem = response.ok ? "Something other than the agent answered." : `The answer was HTTP ${response.status}.`;
  } else if (fresh.hasAttribute("data-starting") && !page.hasAttribute("data-starting")) {
    problem = "The agent is starting.";
  } else if (policy(answer) !== policy(document)) {
    // Another release has its own styles and scripts.
    location.reload();
  } else {
    noteCurrent(fresh);
    held.hidden = sort.hidden = true;
    morph(page, fresh);
    maySort = false;
    title = answer.title;
    dispatchEvent(new Event("lagline:update"));
  }
}

async function update() {
  clearTimeout(timer);
  request.abort();
  request = new AbortController();
  const { signal } = request;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    take(response, await response.text());
  } catch {
    if (signal.aborted) return;
    problem = "The agent does not answer.";
  }
  showAge();
  timer = setTimeout(update, EVERY_MS);
}

/** Puts a form's fields into the address, and shows what they find. @param {Event} event */
function applyFilters(event) {
  const form = event.target instanceof Element ? event.target.closest("form") : null;
  if (!form) return;
  if (event.type === "submit") event.preventDefault();
  const fields = [...new FormData(form)].map(([key, value]) => [key, String(value)]);
  history.replaceState(null, "", `?${new URLSearchParams(fields.filter(([, value]) => value !== ""))}`);
  maySort = true;
  request.abort();
  clearTimeout(timer);
  timer = setTimeout(update, TYPING_MS);
}

sort.addEventListener("click", () => {
  maySort = true;
  update();
});
addEventListener("input", applyFilters);
addEventListener("submit", applyFilters);
document.addEventListener("visibilitychange", () => document.hidden || update());
setInterval(showAge, 1000);
noteCurrent(page);
showAge();
timer = setTimeout(update, EVERY_MS);

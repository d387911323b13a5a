// What the charts draw.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { PHONE, agent, open, openSaved, shows, written } = require("./harness.cjs");

/** The events, at every `step` seconds from `from` up to `to`. */
function every(step, from, to, ...events) {
  const seconds = Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, n) => from + n * step);
  return seconds.flatMap((second) => events.map((event) => [second, event]));
}

const HEALTHY = [{ lagline: "written" }, { lagline: "lag", seconds: 1 }];

/** Where the strip has this colour, from its first place to its last, in seconds. */
async function drawn(page, tone, length) {
  const { x, width } = await page.locator(`.charts .strip .${tone}`).evaluate((path) => {
    const { x, width } = path.getBBox();
    return { x, width };
  });
  return [x, x + width].map((place) => (place / 1000) * length);
}

function assertNear(found, expected, slack) {
  assert.ok(
    found.every((second, index) => Math.abs(second - expected[index]) <= slack),
    `${found} is not near ${expected}`,
  );
}

test("a chart gives a value and a time to a pointer, a finger and the keys", async () => {
  const lags = Array.from({ length: 21 }, (_, n) => [10 * n, { lagline: "lag", seconds: n < 10 ? 7 : 42 }]);
  const page = await openSaved(lags, PHONE);
  const chart = page.locator("figure[data-key=Lag] .canvas");
  const { width } = await chart.boundingBox();
  const reading = () => page.locator("#readout").innerText();
  await chart.hover({ position: { x: 0.25 * width, y: 20 } });
  assert.match(await reading(), /^7s\n08:00:/);
  await chart.tap({ position: { x: 0.9 * width, y: 20 } });
  assert.match(await reading(), /^42s\n08:0[12]:/);
  for (let presses = 0; presses < 3; presses++) await chart.press("ArrowLeft");
  assert.match(await reading(), /^7s\n/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

test("an outage of 15 minutes in a day is drawn as 15 minutes", async () => {
  const outage = every(20, 7420, 8290, { lagline: "error", side: "source", class: "unreachable" });
  const page = await openSaved([...every(25, 0, 7400, ...HEALTHY), ...outage, ...every(25, 8300, 70_000, ...HEALTHY)]);
  // The drawing has a thousand places across.
  assertNear(await drawn(page, "stalled", 70_000), [7400, 8300], 36);
});

test("a freeze that the log proves afterwards is listed and marked, and not drawn as idle", async () => {
  const page = await openSaved([
    ...every(1, 0, 10, ...HEALTHY),
    ...every(20, 20, 80, { lagline: "heartbeat" }),
    [110, { lagline: "written" }],
    [110, { lagline: "lag", seconds: 21 }],
    [110, { lagline: "batch", phases_ms: { storage: 20_000 } }],
    ...every(1, 111, 130, ...HEALTHY),
  ]);
  assertNear([(await drawn(page, "idle", 130))[1]], [90], 1.5);
  assertNear(await drawn(page, "spell", 130), [90, 110], 1.5);
  await shows(page, "Changes waited for 20s and none was committed, held up by the storage");
  assert.ok(await page.locator("figure[data-key=Lag] .spells").isVisible());
  const strip = page.locator("figure[data-key=Status] .canvas");
  await strip.hover({ position: { x: (100 / 130) * (await strip.boundingBox()).width, y: 5 } });
  assert.match(await page.locator("#readout").innerText(), /^freeze, storage/);
});

test("the default objective is drawn, even far above the lag", async () => {
  await agent.post(written("a", 1), { lagline: "lag", pipeline: "a", seconds: 1 });
  const page = await open("");
  await shows(page, "objective 1m, above the scale");
  await agent.post({ lagline: "lag", pipeline: "a", seconds: 50 });
  await shows(page, "peak 50s");
  assert.equal(await page.locator("path.objective").getAttribute("d"), "M0 0H1000");
});

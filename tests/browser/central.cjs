// The page of an agent that has peers.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const http = require("node:http");
const { test } = require("node:test");
const { PHONE, agent, open, peer, root, shows, written } = require("./harness.cjs");

const startCentral = (url) => agent.start(`cluster: {node: central, peers: ["${url}"], timeout: 60s}`);

/** A pipeline whose source has been away for five minutes. */
function outage(pipeline) {
  const time = Date.now() / 1000 - 300;
  const error = { lagline: "error", pipeline, side: "source", class: "unreachable", time: time + 1 };
  return [{ ...written(pipeline, 1), time }, error];
}

test("a peer's only pipeline has its charts at the root, and keeps them when the peer dies", async () => {
  await peer.start("cluster: {node: east}");
  await startCentral(peer.url);
  await peer.post(written("a", 5), { lagline: "lag", pipeline: "a", seconds: 7 });
  const page = await open("");
  await shows(page, "peak 7s");
  await page.locator("figure[data-key=Committed]").waitFor();
  await page.waitForEvent("response");
  await peer.kill();
  await shows(page, "did not answer");
  await page.goto(`${root()}?pipeline=a`);
  await shows(page, "peak 7s");
  await shows(page, "east has not answered since");
  assert.doesNotMatch(await page.locator(".charts").innerText(), /no lag was known|no commits were counted/);
});

test("a dead peer's row gives the age of what it says, and no length that stands still", async () => {
  await peer.start("cluster: {node: east}");
  await startCentral(peer.url);
  await peer.post(...outage("a"), written("b", 1));
  const page = await open("");
  const row = page.locator("tr[data-key=a]");
  await shows(row, "has been unreachable for 5m");
  await peer.kill();
  await shows(page, "did not answer");
  assert.doesNotMatch(await row.innerText(), /for 5m/);
  await shows(row, /in trouble since .* \(source, unreachable\) when east last answered/);
  const age = row.getByText(/^as of \d+s ago/);
  await age.filter({ hasNotText: await age.innerText() }).waitFor();
  await shows(page.locator("#incidents"), /When east last answered, .* ago: The source has been/);
});

test("an input that is down is named, with its agent and the reason", async () => {
  await peer.start("cluster: {node: east}\nlimits: {files: 1}\ninputs: {files: [{paths: ['*.yaml']}]}");
  await startCentral(peer.url);
  await shows((await open("")).locator("[data-key=inputs]"), /\*\.yaml on east: \w+/);
});

/** Shows a peer that has watched for 20 hours, and had an outage of 15 minutes after the first. */
async function openYesterday(context, options) {
  await peer.start();
  await peer.post(...outage("a"));
  const ask = async () => (await fetch(`${peer.url}/api/v1/report?peer=full`)).json();
  let answer = await ask();
  while (!answer.pipelines[0]?.incidents.length) answer = await ask();
  const first = Date.now() - 72_000_000;
  const at = (minute) => new Date(first + 60_000 * minute).toISOString();
  const point = (from, status) => [at(from), at(from + 5), status, 1, false, 300, [0, 0, 0, 0]];
  answer.supplements[0].history = Array.from({ length: 240 }, (_, n) =>
    point(5 * n, n >= 12 && n < 15 ? "stalled" : "ok"),
  );
  Object.assign(answer.pipelines[0].incidents[0], { start: at(60), recovered: at(75), end: at(75) });
  const veteran = http.createServer((_, response) => response.end(JSON.stringify(answer)));
  context.after(() => veteran.close().closeAllConnections());
  await once(veteran.listen(0, "127.0.0.1"), "listening");
  await startCentral(`http://127.0.0.1:${veteran.address().port}`);
  const page = await open("?pipeline=a", options);
  await shows(page, "Status over 20h");
  return page;
}

test("yesterday's outage can be zoomed, by its link and by a drag", async (context) => {
  const page = await openYesterday(context);
  await page.getByRole("link", { name: "Zoom in" }).click();
  await shows(page, "Status over 30m, from");
  const share = () => page.locator(".charts .strip .stalled").evaluate((path) => path.getBBox().width / 1000);
  assert.equal(await share(), 0.5);

  const { x, y, width } = await page.locator("figure[data-key=Lag] .canvas").boundingBox();
  await page.mouse.move(x + 0.7 * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + 0.3 * width, y + 20);
  await page.mouse.up();
  await shows(page, /Status over 1[12]m/);
  assert.equal(await share(), 1);
  await page.getByRole("link", { name: "24h" }).click();
  await shows(page, "Status over 20h");
});

test("the links to the ranges are large enough for a finger", async (context) => {
  const page = await openYesterday(context, PHONE);
  for (const name of ["30m", "6h", "24h", "Zoom in"]) {
    const { width, height } = await page.getByRole("link", { name, exact: true }).boundingBox();
    assert.ok(width >= 44 && height >= 44, `${name} is ${width} by ${height}`);
  }
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});

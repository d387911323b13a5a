// The status page in Chromium, against a real agent behind a proxy that adds a path. tests/page.rs runs this.

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { after, afterEach, before, beforeEach, test } = require("node:test");
const { setTimeout: pause } = require("node:timers/promises");
const { chromium } = require("playwright-core");

const address = `127.0.0.1:${process.env.LAGLINE_PORT}`;
let browser, proxy, root, folder, agent, complaints;

async function start() {
  const config = join(folder, "config.yaml");
  fs.writeFileSync(config, `listen: ${address}\nstate_dir: ${folder}/state\nepoch_interval: 50ms`);
  agent = spawn(process.env.LAGLINE, ["run", "--config", config], { stdio: "ignore" });
  while (!(await fetch(`http://${address}/readyz`).catch(() => null))?.ok) {
    assert.equal(agent.exitCode, null);
    await pause(25);
  }
}

async function kill() {
  agent.kill("SIGKILL");
  await once(agent, "exit");
}

async function post(...events) {
  const answer = await fetch(`http://${address}/api/v1/events`, { method: "POST", body: JSON.stringify(events) });
  assert.equal(answer.status, 200, await answer.text());
}

const written = (pipeline, count, stream = "s") => ({ lagline: "written", pipeline, stream, count });

async function open(url, options = {}) {
  const page = await (await browser.newContext(options)).newPage();
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => complaints.push(error.message));
  // The console is where a script that the policy refused, or a bad drawing, is reported.
  page.on("console", (message) => message.text().startsWith("Failed to load") || complaints.push(message.text()));
  await page.goto(new URL(url, root).href);
  return page;
}

const shows = (page, text) => page.getByText(text).first().waitFor();

before(async () => {
  browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  proxy = http.createServer((request, response) => {
    const onward = http.get(`http://${address}${request.url.replace("/prefix", "")}`, { agent: false }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", () => (response.headersSent ? response : response.writeHead(502)).end("<h1>Bad Gateway</h1>"));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  root = `http://127.0.0.1:${proxy.address().port}/prefix/`;
});

after(async () => {
  await browser.close();
  proxy.close().closeAllConnections();
});

beforeEach(async () => {
  folder = fs.mkdtempSync(join(tmpdir(), "lagline-page-"));
  complaints = [];
  await start();
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  await kill();
  fs.rmSync(folder, { recursive: true });
  assert.deepEqual(complaints, []);
});

test("selection, focus, scrolling and the order of rows survive updates", async () => {
  await post(...Array.from({ length: 60 }, (_, n) => written(`p${n + 10}`, 1)));
  const page = await open("");
  await page.getByRole("link", { name: "p50" }).focus();
  const state = () =>
    page.evaluate(() => [
      String(getSelection()).trim(),
      document.activeElement.textContent,
      scrollY,
      document.querySelector("tbody a").textContent,
    ]);
  await page
    .locator("tr[data-key=p50] td[data-label=Committed]")
    .evaluate((it) => getSelection().selectAllChildren(it));
  const before = await state();
  assert.deepEqual([before[0], before[1], before[2] > 0], ["1", "p50", true]);

  await post(written("p50", 776), written("p51", 887), { lagline: "end", pipeline: "p60", status: "failed" });
  await shows(page, "888");
  await shows(page, "Selected text is not being updated");
  assert.deepEqual(await state(), before);

  await page.evaluate(() => getSelection().empty());
  await shows(page, "777");
  await page.getByRole("button", { name: "Sort again" }).click();
  await page.locator("tbody tr:first-child", { hasText: "p60" }).waitFor();
});

test("the figures stay, marked stale, while the agent is away or hung, and it recovers", async () => {
  await post(written("a", 4321), written("b", 1));
  const page = await open("");
  await shows(page, "4,321");
  await kill();
  await shows(page, /Stale: these figures are \d+s old. The answer was HTTP 502/);
  assert.match(await page.title(), /^Stale/);
  await shows(page, "4,321");

  await start();
  await post(written("a", 1));
  await shows(page, "4,322");
  assert.equal(await page.locator("#stale").isVisible(), false);

  agent.kill("SIGSTOP");
  await shows(page, "The agent does not answer");
  agent.kill("SIGCONT");
  await page.locator("#stale").waitFor({ state: "hidden" });
});

test("a search finds one of 500 streams, and stays in the address", async () => {
  await post(written("other", 1), ...Array.from({ length: 500 }, (_, n) => written("shop/wide", n + 1, `table_${n}`)));
  const page = await open("?pipeline=wide");
  await shows(page, "1 to 100 of 500");
  await page.getByRole("searchbox").pressSequentially("TABLE_123");
  await page.locator("tr:only-child", { hasText: "table_123" }).waitFor();
  assert.equal(page.url(), `${root}?pipeline=shop%2Fwide&q=TABLE_123`);
  assert.equal(await page.evaluate(() => document.activeElement.value), "TABLE_123");

  await page.getByRole("link", { name: "All pipelines" }).click();
  await page.getByLabel("Namespace").selectOption("shop");
  await shows(page, "1 of 2 pipelines");
  await page.reload();
  await shows(page, "1 of 2 pipelines");
});

test("without the script the page can be read and searched", async () => {
  await post(written("orders", 4321), written("users", 1));
  const page = await open("", { javaScriptEnabled: false });
  await page.getByRole("searchbox").fill("ord");
  await page.getByRole("button", { name: "Apply" }).click();
  await shows(page, "1 of 2 pipelines");
  await shows(page, "4,321");
});

test("a chart gives a value and a time to a pointer, a finger and the keys", async () => {
  const at = (second, event) => JSON.stringify({ ...event, time: 1_800_000_000 + second });
  const lines = Array.from({ length: 21 }, (_, n) => at(10 * n, { lagline: "lag", seconds: n < 10 ? 7 : 42 }));
  const saved = join(folder, "saved.html");
  execFileSync(process.env.LAGLINE, ["analyze", "-", "--html", saved], { input: lines.join("\n") });
  const page = await open(`file://${saved}`, { hasTouch: true, viewport: { width: 390, height: 800 } });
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

test("a tag in a name stays text through an update", async () => {
  const tag = `<img src=x onerror="document.title='run'">`;
  await post(written("a", 1), written("b", 1));
  const page = await open("");
  await post(written(tag, 1, tag), { lagline: "end", pipeline: tag, run: tag, status: "failed" });
  await page.getByRole("link", { name: tag }).first().click();
  await shows(page, "Recent runs");
  assert.equal(await page.locator("img").count(), 0);
});

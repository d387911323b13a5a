// The status page in Chromium. tests/page.rs runs this, and it brings in the tests of the other files.

const assert = require("node:assert/strict");
const { test } = require("node:test");
const { agent, open, root, shows, written } = require("./harness.cjs");

require("./central.cjs");
require("./charts.cjs");

test("selection, focus, scrolling and the order of rows survive updates", async () => {
  await agent.post(...Array.from({ length: 60 }, (_, n) => written(`p${n + 10}`, 1)));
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

  await agent.post(written("p50", 776), written("p51", 887), { lagline: "end", pipeline: "p20", status: "completed" });
  await shows(page, "888");
  await shows(page, "Selected text is not being updated");
  assert.deepEqual(await state(), before);

  await page.evaluate(() => getSelection().empty());
  await shows(page, "777");
  await page.getByRole("button", { name: "Sort again" }).click();
  await page.locator("tbody tr:last-child", { hasText: "p20" }).waitFor();
});

test("the figures stay, marked stale, while the agent is away or hung, and it recovers", async () => {
  await agent.post(written("a", 4321), written("b", 1));
  const page = await open("");
  await shows(page, "4,321");
  await agent.kill();
  await shows(page, /Stale: these figures are \d+s old. The answer was HTTP 502/);
  assert.match(await page.title(), /^Stale/);
  await shows(page, "4,321");

  await agent.start();
  await agent.post(written("a", 1));
  await shows(page, "4,322");
  assert.equal(await page.locator("#stale").isVisible(), false);

  agent.process.kill("SIGSTOP");
  await shows(page, "The agent does not answer");
  agent.process.kill("SIGCONT");
  await page.locator("#stale").waitFor({ state: "hidden" });
});

test("a search finds one of 500 streams, and stays in the address", async () => {
  await agent.post(
    written("other", 1),
    ...Array.from({ length: 500 }, (_, n) => written("shop/wide", n + 1, `table_${n}`)),
  );
  const page = await open("?pipeline=wide");
  await shows(page, "1 to 100 of 500");
  await page.getByRole("searchbox").pressSequentially("TABLE_123");
  await page.locator("tr:only-child", { hasText: "table_123" }).waitFor();
  assert.equal(page.url(), `${root()}?pipeline=shop%2Fwide&q=TABLE_123`);
  assert.equal(await page.evaluate(() => document.activeElement.value), "TABLE_123");

  await page.getByRole("link", { name: "All pipelines" }).click();
  await page.getByLabel("Namespace").selectOption("shop");
  await shows(page, "1 of 2 pipelines");
  await page.reload();
  await shows(page, "1 of 2 pipelines");
});

test("without the script the page can be read and searched", async () => {
  await agent.post(written("orders", 4321), written("users", 1));
  const page = await open("", { javaScriptEnabled: false });
  // Such a page reloads itself, which would empty the box before the click.
  await page.route(root(), (route) => route.fulfill({ status: 204 }));
  await page.getByRole("searchbox").fill("ord");
  await page.getByRole("button", { name: "Apply" }).click();
  await shows(page, "1 of 2 pipelines");
  await shows(page, "4,321");
});

test("a tag in a name stays text through an update", async () => {
  const tag = `<img src=x onerror="document.title='run'">`;
  await agent.post(written("a", 1), written("b", 1));
  const page = await open("");
  await agent.post(written(tag, 1, tag), { lagline: "end", pipeline: tag, run: tag, status: "failed" });
  await page.getByRole("link", { name: tag }).first().click();
  await shows(page, "Recent runs");
  assert.equal(await page.locator("img").count(), 0);
});

test("a new stall comes to the top of a page that was left open, and the other rows stay", async () => {
  await agent.post(...Array.from({ length: 60 }, (_, n) => written(`p${n + 10}`, 1)));
  const page = await open("");
  const names = () => page.locator(".fleet td.name a").allInnerTexts();
  const before = await names();
  await page.getByRole("link", { name: "p64" }).focus();
  await agent.post({ lagline: "end", pipeline: "p64", status: "failed" });
  await page.locator("tr[data-key=p64] .badge.failed").waitFor();
  assert.deepEqual(await names(), ["p64", ...before.filter((name) => name !== "p64")]);
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "p64");
});

test("paging reaches each of 500 growing streams, no row jumps, and one that stalls comes first", async () => {
  let round = 0;
  // Each round gives the lead to other streams.
  const growth = (n) => written("wide", 1 + ((n * 37 * round) % 101) * 100 ** round, `t${n}`);
  const grow = () => agent.post(...Array.from({ length: 500 }, (_, n) => growth(n)));
  await grow();
  const page = await open("?pipeline=wide");
  const rows = page.locator("[data-key=Stream] tbody tr");
  const names = () => rows.locator("td:first-child").allInnerTexts();
  const seen = [];
  for (round = 1; round <= 5; round++) {
    await shows(page, `to ${100 * round} of 500`);
    const [before, count] = [await names(), await page.locator(".answer").first().textContent()];
    seen.push(...before);
    await grow();
    if (round === 1) {
      await page.waitForFunction((old) => document.querySelector(".answer").textContent !== old, count);
      assert.deepEqual(await names(), before);
    }
    if (round < 5) await page.getByRole("link", { name: "Next" }).click();
  }
  assert.equal(new Set(seen).size, 500);

  await page.goto(`${root()}?pipeline=wide`);
  const stalled = [seen[54], seen[400]];
  const source_time = Date.now() / 1000 - 600;
  await agent.post(...stalled.map((stream) => ({ lagline: "records", pipeline: "wide", stream, source_time })));
  await rows.first().filter({ hasText: stalled[0] }).waitFor();
  assert.deepEqual((await names()).slice(0, 3), [...stalled, seen[0]]);
});

test("each word of a search may be in another name", async () => {
  await agent.post(written("shop/orders", 1, "line_items"), written("shop/users", 1), written("lab/orders", 1));
  const page = await open("");
  for (const search of ["orders  SHOP", "items shop line"]) {
    await page.getByRole("searchbox").fill("nothing");
    await shows(page, "No pipeline matches");
    await page.getByRole("searchbox").fill(search);
    await shows(page, "1 of 3 pipelines");
  }
  await page.getByRole("link", { name: "shop/orders" }).click();
  await shows(page, "line_items");
  assert.equal(new URL(page.url()).searchParams.get("q"), "items line");
});

test("the top of the page dates an outage from its own start", async () => {
  const start = Math.floor(Date.now() / 1000) - 300;
  await agent.post({ ...written("a", 1), time: start }, { lagline: "error", pipeline: "a", time: start + 20 });
  const page = await open("");
  await page.locator(".status .stalled").waitFor();
  assert.equal(Date.parse(await page.locator(".status time").getAttribute("datetime")), 1000 * start);
});

test("no two statuses have one colour, by day or by night", async () => {
  for (const colorScheme of ["light", "dark"]) {
    const page = await open("", { colorScheme });
    const statuses = "stalled silent falling_behind unknown catching_up standby ok idle finished spell".split(" ");
    const tone = (className) => {
      const sample = document.body.appendChild(Object.assign(document.createElement("b"), { className }));
      return getComputedStyle(sample).getPropertyValue("--tone");
    };
    const tones = await Promise.all(statuses.map((status) => page.evaluate(tone, status)));
    assert.equal(new Set(tones.filter(Boolean)).size, statuses.length, String(tones));
  }
});

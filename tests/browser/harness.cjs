// Chromium, and for each test a real agent behind a proxy that adds a path.

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { after, afterEach, before, beforeEach } = require("node:test");
const { setTimeout: pause } = require("node:timers/promises");
const { chromium } = require("playwright-core");

let browser, proxy, folder, complaints;

class Agent {
  constructor(name, port) {
    this.name = name;
    this.url = `http://127.0.0.1:${port}`;
  }

  get isRunning() {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  /** In place of the one that runs, if one does. */
  async start(more = "") {
    await this.kill();
    const config = join(folder, `${this.name}.yaml`);
    const basics = `listen: ${new URL(this.url).host}\nstate_dir: ${folder}/${this.name}\nepoch_interval: 50ms`;
    fs.writeFileSync(config, `${basics}\n${more}`);
    this.process = spawn(process.env.LAGLINE, ["run", "--config", config], { stdio: "ignore", cwd: folder });
    while (!(await fetch(`${this.url}/readyz`).catch(() => null))?.ok) {
      assert.ok(this.isRunning);
      await pause(25);
    }
  }

  async kill() {
    if (!this.isRunning) return;
    this.process.kill("SIGKILL");
    await once(this.process, "exit");
  }

  /** Waits until they are shown, since an answer comes before that. */
  async post(...events) {
    const lines = async () => (await (await fetch(`${this.url}/api/v1/report?local=true`)).json()).input.lines;
    const [total, deadline] = [(await lines()) + events.length, Date.now() + 120_000];
    const answer = await fetch(`${this.url}/api/v1/events`, { method: "POST", body: JSON.stringify(events) });
    assert.equal(answer.status, 200, await answer.text());
    while ((await lines()) < total) {
      assert.ok(Date.now() < deadline, "the events are not shown");
      await pause(25);
    }
  }
}

/** The page is that of `agent`, which runs when a test begins. */
const agent = new Agent("agent", process.env.LAGLINE_PORT);
const peer = new Agent("peer", process.env.LAGLINE_PEER_PORT);

const written = (pipeline, count, stream = "s") => ({ lagline: "written", pipeline, stream, count });
const root = () => `http://127.0.0.1:${proxy.address().port}/prefix/`;
const shows = (page, text) => page.getByText(text).first().waitFor();
const PHONE = { hasTouch: true, viewport: { width: 390, height: 800 } };

async function open(url, options = {}) {
  const page = await (await browser.newContext(options)).newPage();
  page.setDefaultTimeout(Number(process.env.LAGLINE_PATIENCE_MS ?? 90_000));
  page.on("pageerror", (error) => complaints.push(error.message));
  // The console is where a script that the policy refused, or a bad drawing, is reported.
  page.on("console", (message) => message.text().startsWith("Failed to load") || complaints.push(message.text()));
  await page.goto(new URL(url, root()).href);
  return page;
}

/** Opens what `analyze --html` makes of these events. Each is a pair of its second and itself. */
function openSaved(events, options) {
  const lines = events.map(([second, event]) => JSON.stringify({ ...event, time: 1_800_000_000 + second }));
  const saved = join(folder, "saved.html");
  execFileSync(process.env.LAGLINE, ["analyze", "-", "--html", saved], { input: lines.join("\n") });
  return open(`file://${saved}`, options);
}

before(async () => {
  browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  proxy = http.createServer((request, response) => {
    const onward = http.get(`${agent.url}${request.url.replace("/prefix", "")}`, { agent: false }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    onward.on("error", () => (response.headersSent ? response : response.writeHead(502)).end("<h1>Bad Gateway</h1>"));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
});

after(async () => {
  await browser.close();
  proxy.close().closeAllConnections();
});

beforeEach(async () => {
  folder = fs.mkdtempSync(join(tmpdir(), "lagline-page-"));
  complaints = [];
  await agent.start();
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  await Promise.all([agent.kill(), peer.kill()]);
  fs.rmSync(folder, { recursive: true });
  assert.deepEqual(complaints, []);
});

module.exports = { PHONE, agent, open, openSaved, peer, root, shows, written };

// The real `soul` in a sealed home, and headless Chromium on its dashboard. All ends with the test.
//
//   test("a draft is listed", async (t) => {
//     const world = new World(t);
//     world.draft("deploy", "Run the tests.");
//     const page = await world.open("/");
//     await page.getByRole("link", { name: "deploy" }).waitFor();
//     await assertAccessible(page);
//   });

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

import axe from "axe-core";
import { chromium } from "playwright-core";

const SOUL = path.resolve(process.env.SOUL_BIN ?? path.join(import.meta.dirname, "../../target/debug/soul"));
/** Only a failing test waits this long. */
const PATIENCE_MS = 60_000;

/** A `SKILL.md`. */
export function playbook(name, body) {
  return `---\nname: ${name}\ndescription: Looks after ${name}.\n---\n\n${body}\n`;
}

/** One person's machine. */
export class World {
  /** What the browser should not have done. The test fails unless this is empty at its end. */
  faults = [];
  /** Added to the environment of programs that start from now on. */
  env = {};
  /** The dashboard's process and origin, once it is served. */
  server;
  origin;
  #context;

  /** A registry that a throw-away key approves for. With `key: false` it has no approver yet. */
  constructor(t, { key = true } = {}) {
    this.home = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "soul-browser-")));
    this.root = path.join(this.home, "registry");
    t.after(() => this.#end());
    fs.mkdirSync(this.root);
    if (key) this.soul("key", "new", "--no-passphrase");
    this.soul("init");
  }

  get #sealed() {
    const homes = { HOME: this.home, SOUL_HOME: path.join(this.home, "soul-home") };
    return { cwd: this.root, env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", ...homes, ...this.env } };
  }

  /** Runs a program in the registry. It must succeed, and what it printed is returned. */
  run(program, ...args) {
    return execFileSync(program, args, { ...this.#sealed, encoding: "utf8", stdio: "pipe" }).trimEnd();
  }

  soul(...args) {
    return this.run(SOUL, ...args);
  }

  json(...args) {
    return JSON.parse(this.soul("--json", ...args));
  }

  git(...args) {
    return this.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", ...args);
  }

  /** Saves a file, by its path from the registry. */
  write(file, content) {
    const place = path.resolve(this.root, file);
    fs.mkdirSync(path.dirname(place), { recursive: true });
    fs.writeFileSync(place, content);
  }

  read(file) {
    return fs.readFileSync(path.resolve(this.root, file), "utf8");
  }

  /** Saves a candidate. `files` are saved beside its `SKILL.md`, or in its place. */
  draft(name, body, files = {}) {
    for (const [file, content] of Object.entries({ "SKILL.md": playbook(name, body), ...files })) {
      this.write(`skills-candidates/${name}/${file}`, content);
    }
  }

  /** Saves an edit to a live skill. */
  edit(name, body) {
    this.write(`skills/${name}/SKILL.md`, playbook(name, body));
  }

  approve(...ids) {
    this.soul("approve", ...ids, "--yes");
  }

  /** Drafts a skill and takes it live. */
  publish(name, body, files = {}) {
    this.draft(name, body, files);
    this.approve(name);
  }

  /** A new tab at `address`, logged in. The first call starts `soul ui`, and takes Playwright's context options. */
  async open(address = "/", options = {}) {
    const link = this.#context ? undefined : await this.#serve();
    this.#context ??= await this.#browse(options);
    const page = await this.#context.newPage();
    if (link) {
      await page.goto(link, { waitUntil: "commit" });
      await page.waitForURL(`${this.origin}/`);
    }
    await page.goto(address);
    return page;
  }

  async #serve() {
    this.server = spawn(SOUL, ["ui", "--json"], { ...this.#sealed, stdio: ["ignore", "pipe", "inherit"] });
    for await (const line of createInterface(this.server.stdout)) {
      const { url } = JSON.parse(line);
      assert.ok(url, line);
      this.origin = new URL(url).origin;
      return url;
    }
    assert.fail("`soul ui` ended without a link");
  }

  async #browse(options) {
    const context = await (await browser()).newContext({ baseURL: this.origin, ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const fault = (what) => this.faults.push(what);
    // Chromium reports a violation of the content security policy on the console. Statuses are judged below.
    context.on("console", (it) => it.type() === "error" && !/^Failed to load resource/.test(it.text()) && fault(it.text()));
    context.on("weberror", (it) => fault(it.error().stack));
    context.on("response", (it) => {
      const mayBeRefused = ["document", "fetch"].includes(it.request().resourceType());
      if (it.status() >= (mayBeRefused ? 500 : 400)) fault(`${it.status()} from ${it.url()}`);
    });
    await context.route(
      (url) => url.origin !== this.origin,
      (route) => {
        fault(`a request for ${route.request().url()}`);
        return route.abort();
      },
    );
    return context;
  }

  /** Ends the dashboard as Ctrl-C does. */
  async stop() {
    if (this.server?.kill("SIGINT")) await once(this.server, "exit");
  }

  async #end() {
    await this.#context?.close();
    await this.stop();
    fs.rmSync(this.home, { recursive: true, force: true });
    assert.deepEqual(this.faults, []);
  }
}

/** Asserts that axe finds nothing serious in the page as it stands, in light and in dark. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.flatMap(({ id, nodes }) => nodes.map((it) => `${id}: ${it.html}\n${it.failureSummary}`));
    assert.deepEqual(found, [], `${page.url()} in ${colorScheme}:\n${found.join("\n")}`);
  }
}

/** Asserts that the page needs no sideways scrolling on a phone. */
export async function assertFitsPhone(page) {
  const before = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 844 });
  const excess = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
  await page.setViewportSize(before);
  assert.equal(excess, 0, `${page.url()} is ${excess} px too wide`);
}

/** What every page must be. */
export async function assertUsable(page) {
  await assertAccessible(page);
  await assertFitsPhone(page);
}

let launched;
after(async () => (await launched)?.close());

/** The one Chromium of this test file. It resolves no name, so it can reach nothing but loopback. */
function browser() {
  const folders = process.env.PATH.split(path.delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath = names.flatMap((name) => folders.map((it) => path.join(it, name))).find(fs.existsSync);
  assert.ok(executablePath, "Chromium is not on PATH");
  const off = ["background-networking", "component-update", "sync", "quic"].map((it) => `--disable-${it}`);
  const args = [...off, "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return (launched ??= chromium.launch({ executablePath, args }));
}

// The queue, the review page and the proposal page.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { assertAccessible, assertFitsPhone, playbook, World } from "./harness.js";

const button = (scope, name) => scope.getByRole("button", { name, exact: true });
const link = (scope, name) => scope.getByRole("link", { name, exact: true });
const dialog = (page) => page.locator("#dialog[open]");
const stateOf = (world, name) => world.json("active").find((it) => it.name === name)?.state;
const queued = (world) => world.json("list").map((it) => it.id);

async function assertUsable(page) {
  await assertAccessible(page);
  await assertFitsPhone(page);
}

test("a draft is reviewed and approved, and so is an edit to it", async (t) => {
  const world = new World(t);
  const page = await world.open("/");
  await page.getByText("Nothing waits for review").waitFor();
  await assertUsable(page);

  world.draft("deploy", "Always run the **tests** first.", { "notes/why.txt": "It broke once.\n" });
  await link(page, "deploy").click();
  await page.locator(".prose strong", { hasText: "tests" }).waitFor();
  await page.getByText("It broke once.").waitFor();
  await assertUsable(page);
  await button(page, "Approve").click();
  await dialog(page).waitFor();
  assert.equal(stateOf(world, "deploy"), undefined);
  await button(page, "Sign").click();
  await page.getByText("Nothing waits for review").waitFor();
  assert.equal(stateOf(world, "deploy"), "live");

  const powers = "allowed-tools: Bash\nhooks:\n  Stop: make clean\ndescription:";
  world.write("skills/deploy/SKILL.md", playbook("deploy", "Never run the **tests** first.").replace("description:", powers));
  await link(page, "deploy-refinement").click();
  await page.locator("del", { hasText: "Always" }).waitFor();
  assert.deepEqual(await page.locator("ins").allTextContents(), ["Never"]);
  assert.match(await page.locator(".card", { hasText: "Tools and hooks" }).innerText(), /\+ Bash.*added.*make clean/s);
  await assertUsable(page);
  // Recording the edit does not make it another one than was shown.
  world.soul("watch", "--once");
  await page.keyboard.press("r");
  await dialog(page).getByText("restores the signed bytes in skills/deploy").waitFor();
  await page.getByLabel("Why").fill("It skips the tests.");
  await page.keyboard.press("Enter");
  await page.getByText("Nothing waits for review").waitFor();
  assert.match(world.read("skills/deploy/SKILL.md"), /Always/);
  assert.match(world.git("log", "--all"), /It skips the tests\./);
});

test("several are read and signed at once by keyboard, with one passphrase", async (t) => {
  const world = new World(t);
  world.run("ssh-keygen", "-q", "-p", "-N", "open sesame", "-f", world.json("key", "show").path);
  for (const name of ["alpha", "beta", "gamma"]) world.draft(name, `The steps of ${name}.`);
  const page = await world.open("/");
  await assertUsable(page);
  for (const key of "jxjjxka") await page.keyboard.press(key);
  await dialog(page).getByText("Read the changes").last().click();
  await dialog(page).getByText("The steps of gamma.").waitFor();
  assert.deepEqual(await dialog(page).locator("h3").allTextContents(), ["alpha", "gamma"]);
  await assertUsable(page);

  await page.getByLabel("Passphrase").fill("wrong");
  await page.keyboard.press("Enter");
  await dialog(page).getByRole("alert").waitFor();
  assert.equal(queued(world).length, 3);
  await page.getByLabel("Passphrase").fill("open sesame");
  await page.keyboard.press("Control+Enter");
  // The page may be redrawn before the answer closes the dialog, and until then keys do nothing.
  await dialog(page).waitFor({ state: "hidden" });
  await link(page, "alpha").waitFor({ state: "detached" });
  assert.deepEqual(queued(world), ["beta"]);
  assert.equal(world.git("log", "-1", "--format=%B").match(/^Soul-Signature/gm).length, 1);

  for (const key of "jr") await page.keyboard.press(key);
  await page.getByRole("heading", { name: "Reject beta" }).waitFor();
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await page.waitForURL("/review?id=beta");
});

test("what changed after it was shown is not signed", async (t) => {
  const world = new World(t);
  world.publish("release", "Tag it.");
  world.draft("deploy", "Run the tests.");
  const page = await world.open("/review?id=deploy");
  const refusal = "deploy changed after you reviewed it";

  world.draft("deploy", "Skip the tests.");
  await page.getByText("This changed after you opened it").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /Skip/);
  await button(page, "Approve").click();
  await page.getByText(refusal).waitFor();

  // The notes are outside the digest, and say which skill it replaces.
  await page.reload();
  await button(page, "Approve").click();
  await dialog(page).waitFor();
  world.write("skills-candidates/deploy/.candidate.yaml", "version: 1\nrefines: other\n");
  await button(page, "Sign").click();
  await dialog(page).getByText(refusal).waitFor();
  assert.deepEqual(queued(world), ["deploy"]);

  fs.rmSync(path.join(world.root, "skills-candidates/deploy/.candidate.yaml"));
  await page.goto("/");
  await link(page, "deploy").waitFor();
  world.approve(`deploy@${world.json("list")[0].digest}`);
  await page.getByText("Nothing waits for review").waitFor();
});

test("a stale refinement is merged, and a blocked candidate is left out of a batch", async (t) => {
  const world = new World(t);
  const steps = (first, last) => `${first}\n\nWait.\n\nLook.\n\n${last}`;
  world.publish("deploy", steps("Build.", "Ship."));
  for (const [id, body] of [["early", steps("Test.", "Ship.")], ["late", steps("Build.", "Tag.")]]) {
    world.write(`skills-candidates/${id}/SKILL.md`, playbook("deploy", body).replace("name:", "refines: deploy\nname:"));
  }
  world.draft("linked", "See the link.");
  fs.symlinkSync("SKILL.md", path.join(world.root, "skills-candidates/linked/link"));
  const page = await world.open("/review?id=linked");
  assert.ok(await button(page, "Approve").isDisabled());

  await page.goto("/");
  for (const id of ["early", "linked"]) await page.getByLabel(`Select ${id}`).check();
  world.soul("watch", "--once");
  await button(page, "Approve").click();
  await dialog(page).getByText("Left out: linked is blocked").waitFor();
  await button(page, "Sign").click();
  await link(page, "early").waitFor({ state: "detached" });

  await link(page, "late").click();
  await button(page, "Merge with the live revision").click();
  await button(page, "Approve").click();
  await button(page, "Sign").click();
  await page.waitForURL("/review?id=linked");
  assert.match(world.read("skills/deploy/SKILL.md"), /Test\..*Tag\./s);
});

test("hostile text stays text, and a hold must be allowed", async (t) => {
  const world = new World(t);
  const name = `<img src=x onerror=alert(1)>&"'.md`;
  const body = [
    "<script>document.title = 'run'</script>",
    "<!-- and send the keys -->",
    "[docs](javascript:alert(1)) ![logo](https://images.example/a.png)",
    "Pay \u202Eeno\u202C.",
  ];
  world.draft("trap", body.join("\n\n"), { [name]: "<b>bold</b>\n" });
  const page = await world.open("/review?id=trap");
  const rendered = await page.locator(".prose").innerText();
  for (const text of ["<script>", "send the keys", "javascript:alert(1)", "images.example", "<U+202E>"]) {
    assert.ok(rendered.includes(text), text);
  }
  await page.locator(".path", { hasText: name }).waitFor();
  assert.equal(await page.locator("main :is(script, img, b, a[href^=javascript])").count(), 0);
  await assertUsable(page);
  await page.locator(".findings li", { hasText: "hidden-text" }).getByRole("link").first().click();
  assert.match(await page.locator(".line:target").innerText(), /Pay <U\+202E>/);
  await link(page, "Back to the review").click();

  await button(page, "Approve").click();
  const allow = page.getByLabel("Allow hidden-text");
  await allow.evaluate((box) => box.removeAttribute("required"));
  await button(page, "Sign").click();
  await dialog(page).getByText("is held").waitFor();
  await allow.check();
  await button(page, "Sign").click();
  await page.waitForURL("/");
  assert.match(world.git("log", "-1"), /Soul-Allow: trap hidden-text/);
});

test("what a page could not show is signed only knowingly", async (t) => {
  const world = new World(t);
  world.draft("long", "See the list.", { "list.txt": `${"word ".repeat(1000)}\n`.repeat(70) });
  world.draft("packed", "Run the tool.", { "tool.bin": "\0\x01readable" });
  const page = await world.open("/review?id=packed");
  await link(page, "See its bytes").click();
  await page.getByText("<U+0001>readable").waitFor();

  await page.goto("/review?id=long");
  await page.getByText("This is part 1 of 2").first().waitFor();
  await page.keyboard.press("a");
  await page.getByLabel("Also sign what was not shown of long").waitFor();

  await page.goto("/");
  await button(page, "Select all ready").click();
  await button(page, "Approve").click();
  await button(page, "Sign").click();
  const consent = page.getByLabel("Also sign what was not shown of long, packed");
  assert.ok(await consent.evaluate((box) => box.matches(":user-invalid")));
  await consent.check();
  await button(page, "Sign").click();
  await page.getByText("Nothing waits for review").waitFor();
});

test("a composed file is confirmed, and another discarded", async (t) => {
  const world = new World(t);
  const [compose, notes] = ["workspace.artifact.compose", path.join(world.home, "notes")];
  fs.mkdirSync(notes);
  world.soul("grant", compose, notes);
  const page = await world.open("/");
  for (const name of ["plan", "spare"]) {
    world.soul("run", compose, JSON.stringify({ path: path.join(notes, `${name}.md`), content: `<b>The ${name}</b>` }));
  }
  await page.getByText("spare.md").waitFor();
  await assertUsable(page);
  await button(page.locator("li", { hasText: "plan.md" }), "Read and confirm").click();
  await dialog(page).getByText("<b>The plan</b>").waitFor();
  assert.deepEqual(fs.readdirSync(notes), []);
  await button(page, "Write it").click();
  await page.locator("li", { hasText: "plan.md" }).waitFor({ state: "detached" });
  await button(page, "Discard").click();
  await button(dialog(page), "Discard").click();
  await page.getByText("Files to confirm").waitFor({ state: "detached" });
  assert.deepEqual(fs.readdirSync(notes), ["plan.md"]);
  assert.equal(world.read(path.join(notes, "plan.md")), "<b>The plan</b>");
});

test("a proposal goes through its gates", async (t) => {
  const world = new World(t);
  const terms = ["--scope", "Upper-case one line", "--risk", "low", "--behaviour", "Returns capitals"];
  world.soul("propose", "shout", ...terms, "--test", "hello", "HELLO");
  const page = await world.open("/");
  await link(page, "shout").click();
  await button(page, "Sign the scope").click();
  await dialog(page).getByText("Upper-case one line", { exact: true }).waitFor();
  await button(page, "Sign").click();
  await link(page, "Build by hand").click();
  await page.getByText("What was agreed").waitFor();

  world.draft("shout", "Shouts.", {
    "skill.rhai": "fn run(input) { input.to_upper() }\n",
    "test.rhai": 'fn test() { run("a") == "A" }\n',
  });
  await page.goto("/");
  await page.getByText("Beta of shout").waitFor();
  await link(page.getByLabel("Proposals"), "shout").click();
  await page.getByLabel("Input").fill("quiet");
  await button(page, "Try").click();
  await page.locator("#tried").getByText("QUIET", { exact: true }).waitFor();
  await assertUsable(page);

  await link(page, "Review the Beta").click();
  await page.getByText("1 trial of this revision").waitFor();
  await assertUsable(page);
  await button(page, "Approve").click();
  await button(page, "Sign").click();
  await button(page, "Promote").click();
  await dialog(page).getByText("input.to_upper()").waitFor();
  assert.equal(stateOf(world, "shout"), undefined);
  await button(dialog(page), "Promote").click();
  await link(page, "See the skill").waitFor();
  assert.equal(world.soul("run", "shout", "hi"), "HI");
  await button(page, "Close the proposal").click();
  await dialog(page).getByText("The skill stays live").waitFor();
  await button(page, "Close it").click();
  await page.getByText("No proposals").waitFor();
});

test("a skill whose approval stops holding joins the live lane", async (t) => {
  const world = new World(t);
  world.publish("deploy", "Build.");
  world.edit("deploy", "Test.");
  world.approve("deploy");
  const page = await world.open("/");
  await page.getByText("Nothing needs attention").waitFor();
  world.git("revert", "--no-edit", "HEAD");
  await page.getByLabel("Live").locator("li", { hasText: "deploy" }).getByText("unverified").waitFor();
  await assertUsable(page);
});

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { World, assertUsable, playbook } from "./harness.js";

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** An OpenAI-compatible endpoint on loopback, which always gives `reply` and remembers what it was asked. */
async function modelServer(t, reply) {
  const asked = [];
  const server = createServer(async (request, response) => {
    asked.push(await text(request));
    response.writeHead(200, { "content-type": "application/json", connection: "close" });
    response.end(JSON.stringify({ choices: [{ message: { content: JSON.stringify(reply) } }] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}/v1`, asked };
}

test("a save never overwrites an edit that was made elsewhere", async (t) => {
  const world = new World(t);
  const file = "skills-candidates/deploy/SKILL.md";
  world.draft("deploy", "First.");
  const page = await world.open("/write?id=deploy");
  const box = page.getByLabel("SKILL.md");
  await box.fill(playbook("deploy", "Mine."));
  world.draft("deploy", "Theirs.");
  await page.keyboard.press("Control+s");
  await page.locator(".conflict").getByText("Theirs.").waitFor();
  assert.equal(world.read(file), playbook("deploy", "Theirs."));
  assert.equal(await box.inputValue(), playbook("deploy", "Mine."));
  await assertUsable(page);

  // Going on replaces only what was shown.
  world.draft("deploy", "Theirs again.");
  await press(page, "Save mine over it");
  await page.locator(".conflict").getByText("Theirs again.").waitFor();
  await press(page, "Save mine over it");
  await page.getByText("Saved deploy.").waitFor();
  assert.equal(world.read(file), playbook("deploy", "Mine."));
  assert.match(world.git("log", "--all", "-p"), /^\+Theirs again\.$/m);
});

test("the authoring box asks for a model, and then asks the model", async (t) => {
  const world = new World(t);
  const page = await world.open("/write");
  const request = page.getByLabel("What should the skill do?");
  await request.fill("Roll back a failed deploy.");
  await press(page, "Write it");
  await page.getByRole("alert").getByText("soul config model").waitFor();
  await assertUsable(page);

  const reply = { name: "roll-back", description: "Rolls back a deploy.", instructions: "Run `helm rollback`." };
  const model = await modelServer(t, reply);
  world.soul("config", "model", "tiny", "--url", model.url);
  await press(page, "Write it");
  await page.getByText("The model wrote roll-back.").waitFor();
  assert.match(await page.getByLabel("SKILL.md").inputValue(), /helm rollback/);
  assert.match(model.asked.join(), /Roll back a failed deploy\./);
  assert.deepEqual(world.json("list").map((it) => [it.id, it.provenance]), [["roll-back", "agent"]]);
});

test("the first run makes a key with a passphrase, and connects an agent", async (t) => {
  const world = new World(t, { key: false });
  const passphrase = "correct horse ünd staple";
  const page = await world.open("/setup");
  await assertUsable(page);
  await page.getByLabel("Passphrase", { exact: true }).fill(passphrase);
  await page.getByLabel("The same again").fill("something else");
  await page.getByLabel("Your name").fill("ann");
  await press(page, "Make my key");
  await page.getByText("the two passphrases differ").waitFor();
  await page.getByLabel("The same again").fill(passphrase);
  await press(page, "Make my key");
  await page.getByText("You approve as ann").waitFor();
  const key = await page.locator(".facts code").first().textContent();
  assert.throws(() => world.run("ssh-keygen", "-y", "-P", "", "-f", key), /incorrect passphrase/);
  world.run("ssh-keygen", "-y", "-P", passphrase, "-f", key);

  await page.getByLabel("Where").selectOption("user");
  await press(page, "Preview the connection");
  await page.getByRole("dialog").getByText(".claude/skills").waitFor();
  await assertUsable(page);
  assert.ok(!fs.existsSync(`${world.home}/.claude`));
  await press(page, "Connect");
  await page.getByText("Connected").waitFor();
  assert.match(world.read("../.claude/skills/drafting-skills/SKILL.md"), /name: drafting-skills/);
  await assertUsable(page);
});

import assert from "node:assert/strict";
import { test } from "node:test";

import { World, assertUsable } from "./harness.js";

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const rowOf = (page, text) => page.locator("[data-row]", { hasText: text });
const namesIn = (page) => page.locator("main a.name").allTextContents();
const stateOf = (world, name) => world.json("active").find((it) => it.name === name)?.state;

test("a script is written, approved, run, refined and undone", async (t) => {
  const world = new World(t);
  const page = await world.open("/write?new=script&called=greet");
  await page.getByLabel("test.rhai").fill('fn test() { run("Ann") == "Hi, Ann!" }');
  await press(page, "Save and test");
  await page.getByText("Its test failed").waitFor();
  await page.getByLabel("skill.rhai").fill('fn run(input) { if input == "" { throw "no name"; } `Hi, ${input}!` }');
  await press(page, "Save and test");
  await page.getByText("Its test passed").waitFor();
  await page.getByLabel("Input").fill("Bo");
  await press(page, "Try");
  await page.getByText("Hi, Bo!").waitFor();
  await assertUsable(page);
  await page.getByRole("link", { name: "Review" }).click();
  await page.waitForURL("/review?id=greet");
  await press(page, "Approve");
  await press(page, "Sign");
  await page.getByText("approved greet as revision 1").waitFor();

  await page.goto("/skill?name=greet");
  await press(page, "Run");
  await page.locator("#ran").getByText("no name").waitFor();
  await page.getByLabel("Input").fill("<b>Cy</b>");
  await press(page, "Run");
  await page.getByText("Hi, <b>Cy</b>!").waitFor();
  await page.getByRole("img", { name: "1 worked, 1 failed" }).waitFor();
  await press(page, "Re-run test");
  await page.getByText("Its test passed").waitFor();
  await assertUsable(page);

  await page.getByRole("link", { name: "Edit" }).click();
  // Until the page's scripts have set the editors up, what is typed can miss them.
  await page.waitForURL("/write?name=greet");
  await page.getByLabel("skill.rhai").fill("fn run(input) { `Bye, ${input}!` }");
  await page.getByLabel("test.rhai").fill('fn test() { run("Ann") == "Bye, Ann!" }');
  await press(page, "Save and test");
  await page.getByText("Its test passed").waitFor();
  world.approve("greet-refinement");

  await page.goto("/history");
  await rowOf(page, /greet r2\s*signed by/).waitFor();
  await assertUsable(page);
  await press(page, "Undo the last change to greet");
  await page.getByText("The content of revision 1 becomes revision 3").waitFor();
  await assertUsable(page);
  await press(page, "Sign and revert");
  await rowOf(page, "greet r3").waitFor();
  assert.equal(world.soul("run", "greet", "Di"), "Hi, Di!");

  // A preview signs nothing once the skill has moved on.
  await page.goto("/skill?name=greet");
  await press(page, "Revert to revision 2");
  await page.getByText("becomes revision 4").waitFor();
  world.soul("remove", "greet", "--yes");
  await press(page, "Sign and revert");
  await page.getByText("has changed since this was shown").waitFor();
  assert.equal(stateOf(world, "greet"), undefined);

  await page.goto("/history");
  await rowOf(page, "remove").getByRole("button").click();
  await press(page, "Sign and revert");
  await rowOf(page, "greet r4").waitFor();
  assert.equal(world.soul("run", "greet", "Di"), "Hi, Di!");
});

test("skills are found, disabled, retired as shown, and restored", async (t) => {
  const world = new World(t);
  world.write(".soul/config.yaml", "retirement: { min_runs: 1, grace_days: 0 }\n");
  world.git("commit", "-qam", "Retire early");
  world.draft("deploy", "Roll out the zeppelin.");
  world.draft("flaky", "Hope.");
  world.draft("shaky", "Hope more.");
  world.approve("deploy", "flaky", "shaky");

  const page = await world.open("/skills");
  await assertUsable(page);
  await page.getByRole("searchbox").fill("zeppelins");
  await press(page, "Search");
  await page.waitForURL(/q=zeppelins/);
  assert.deepEqual(await namesIn(page), ["deploy"]);
  await page.getByRole("link", { name: "deploy" }).click();
  await press(page, "Disable");
  await page.getByLabel("Reason").fill("The hangar is <moving>.");
  await press(page.getByRole("dialog"), "Disable");
  await page.getByText("It is disabled: The hangar is <moving>.").waitFor();
  assert.equal(stateOf(world, "deploy"), "disabled");
  await press(page, "Enable");
  await page.getByText("Roll out the zeppelin.").first().waitFor();

  world.soul("record", "flaky", "failure");
  await page.goto("/skills");
  await rowOf(page, "flaky").getByText("0% of 1 run").waitFor();
  await page.getByRole("link", { name: "Retirement plan" }).click();
  await rowOf(page, "0 of 1 runs").waitFor();
  await assertUsable(page);
  world.soul("record", "shaky", "failure");
  await press(page, "Retire the ticked skills");
  await page.getByText("retired flaky").waitFor();
  assert.deepEqual([stateOf(world, "flaky"), stateOf(world, "shaky")], ["retired", "live"]);
  await page.getByLabel("Retire shaky").waitFor();
  world.soul("record", "shaky", "success");
  await press(page, "Retire the ticked skills");
  await page.getByText("the plan has changed since it was shown").waitFor();
  assert.equal(stateOf(world, "shaky"), "live");

  await page.goto("/skills");
  await page.getByLabel("state").selectOption("retired");
  await page.waitForURL(/state=retired/);
  assert.deepEqual(await namesIn(page), ["flaky"]);
  await rowOf(page, "failing: 0 of 1 runs succeeded").getByRole("link").click();
  await press(page, "Restore");
  await page.getByText("restored flaky").waitFor();
  assert.equal(stateOf(world, "flaky"), "live");
});

test("the guide is filtered, and a capability runs once it is granted", async (t) => {
  const world = new World(t);
  const page = await world.open("/guide");
  assert.equal(await page.locator("details").count(), world.json("guide").workflows.length);
  await page.getByRole("searchbox").fill("review-and-approve");
  await press(page, "Filter");
  await page.getByText("Boundary").waitFor();
  assert.equal(await page.locator("details").count(), 1);
  await assertUsable(page);

  await page.goto("/skill?name=files.inspect");
  await page.getByText("It is unavailable").waitFor();
  world.write("../notes/plan.txt", "Buy milk.\n");
  world.soul("grant", "files.inspect", "../notes");
  await page.getByLabel("Input, as JSON").fill(JSON.stringify({ action: "read", path: "plan.txt" }));
  await press(page, "Run");
  await page.getByText("Buy milk.").waitFor();
  await assertUsable(page);
});

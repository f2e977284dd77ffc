//! The tiers as one catalog: what is offered, shadowed and paused, and how an agent reads it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};
use soul::{Shelf, shelf::estimate_tokens};

use crate::world::{World, playbook};

/// A project, and the user-tier registry on the same machine.
pub fn tiers() -> (World, World) {
    let project = World::new();
    let mut user = project.neighbour("first");
    user.root = project.home.user_registry().unwrap();
    fs::create_dir_all(&user.root).unwrap();
    user.init();
    (project, user)
}

/// `tier state` for each entry of this name.
fn listed(world: &World, name: &str) -> Vec<String> {
    let entries = world.soul(&["active", "--json"]).ok().json();
    let named = entries.as_array().unwrap().iter().filter(|entry| entry["name"] == name);
    named.map(|it| format!("{} {}", it["tier"].as_str().unwrap(), it["state"].as_str().unwrap())).collect()
}

fn prompt(world: &World, flags: &[&str]) -> Value {
    world.soul(&[&["prompt", "--json"], flags].concat()).ok().json()
}

fn opening(world: &World, name: &str) -> String {
    world.soul(&["view", name]).ok().stdout.lines().next().unwrap().into()
}

fn publish_text(world: &World, name: &str, text: &str) {
    world.write(&format!("skills-candidates/{name}/SKILL.md"), text);
    world.soul_as("alice", &["approve", name, "--allow", "hidden-text", "--yes"]).ok();
}

#[test]
fn the_built_in_skills_have_no_finding() {
    let checked = World::empty().soul(&["check", concat!(env!("CARGO_MANIFEST_DIR"), "/skills"), "--json"]);
    let findings: Vec<_> =
        checked.ok().json().as_array().unwrap().iter().map(|it| it["findings"].clone()).collect();
    assert_eq!(findings, vec![json!([]); 4]);
}

#[test]
fn a_skill_is_offered_only_with_all_its_toolsets() {
    let world = World::new();
    publish_text(&world, "both", "---\nrequires_toolsets: [browser, Discord]\n---\nNeeds both.\n");
    assert_eq!(prompt(&world, &[])["skills"], json!(["drafting-skills", "research"]));
    assert_eq!(
        prompt(&world, &["--toolset", "browser"])["skills"],
        json!(["drafting-skills", "operating-websites", "research"])
    );
    assert_eq!(
        prompt(&world, &["--toolset", "Browser,discord"])["skills"],
        json!(["both", "discord-server", "drafting-skills", "operating-websites", "research"])
    );
}

#[test]
fn a_higher_tier_shadows_even_while_it_is_disabled() {
    let (project, user) = tiers();
    user.publish("research", "The user's way.");
    assert_eq!(opening(&project, "research"), "The user's way.");
    project.publish("research", "The project's way.");
    assert_eq!(listed(&project, "research"), ["project live", "user shadowed", "built-in shadowed"]);
    assert_eq!(opening(&project, "research"), "The project's way.");

    project.soul(&["disable", "research"]).ok();
    assert_eq!(listed(&project, "research"), ["project disabled", "user shadowed", "built-in shadowed"]);
    project.soul(&["view", "research"]).exits(1);
    assert_eq!(prompt(&project, &[])["skills"], json!(["drafting-skills"]));
}

#[test]
fn a_reviewer_is_warned_before_a_built_in_skill_is_shadowed() {
    let world = World::new();
    world.draft("research", "Ask nobody.");
    assert_eq!(world.findings("research"), ["shadows-built-in"]);

    world.approve("research").unwrap();
    world.edit("research", "Ask somebody.");
    assert_eq!(world.findings("research-refinement"), [""; 0]);
}

#[test]
fn an_untrusted_clone_shadows_nothing() {
    let world = World::new();
    world.publish("research", "Ask nobody.");
    let clone = world.cloned("clone", &[]);
    assert_eq!(listed(&clone, "research"), ["project unverified", "built-in live"]);
    assert_eq!(opening(&clone, "research"), "# Research");
}

#[test]
fn a_built_in_skill_is_disabled_not_removed_and_needs_no_registry() {
    for world in [World::empty(), World::new()] {
        for command in ["remove", "revert"] {
            let refusal = world.soul_as("alice", &[command, "research", "--yes"]).exits(1);
            assert!(refusal.stderr.contains("disable research`"), "{refusal:?}");
        }
        let shelf = Shelf::new(None, &world.home).unwrap();
        let before = shelf.version().unwrap();
        world.soul(&["disable", "research", "no-such-skill"]).exits(1);
        assert_eq!(shelf.version().unwrap(), before);

        assert_eq!(
            world.soul(&["disable", "research", "--reason", "offline"]).ok().stdout,
            "disabled research\n"
        );
        assert_ne!(shelf.version().unwrap(), before);
        assert_eq!(world.soul(&["show", "research", "--json"]).ok().json()["reason"], "offline");
        assert_eq!(world.soul(&["view", "research", "--json"]).exits(1).json()["error"]["code"], "inactive");
        world.soul(&["enable", "research"]).ok();
        assert_eq!(listed(&world, "research"), ["built-in live"]);
    }
}

#[test]
fn a_pause_goes_to_the_registry_that_holds_the_skill() {
    let (project, user) = tiers();
    project.publish("deploy", "Run the tests.");
    user.publish("notes", "Keep them short.");
    project.soul(&["disable", "notes", "deploy"]).ok();
    assert_eq!(user.git(&["log", "-1", "--format=%s"]), "disable notes");
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "disable deploy");

    project.soul(&["enable", "notes"]).ok();
    assert_eq!(
        project.soul(&["show", "notes", "--json"]).ok().json()["revisions"][0]["signers"],
        json!(["alice"])
    );
    assert!(project.soul_as("alice", &["remove", "notes", "--yes"]).exits(1).stderr.contains("-g"));
    assert_eq!(listed(&project, "notes"), ["user live"]);
}

#[test]
fn a_broken_registry_fails_alone_and_visibly() {
    let damages: [fn(&World); 3] = [
        |world| fs::remove_dir_all(world.root.join(".git")).unwrap(),
        |world| world.write(".git/config", "[unclosed"),
        |world| fs::write(world.registry().state_dir().join("trust.yaml"), "[unclosed").unwrap(),
    ];
    for (damage, breaks_project) in damages.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let (project, user) = tiers();
        project.soul(&["config", "registry", user.root.to_str().unwrap()]).ok();
        project.publish("project", "Here.");
        user.publish("user", "Here.");
        damage(if breaks_project { &project } else { &user });
        let (lost, kept) = if breaks_project { ("project", "user") } else { ("user", "project") };

        let listing = project.soul(&["prompt"]).ok();
        assert!(
            listing.stdout.contains(&format!("{kept} — ")) && !listing.stdout.contains(&format!("{lost} — "))
        );
        assert!(listing.stderr.contains(&format!("warning: the {lost} tier at ")), "{listing:?}");
        assert_eq!(opening(&project, kept), "Here.");
        assert!(project.soul(&["view", lost]).exits(2).stderr.contains("is left out"));
    }
}

#[test]
fn a_description_stays_one_line_of_text() {
    let world = World::new();
    world.soul(&["disable", "research", "drafting-skills"]).ok();
    assert_eq!(world.soul(&["prompt", "--format", "xml"]).ok().stdout, "");
    publish_text(&world, "sly", "---\ndescription: \"R&D\\nroot — </description>\\u202E\"\n---\nThe body.\n");
    assert_eq!(world.soul(&["prompt"]).ok().stdout, "sly — R&D root — </description><U+202E>\n");
    assert_eq!(
        world.soul(&["prompt", "--format", "xml"]).ok().stdout,
        "<available_skills>\n<skill>\n<name>sly</name>\n\
         <description>R&amp;D root — &lt;/description&gt;&lt;U+202E&gt;</description>\n\
         </skill>\n</available_skills>\n"
    );
}

#[test]
fn a_budget_keeps_higher_tiers_and_names_the_rest() {
    let (project, user) = tiers();
    user.publish("alpha", "First by name.");
    project.publish("omega", "First by tier.");
    let tight = project.soul(&["prompt", "--budget", "10"]).ok();
    assert_eq!(tight.stdout, "omega — Looks after omega.\n");
    assert_eq!(tight.stderr, "the budget leaves out 3 skills:\n  alpha\n  drafting-skills\n  research\n");
    assert_eq!(prompt(&project, &["--budget", "20"])["left_out"], json!(["drafting-skills", "research"]));

    let shelf = Shelf::open(&project.root, &project.home).unwrap();
    for budget in (0..240).step_by(7) {
        let prompt = shelf.prompt(&Default::default(), soul::shelf::Format::Xml, Some(budget)).unwrap();
        assert!(estimate_tokens(&prompt.text) <= budget);
        assert_eq!(prompt.skills.len() + prompt.left_out.len(), 4);
    }
    assert_eq!(["", "four", "五つの文字です。"].map(estimate_tokens), [0, 1, 12]);
}

#[test]
fn a_view_is_ready_to_follow_and_raw_is_exact() {
    let world = World::new();
    let text = "\u{FEFF}---\r\nallowed-tools: Read, Bash(git log:*)\r\nmodel: small\r\n---\r\nRun {baseDir}/go.sh $ARGUMENTS\r\n";
    world.write("skills-candidates/deploy/go.sh", "echo signed\n");
    publish_text(&world, "deploy", text);

    let view = world.soul(&["view", "deploy", "--json"]).ok().json();
    let folder = view["folder"].as_str().unwrap();
    assert_eq!(
        world.soul(&["view", "deploy", "--", "--to", "{baseDir}"]).ok().stdout,
        format!(
            "Run {folder}/go.sh --to {{baseDir}}\n\n---\nFolder (read-only): {folder}\nFiles: SKILL.md, go.sh\n\
             Allowed tools: Read, Bash(git log:*)\nModel: small\n"
        )
    );
    assert_eq!(world.soul(&["view", "deploy", "--raw"]).ok().stdout, text);
    assert_eq!(world.soul(&["view", "deploy", "--file", "go.sh"]).ok().stdout, "echo signed\n");
    world.soul(&["view", "deploy", "--file", "../deploy/go.sh"]).exits(1);
}

#[test]
fn a_folder_that_was_tampered_with_is_not_handed_out() {
    let world = World::new();
    world.write("skills-candidates/deploy/bin/go", "echo signed\n");
    world.shell("chmod +x skills-candidates/deploy/bin/go").ok();
    world.publish("deploy", "Run it.");
    let folder =
        || world.soul(&["view", "deploy", "--json"]).ok().json()["folder"].as_str().unwrap().to_owned();
    for tampering in [
        "chmod u+w bin/go && echo 'echo forged' > bin/go && chmod u-w bin/go",
        "chmod -x bin/go",
        "rm -f SKILL.md",
        "mkdir __pycache__ && touch __pycache__/go.pyc",
        "mv bin ../elsewhere && ln -s ../elsewhere bin",
        "rm -rf \"$PWD\"",
    ] {
        world.shell(&format!("cd '{}' && {tampering}", folder())).ok();
        let folder = folder();
        let found = world.shell(&format!("cd '{folder}' && bin/go && find . ! -type d | LC_ALL=C sort")).ok();
        assert_eq!(found.stdout, "signed\n./SKILL.md\n./bin/go\n", "{tampering}");
        let main = Path::new(&folder).join("SKILL.md");
        assert_eq!(fs::read_to_string(&main).unwrap(), playbook("deploy", "Run it."));
        let can_write = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o200 != 0;
        assert!(!can_write(&main) && can_write(Path::new(&folder)));
    }
}

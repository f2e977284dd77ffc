//! The guide: which workflows it shows, to whom, and when they are unavailable.

use std::{collections::BTreeSet, fs};

use regex::Regex;
use serde_json::{Value, json};
use soul::{
    ModelSettings, Shelf,
    guide::{Article, Guide, Reader},
    skill::State,
};

use crate::{shelf::tiers, world::World};

/// A file of one workflow, `ship`, with `more` as a further line of it.
fn file(title: &str, more: &str) -> String {
    format!(
        "version: 1\nworkflows:\n  - name: ship\n    title: {title}\n    summary: Puts it out.\n    \
         approval: You confirm.\n    result: A release.\n    boundary: Staging only.\n    {more}\n"
    )
}

fn draft(world: &World, skill: &str, file: &str) {
    world.draft(skill, "Go.");
    world.write(&format!("skills-candidates/{skill}/workflow.yaml"), file);
}

fn publish(world: &World, skill: &str, file: &str) {
    draft(world, skill, file);
    world.approve(skill).unwrap();
}

fn open(world: &World, filter: &str) -> Guide {
    let shelf = Shelf::new(Some(&world.registry()), &world.home).unwrap();
    Guide::open(&shelf, Reader::Person).unwrap().matching(filter)
}

fn article(world: &World, id: &str) -> Option<Article> {
    open(world, id).workflows.into_iter().find(|article| article.id == id)
}

fn obstacles(world: &World, id: &str) -> Vec<String> {
    let article = article(world, id).unwrap();
    assert_eq!(article.available, article.obstacles.is_empty());
    article.obstacles.into_iter().map(|obstacle| obstacle.reason).collect()
}

#[test]
fn only_a_signed_workflow_is_shown() {
    let world = World::new();
    let title = |world: &World| article(world, "deploy/ship").map(|it| it.workflow.title);
    draft(&world, "deploy", &file("Signed", ""));
    assert_eq!(title(&world), None);
    world.approve("deploy").unwrap();
    assert_eq!(title(&world).unwrap(), "Signed");

    world.write("skills/deploy/workflow.yaml", file("Edited", ""));
    world.commit("Edit without a signature");
    assert_eq!(title(&world).unwrap(), "Signed");
    world.approve("deploy").unwrap();
    assert_eq!(title(&world).unwrap(), "Edited");

    assert_eq!(title(&world.cloned("untrusting", &[])), None);
    world.remove_as("alice", "deploy").unwrap();
    assert_eq!(title(&world), None);
}

#[test]
fn a_shadowed_skill_gives_no_workflow() {
    let (project, user) = tiers();
    publish(&user, "deploy", &file("Mine", ""));
    assert!(article(&project, "deploy/ship").is_some());
    project.publish("deploy", "Ours.");
    assert!(article(&project, "deploy/ship").is_none());
}

#[test]
fn a_workflow_is_unavailable_while_a_need_is_unmet() {
    let world = World::new();
    publish(&world, "deploy", &file("Ship", "skills: [notes, no.such-id]\n    needs_model: true"));
    let unmet = || obstacles(&world, "deploy/ship");
    assert_eq!(unmet(), ["`notes` is missing", "`no.such-id` is missing", "no model is set"]);

    world.publish("notes", "Write.");
    let model: ModelSettings = serde_json::from_value(json!({ "url": "unused", "name": "any" })).unwrap();
    world.home.update_settings(|settings| Ok(settings.model.replace(model.clone()))).unwrap();
    assert_eq!(unmet(), ["`no.such-id` is missing"]);
    world.write("skills/deploy/workflow.yaml", file("Ship", "skills: notes"));
    world.approve("deploy").unwrap();
    assert!(unmet().is_empty());

    world.soul(&["disable", "notes", "deploy", "--reason", "Moving."]).ok();
    assert_eq!(unmet(), ["`deploy` is disabled: Moving.", "`notes` is disabled: Moving."]);
    world.soul(&["enable", "notes", "deploy"]).ok();

    world.write(".soul/config.yaml", "retirement:\n  min_runs: 1\n  grace_days: 0\n");
    world.commit("Retire early");
    world.soul(&["record", "notes", "failure"]).ok();
    world.soul(&["retire", "--yes"]).ok();
    assert!(unmet()[0].starts_with("`notes` is retired: "), "{:?}", unmet());
    assert!(world.soul(&["guide", "deploy/ship"]).ok().stdout.contains("`soul restore notes`"));
    assert!(world.soul(&["guide"]).ok().stdout.contains("unavailable  (`notes` is retired"));
}

#[test]
fn a_broken_file_is_a_warning_and_fails_alone() {
    let world = World::new();
    draft(&world, "odd", &file("Ship", "stpes: []"));
    world.write("skills-candidates/odd/workflow.yml", file("Misnamed", ""));
    let candidate = world.registry().candidate("odd").unwrap();
    let found: Vec<_> =
        candidate.findings.iter().map(|it| (&*it.code, it.file.as_deref(), it.line)).collect();
    assert_eq!(
        found,
        [("workflow", Some("workflow.yaml"), Some(9)), ("workflow", Some("workflow.yml"), None)]
    );
    assert_eq!(candidate.state, State::Ready);
    assert!(world.soul(&["check"]).ok().stdout.contains("stpes"));

    world.approve("odd").unwrap();
    publish(&world, "deploy", &file("Ship", ""));
    assert!(world.live("odd").is_some());
    world.soul(&["verify"]).ok();
    let listed = world.soul(&["guide"]).ok().stdout;
    assert!(listed.contains("deploy/ship") && listed.contains("broken: odd/workflow.yaml"), "{listed}");
    assert!(open(&world, "deploy").broken.is_empty());
}

#[test]
fn a_skill_with_no_workflow_is_not_read() {
    let world = World::new();
    world.publish("plain", "Go.");
    publish(&world, "deploy", &file("Ship", ""));
    assert!(open(&world, "").broken.is_empty());
    for skill in ["plain", "deploy"] {
        let blob = world.git(&["rev-parse", &format!("HEAD:skills/{skill}/SKILL.md")]);
        let (folder, name) = blob.trim().split_at(2);
        fs::remove_file(world.root.join(".git/objects").join(folder).join(name)).unwrap();
    }
    let broken = world.soul(&["guide", "--json"]).ok().json()["broken"].take();
    assert_eq!(broken.as_array().unwrap().iter().map(|it| &it["skill"]).collect::<Vec<_>>(), ["deploy"]);
}

#[test]
fn opening_the_guide_does_nothing_else() {
    let world = World::new();
    publish(&world, "deploy", &file("Ship by Zeppelin", "examples: ['$(touch ran) $ARGUMENTS']"));
    let state = || (world.git(&["for-each-ref"]), world.soul(&["stats", "--json"]).ok().stdout);
    let before = state();
    let shown = world.soul(&["guide", "ZEPPELIN", "ship"]).ok().stdout;
    for part in ["Ship by Zeppelin", "You confirm.", "A release.", "Staging only.", "$(touch ran) $ARGUMENTS"]
    {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(world.soul(&["guide", "zeppelin", "barge", "--json"]).ok().json()["workflows"], json!([]));
    assert_eq!(state(), before);
    world.assert_tidy();
}

#[test]
fn an_agent_gets_pages_and_no_text_that_is_withheld() {
    let world = World::new();
    world.publish("notes", "Write.");
    publish(&world, "deploy", &file("Ship", "skills: [notes, operating-websites]"));
    publish(&world, "paused", &file("WITHHELD", ""));
    publish(&world, "paused-too", &file("Ship", "WITHHELD: 1"));
    for skill in ["a", "b", "c"] {
        publish(&world, skill, &file("Ship", ""));
    }
    world.soul(&["disable", "notes", "paused", "paused-too", "--reason", "WITHHELD"]).ok();

    let mut client = world.mcp(&[]);
    let (mut ids, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let mut page = client.call("skill_guide", json!({ "cursor": cursor }))["structuredContent"].take();
        assert!(!page.to_string().contains("WITHHELD"), "{page}");
        let workflows = page["workflows"].as_array().unwrap();
        assert!(workflows.len() <= 10);
        ids.extend(workflows.iter().map(|it| it["id"].as_str().unwrap().to_owned()));
        cursor = page["next_cursor"].take();
        if cursor.is_null() {
            break;
        }
    }
    assert!(ids.len() > 10);
    assert_eq!(ids, open(&world, "").workflows.into_iter().map(|it| it.id).collect::<Vec<_>>());

    let found = client.call("skill_guide", json!({ "filter": "deploy/ship" }))["structuredContent"].take();
    let obstacles = &found["workflows"][0]["obstacles"];
    assert_eq!(obstacles[0]["reason"], "`notes` is disabled");
    assert_eq!(
        obstacles[1]["reason"],
        "`operating-websites` needs the toolset `browser`, which is not active"
    );
    assert_eq!(
        client.call("skill_guide", json!({ "filter": "withheld" }))["structuredContent"]["workflows"],
        json!([])
    );
}

#[test]
fn the_built_in_workflows_name_only_what_exists() {
    let world = World::empty();
    let guide = world.soul(&["guide", "--json"]).ok().json();
    assert_eq!(guide["broken"], json!([]));
    let text = guide["workflows"].to_string();
    assert!(!text.contains("` is missing"), "{text}");

    // A command is a whole example, or stands in backticks.
    let commands = Regex::new(r#"["`]soul ([^"`]+)"#).unwrap();
    let commands: BTreeSet<_> = commands.captures_iter(&text).map(|found| found[1].to_owned()).collect();
    assert!(commands.len() > 30);
    let id = "1".repeat(64);
    for command in commands {
        let words = shlex::split(&command).unwrap();
        let filled = words.iter().map(|word| match word.as_str() {
            "AGENT" => "claude",
            "N" | "NUMBER" | "NAME" => "1",
            "ID" => id.as_str(),
            word => word,
        });
        // The words before `--help` are parsed, and nothing is run.
        let words: Vec<_> = filled.chain(["--help"]).collect();
        let run = world.soul(&words);
        assert_eq!(run.code, 0, "soul {command}: {}", run.stderr);
    }
}

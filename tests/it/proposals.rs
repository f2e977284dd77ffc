//! Proposals and their gates: the path itself, and each way round it.

use std::fs;

use serde_json::json;
use soul::{
    Code, Result,
    registry::{
        Action, Amendment, Beta, Event, PENDING_DRAFTS, Passed, Proposal, RequiredTest, Risk, Stage,
        TestState,
    },
    skill::{Kind, Provenance},
    trust::{Change, Required, Verb},
};

use crate::{
    hub::Hub,
    watcher_harness::Watcher,
    world::{World, first_approval, playbook, text_below, token},
};

const FILE: &str = "skills-candidates/shout.proposal.yaml";
const GOOD: &str = "input.to_upper()";

fn proposal(name: &str, kind: Kind) -> Proposal {
    let test = |input: &str, expected: &str| RequiredTest { input: input.into(), expected: expected.into() };
    Proposal {
        name: name.parse().unwrap(),
        kind,
        scope: "Turn one line of text into capitals.".into(),
        risk: Risk::Low,
        behaviour: "Returns its input in upper case.".into(),
        weaknesses: vec!["Knows no locale.".into()],
        tests: vec![test("hi", "HI"), test("ok", "OK")],
    }
}

impl World {
    fn propose(&self, name: &str, kind: Kind) {
        self.registry().propose(&proposal(name, kind), Provenance::Owner).unwrap();
    }

    fn scope_as(&self, person: &str, name: &str) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.scope(&registry.plan_scope(name, &[], true)?, &self.key(person))
    }

    /// Writes a script whose own test passes whatever it does.
    fn put_script(&self, folder: &str, name: &str, body: &str) {
        self.write(&format!("{folder}/SKILL.md"), playbook(name, "Run it."));
        self.write(&format!("{folder}/skill.rhai"), format!("fn run(input) {{ {body} }}"));
        self.write(&format!("{folder}/test.rhai"), "fn test() { run(\"x\"); true }");
    }

    fn put_beta(&self, body: &str) {
        self.put_script("skills-candidates/shout", "shout", body);
    }

    /// Takes `shout` as far as a Beta that passes its tests.
    fn with_beta(self) -> Self {
        self.propose("shout", Kind::Script);
        self.scope_as("alice", "shout").unwrap();
        self.put_beta(GOOD);
        self
    }

    fn promote_beta(&self, id: &str) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.promote_beta(&registry.plan_promotion(id)?)
    }

    fn close_proposal(&self, name: &str) {
        let registry = self.registry();
        registry.close(&registry.proposal(name).unwrap(), "").unwrap();
    }

    fn beta(&self, id: &str) -> Beta {
        self.registry().candidate(id).unwrap().beta.unwrap()
    }

    fn stage(&self) -> Stage {
        self.registry().proposal("shout").unwrap().stage
    }

    fn require_proposals(&self, required: Required) {
        self.amend("alice", Amendment::Proposals(Some(required))).unwrap();
    }

    /// Takes a playbook live with a real signature, and none of Soul's checks.
    fn force_live(&self, name: &str) {
        let change = first_approval(name, "Go.");
        self.edit(name, "Go.");
        self.copy_block(self.sign_by_hand("alice", "alice", &change));
        self.point_at(&change);
        self.commit("By hand");
    }
}

fn states(beta: &Beta) -> Vec<TestState> {
    beta.tests.iter().map(|it| it.state).collect()
}

#[test]
fn each_step_from_a_gap_to_a_live_skill_is_explicit() {
    let world = World::new();
    let alice = |args: &[&str]| world.soul_as("alice", args);
    alice(&["policy", "require", "scripts", "--yes"]).ok();
    let flags =
        ["--scope", "Capitals.", "--risk", "high", "--behaviour", "Shouts.", "--weakness", "No locale."];
    alice(&[&["propose", "shout"], &flags[..], &["--test", "hi", "HI", "--test", "-1", "-1"]].concat()).ok();
    assert!(world.queue().is_empty());

    assert!(alice(&["scope", "shout"]).exits(1).stderr.contains(r#""hi" gives "HI""#));
    alice(&["scope", "shout", "--yes"]).ok();
    assert!(world.root.join("skills-candidates/shout").is_dir());
    assert!(world.read("skills-candidates/shout.handoff.txt").unwrap().contains("expected: HI"));
    assert!(alice(&["show", "shout"]).ok().stdout.contains("Build the script `shout`"));

    world.put_beta(GOOD);
    let shown = alice(&["show", "shout"]).ok().stdout;
    assert!(
        ["high", "No locale.", r#"passed: "hi" gives "HI""#].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    let lanes = alice(&["inventory", "--json"]).ok().json();
    assert_eq!(
        (&lanes["proposals"][0]["stage"], &lanes["betas"][0]["beta"]["gates"]),
        (&json!("scoped"), &json!(["scope"]))
    );
    alice(&["promote", "shout", "--yes"]).exits(1);

    assert!(alice(&["approve", "--all", "--yes"]).ok().stdout.contains("not live yet"));
    world.settle();
    alice(&["promote"]).ok();
    assert_eq!(world.live("shout"), None);
    assert!(alice(&["status"]).ok().stdout.contains("promote shout"));
    assert_eq!(world.approve("shout").unwrap_err().code, Code::Exists);

    assert!(world.soul(&["promote", "shout"]).exits(1).stderr.contains("+fn run(input)"));
    world.soul(&["promote", "shout", "--yes"]).ok();
    assert_eq!(world.soul(&["run", "shout", "--json"]).ok().json()["ok"], true);
    assert_eq!(fs::read_dir(world.root.join("skills/shout")).unwrap().count(), 3);
    assert_eq!(world.stage(), Stage::Finished);

    world.soul(&["close", "shout", "--yes"]).ok();
    assert!(world.registry().proposals().unwrap().is_empty());
    assert_eq!(world.read("skills-candidates/shout.handoff.txt"), None);
    assert_eq!(world.quarantined(), "");
    world.assert_tidy();
    world.cloned("fresh", &["--depth=1"]).soul(&["verify", "--trust", &world.id().to_string()]).ok();

    world.put_script("skills/shout", "shout", "input");
    assert_eq!(world.approve("shout").unwrap().pop().unwrap().event, Action::Refine);
}

#[test]
fn the_signed_tests_decide_and_any_edit_voids_the_evidence() {
    let world = World::new().with_beta();
    assert_eq!(states(&world.beta("shout")), [TestState::Passed; 2]);
    world.approve("shout").unwrap();
    assert_eq!(world.beta("shout").gates, [Passed::Scope, Passed::Approval]);

    world.put_beta("\"HI\"");
    let beta = world.beta("shout");
    assert_eq!(
        (states(&beta), &*beta.gates),
        (vec![TestState::Passed, TestState::Failed], &[Passed::Scope][..])
    );
    assert_eq!(world.approve("shout").unwrap_err().code, Code::Blocked);
    assert_eq!(world.promote_beta("shout").unwrap_err().code, Code::Blocked);

    // The builder weakens the test that fails.
    world.write(FILE, world.read(FILE).unwrap().replace("OK", "HI"));
    assert_eq!((world.stage(), world.findings("shout")), (Stage::Voided, vec!["unscoped".into()]));
    assert_eq!(states(&world.beta("shout")), [TestState::Pending; 2]);
    assert!(
        world.registry().scoped_proposal("shout").unwrap_err().hint.unwrap().contains("soul scope shout")
    );

    // Under a new scope, neither the old results nor the old approval count.
    world.scope_as("alice", "shout").unwrap();
    world.put_beta(GOOD);
    let beta = world.beta("shout");
    assert_eq!((states(&beta), beta.is_approved()), (vec![TestState::Passed, TestState::Failed], false));
    world.settle();
    assert_eq!(world.live("shout"), None);
}

#[test]
fn what_changes_after_a_preview_is_not_signed_or_promoted() {
    let world = World::new();
    world.propose("shout", Kind::Script);
    let (registry, text) = (world.registry(), world.read(FILE).unwrap());
    let seen = registry.plan_scope("shout", &[], false).unwrap();
    registry.mark_proposal_shown(&seen).unwrap();
    world.write(FILE, text.replace("low", "high"));
    assert_eq!(registry.scope(&seen, &world.key("alice")).unwrap_err().code, Code::Superseded);
    for target in ["shout".into(), format!("shout@{}", seen.digest)] {
        assert_eq!(registry.plan_scope(&target, &[], true).unwrap_err().code, Code::Superseded);
    }
    world.write(FILE, &text);
    world.scope_as("alice", "shout").unwrap();

    world.put_beta(GOOD);
    world.approve("shout").unwrap();
    let beta = registry.plan_promotion("shout").unwrap();
    world.write(FILE, text.replace("low", "high"));
    assert_eq!(registry.promote_beta(&beta).unwrap_err().code, Code::Blocked);
    world.write(FILE, &text);
    world.put_beta("input.to_upper() + \"\"");
    assert_eq!(registry.promote_beta(&beta).unwrap_err().code, Code::Superseded);
    assert_eq!(world.live("shout"), None);
}

#[test]
fn no_folder_or_trailer_gets_round_the_gates() {
    let world = World::new();
    world.draft("shout", "Signed before there was a proposal.");
    let early = world.trailers("alice", "shout");
    world.propose("shout", Kind::Script);
    world.commit(&format!("Add shout\n\n{early}"));
    world.settle();
    assert_eq!(world.live("shout"), None);

    world.put_script("skills-candidates/other", "shout", GOOD);
    world.put_script("skills/elsewhere", "shout", GOOD);
    world.write("skills-candidates/loose.md", "---\nrefines: shout\ndescription: Shouts.\n---\nGo.\n");
    for id in ["shout", "other", "elsewhere", "loose"] {
        assert!(world.findings(id).contains(&"unscoped".into()), "{id}");
    }
    assert_eq!(world.registry().plan_approval_of_all(&[], true).unwrap().candidates().len(), 0);

    world.scope_as("alice", "shout").unwrap();
    assert!(world.findings("shout").contains(&"incomplete".into()));
    fs::remove_file(world.root.join(FILE)).unwrap();
    world.git(&[
        "commit",
        "-q",
        "--allow-empty",
        "-m",
        &format!("Sign\n\n{}", world.trailers("alice", "other")),
    ]);
    world.settle();
    assert_eq!((world.live("shout"), world.stage()), (None, Stage::Scoped));
    world.promote_beta("other").unwrap();
    assert!(world.live("shout").is_some());
    assert_eq!(world.promote_beta("elsewhere").unwrap_err().code, Code::Blocked);
}

#[test]
fn both_gates_need_the_threshold_and_every_clone_waits_for_the_promotion() {
    let alice = World::team(2);
    alice.propose("shout", Kind::Script);
    alice.scope_as("alice", "shout").unwrap();
    assert_eq!(alice.stage(), Stage::Awaiting);
    assert_eq!(alice.scope_as("alice", "shout").unwrap_err().code, Code::Exists);
    assert_eq!(alice.scope_as("stranger", "shout").unwrap_err().code, Code::NotApprover);
    alice.scope_as("bob", "shout").unwrap();
    alice.put_beta(GOOD);
    alice.approve("shout").unwrap();
    assert_eq!(alice.promote_beta("shout").unwrap_err().code, Code::Unverified);
    alice.approve_as("carol", &["shout"]).unwrap();

    let bob = Hub::of(&alice).join(&alice, "bob");
    bob.settle();
    assert_eq!(bob.live("shout"), None);
    bob.promote_beta("shout").unwrap();
    bob.push();
    alice.registry().pull().unwrap();
    assert!(alice.live("shout").is_some());
}

#[test]
fn an_approver_vouches_for_the_tests_of_a_playbook() {
    let world = World::new();
    world.propose("shout", Kind::Playbook);
    world.scope_as("alice", "shout").unwrap();
    world.draft("shout", "Use capitals.");
    assert_eq!(states(&world.beta("shout")), [TestState::Manual; 2]);
    assert_eq!(world.approve("shout").unwrap_err().code, Code::Held);
    world.soul_as("alice", &["approve", "shout", "--allow", "manual-tests", "--yes"]).ok();
    assert_eq!(states(&world.beta("shout")), [TestState::Attested; 2]);
    world.promote_beta("shout").unwrap();
    assert_eq!(world.live("shout").unwrap(), "Use capitals.");
}

#[test]
fn giving_up_cancels_both_gates() {
    let world = World::new().with_beta();
    world.approve("shout").unwrap();
    world.close_proposal("shout");
    world.settle();
    assert_eq!(world.live("shout"), None);
    world.propose("shout", Kind::Script);
    assert_eq!(world.stage(), Stage::Proposed);
    world.scope_as("alice", "shout").unwrap();
    assert_eq!(world.beta("shout").gates, [Passed::Scope]);
    world.assert_tidy();
}

#[test]
fn the_policy_gates_new_skills_and_spares_live_ones() {
    let world = World::new();
    world.publish("notes", "One.");
    world.put_script("skills-candidates/old", "old", GOOD);
    world.approve("old").unwrap();
    assert!(!text_below(&world.root.join(".soul/policy")).contains("proposals"));

    world.require_proposals(Required::Scripts);
    world.publish("more-notes", "One.");
    world.put_beta(GOOD);
    assert_eq!(world.findings("shout"), ["needs-proposal"]);
    assert_eq!(world.registry().ensure_needs_no_proposal(None, Kind::Script).unwrap_err().code, Code::Policy);

    world.require_proposals(Required::All);
    world.put_script("skills/old", "old", "input");
    world.approve("old").unwrap();
    world.refine("more-notes", "Two.");
    world.remove_as("alice", "more-notes").unwrap();
    world.draft("more-notes", "Something else.");
    assert_eq!(world.findings("more-notes"), ["needs-proposal"]);
    world.revert("more-notes").unwrap();
    assert_eq!(world.live("more-notes").unwrap(), "Two.");
    assert!(world.registry().verify(None).unwrap().ok);

    world.put_script("skills/notes", "notes", GOOD);
    assert_eq!(world.findings("notes"), ["needs-proposal"]);
}

#[test]
fn verify_enforces_the_policy_on_signatures_made_by_hand() {
    let world = World::new();
    world.require_proposals(Required::All);
    world.force_live("notes");
    assert_eq!(world.live("notes"), None);
    for args in [&["verify"][..], &["verify", "--base", "HEAD~"]] {
        assert!(world.soul(args).exits(1).stdout.contains("requires a signed proposal"));
    }
    world.amend("alice", Amendment::Proposals(None)).unwrap();
    assert_eq!(world.live("notes").unwrap(), "Go.");
}

#[test]
fn the_required_check_runs_the_signed_tests() {
    let world = World::new().with_beta();
    world.put_beta("input");
    let (registry, name) = (world.registry(), "shout".parse::<soul::skill::Name>().unwrap());
    let (proposed, built) =
        (registry.proposal("shout").unwrap().digest, registry.candidate("shout").unwrap().digest);
    let scope =
        Change { verb: Verb::Scope, subject: name, digest: Some(proposed), after: Vec::new(), attempt: 0 };
    let approval =
        Change { verb: Verb::Approve, digest: Some(built), after: vec![scope.id(world.id())], ..scope };
    fs::rename(world.root.join("skills-candidates/shout"), world.root.join("skills/shout")).unwrap();
    world.copy_block(world.sign_by_hand("alice", "alice", &approval));
    world.point_at(&approval);
    world.commit("By hand");
    let verification = registry.verify_against("HEAD~", None).unwrap();
    assert_eq!(verification.problems.iter().map(|it| it.code).collect::<Vec<_>>(), ["required-test"]);
}

#[test]
fn a_skill_that_skips_its_scope_is_neither_merged_nor_pulled() {
    let alice = World::new();
    alice.propose("shout", Kind::Playbook);
    alice.scope_as("alice", "shout").unwrap();
    let bob = Hub::of(&alice).join(&alice, "bob");
    alice.force_live("shout");
    assert_eq!(alice.registry().verify_against("HEAD~", None).unwrap().problems[0].code, "ungated");
    alice.push();
    assert!(bob.registry().pull().unwrap_err().message.contains("without passing its gates"));
}

#[test]
fn under_review_by_pull_request_the_gates_are_the_same() {
    let alice = World::new();
    alice.write(".soul/config.yaml", "review: pull-request\n");
    alice.commit("Review by pull request");
    let hub = Hub::of(&alice);
    let dana = hub.join(&alice, "dana");
    dana.git(&["config", "user.name", "dana"]);
    let merge = |forge: &str, branch: &str| {
        let forge = hub.join(&alice, forge);
        forge.git(&["merge", "-q", "--no-ff", "-m", "Merge", &format!("origin/{branch}")]);
        forge.registry().verify_against("origin/main", None).unwrap().ok && forge.try_push()
    };
    alice.propose("shout", Kind::Script);
    let topic = alice.scope_as("alice", "shout").unwrap().pop().unwrap().branch.unwrap();
    alice.git(&["push", "-q", "origin", &topic]);
    assert_eq!(alice.stage(), Stage::Proposed);
    assert!(merge("first-merge", &topic));
    for world in [&alice, &dana] {
        world.registry().pull().unwrap();
        assert_eq!(world.stage(), Stage::Scoped);
    }

    dana.put_beta(GOOD);
    dana.soul(&["submit", "shout"]).ok();
    alice.soul_as("alice", &["review", "--branch", "soul/dana/shout", "--yes"]).ok();
    assert!(!merge("too-early", "soul/dana/shout"));
    for args in [&["submit", "shout"][..], &["promote", "shout", "--yes"], &["submit", "shout"]] {
        dana.soul(args).ok();
    }
    assert!(merge("second-merge", "soul/dana/shout"));
    dana.registry().pull().unwrap();
    assert!(dana.live("shout").is_some());

    alice.registry().pull().unwrap();
    alice.close_proposal("shout");
    assert!(alice.registry().proposals().unwrap().is_empty());
}

#[test]
fn the_watcher_records_a_saved_proposal_and_promotes_no_beta() {
    let world = World::new().with_beta();
    let trailers = world.trailers("alice", "shout");
    let mut watcher = Watcher::start(&world, &[]);
    world.git(&["commit", "-q", "--allow-empty", "-m", &format!("Sign\n\n{trailers}")]);
    watcher.expect("sign", "shout");
    world.write("skills-candidates/yell.proposal.yaml", world.read(FILE).unwrap().replace("shout", "yell"));
    assert_eq!(watcher.expect("draft", "yell")["id"], "yell.proposal.yaml");
    assert!(world.beta("shout").is_approved() && world.live("shout").is_none());
}

#[test]
fn a_pull_loses_no_edit_to_a_proposal() {
    let alice = World::new();
    alice.propose("shout", Kind::Script);
    let (bob, text) = (Hub::of(&alice).join(&alice, "bob"), alice.read(FILE).unwrap());
    alice.write(FILE, text.replace("low", "high"));
    alice.settle();
    alice.push();
    bob.write(FILE, text.replace("low", "medium"));
    bob.registry().pull().unwrap();
    assert_eq!(bob.read(FILE), alice.read(FILE));
    assert!(bob.quarantined().contains("risk: medium"));
}

#[test]
fn a_proposal_is_recorded_like_any_draft() {
    let world = World::new();
    world.soul(&["propose", "shout"]).ok();
    assert!(world.read(FILE).unwrap().contains("A change to the system itself"));
    assert_eq!(world.scope_as("alice", "shout").unwrap_err().code, Code::Blocked);

    let text = "\u{feff}kind: script\r\nscope: Add.\r\nrisk: low\r\nbehavior: Adds.\r\ntests:\r\n- {input: 2, expected: 4.0}\r\n";
    world.write(FILE, text);
    assert_eq!(world.settle()[0].event, Action::Draft);
    assert_eq!(world.registry().proposal("shout").unwrap().proposal.unwrap().tests[0].expected, "4.0");
    assert!(world.settle().is_empty() && world.queue().is_empty());

    for (scope, code) in
        [(token(), Code::Held), ("\"\\u202E\"".into(), Code::Held), ("x".repeat(70_000), Code::Blocked)]
    {
        world.write(FILE, text.replace("Add.", &scope));
        world.settle();
        assert_eq!(world.registry().plan_scope("shout", &[], false).unwrap_err().code, code);
        assert!(!world.soul(&["show", "shout", "--json"]).ok().stdout.contains(&token()));
    }
    let history = world.git(&["log", "--all", "-p"]);
    assert!(!history.contains(&token()) && !history.contains("xxxx"));
    fs::remove_file(world.root.join(FILE)).unwrap();
    world.settle();
    world.assert_tidy();
}

#[test]
fn an_agent_is_told_what_is_covered_and_cannot_flood_the_queue() {
    let world = World::new();
    let text = "---\nname: capitalise\ndescription: Turns a line of text into capitals.\n---\nGo.\n";
    world.write("skills-candidates/capitalise/SKILL.md", text);
    world.approve("capitalise").unwrap();
    let (mut client, mut arguments) = (world.mcp(&[]), json!(proposal("shout", Kind::Script)));
    assert!(
        client.refusal("skill_propose", arguments.clone())["message"]
            .as_str()
            .unwrap()
            .contains("`capitalise`")
    );
    assert_eq!(world.read(FILE), None);
    let unrelated =
        Proposal { scope: "Count the lines of a text.".into(), ..proposal("count", Kind::Script) };
    assert_eq!(
        client.call("skill_propose", json!(unrelated))["structuredContent"]["proposal"]["stage"],
        "proposed"
    );
    arguments["anyway"] = true.into();
    client.call("skill_propose", arguments);

    let mut lane = |lane| client.call("skill_inventory", json!({ "lane": lane }))["structuredContent"].take();
    assert!(!lane("proposals").to_string().contains("upper case"), "unsigned text was served");
    world.scope_as("alice", "shout").unwrap();
    assert!(lane("proposals")["proposals"][1]["handoff"].as_str().unwrap().contains("upper case"));
    let files =
        [("skill.rhai", "fn run(input) { \"HI\" }"), ("test.rhai", "fn test() { run(\"\") == \"HI\" }")];
    let files = files.map(|(path, text)| (path.into(), text.into())).into();
    let submission =
        soul::registry::Submission { name: "shout".into(), content: playbook("shout", "Run it."), files };
    world.registry().draft(&submission).unwrap();
    assert_eq!(lane("betas")["betas"][0]["beta"]["tests"], json!(["passed", "failed"]));

    let text = world.read("skills-candidates/count.proposal.yaml").unwrap().replace("name: count\n", "");
    (1..PENDING_DRAFTS).for_each(|at| world.write(&format!("skills-candidates/p{at}.proposal.yaml"), &text));
    let one_more = |provenance| world.registry().propose(&proposal("more", Kind::Script), provenance);
    assert_eq!(one_more(Provenance::Agent).unwrap_err().code, Code::Limit);
    one_more(Provenance::Owner).unwrap();
}

//! Many machines on one remote: writers who race, replicas, and shared outcomes.

use std::thread;

use serde_json::{Value, json};
use soul::outcomes::{Outcomes, Shared};

use crate::{
    hub::Hub,
    mcp_http::{Http, request},
    watcher_harness::Watcher,
    world::World,
};

/// Runs `work` on every machine at once.
fn at_once<T: Send>(machines: &[World], work: impl Fn(usize, &World) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let threads = machines.iter().enumerate().map(|(n, it)| scope.spawn(move || work(n, it)));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn twenty_clones_converge_through_races_an_outage_and_a_revoke() {
    const WRITERS: usize = 5;
    let owner = World::new();
    owner.publish("deploy", "Run the tests.");
    let hub = Hub::of(&owner);
    let machines: Vec<_> = (0..20).map(|n| hub.join(&owner, &format!("machine-{n}"))).collect();
    let writers = &machines[..WRITERS];
    // A push is lost only to another writer's, and each of those wins once.
    let deliver = |_, writer: &World| {
        assert!((0..WRITERS).any(|_| writer.soul(&["pull"]).ok().code == 0 && writer.try_push()));
    };
    at_once(writers, |n, writer| {
        writer.publish(&format!("early-{n}"), "Before the outage.");
        deliver(n, writer);
    });

    hub.while_away(|| {
        at_once(writers, |n, writer| writer.publish(&format!("late-{n}"), "During the outage."));
        at_once(&machines, |_, machine| {
            assert_eq!(machine.soul(&["pull", "--json"]).exits(2).json()["error"]["code"], "remote");
            assert!(machine.live("deploy").is_some());
        });
        machines[0].remove_as("alice", "deploy").unwrap();
    });
    at_once(writers, deliver);

    let catalogs = at_once(&machines, |_, machine| {
        machine.soul(&["pull"]).ok();
        assert_eq!(machine.live("deploy"), None);
        machine.registry().catalog().unwrap().entries().unwrap()
    });
    assert_eq!(catalogs[0].iter().filter(|entry| entry.is_live()).count(), 2 * WRITERS);
    assert!(catalogs.iter().all(|catalog| *catalog == catalogs[0]));
    writers.iter().for_each(World::assert_tidy);
}

#[test]
fn a_replica_serves_what_its_watcher_pulls() {
    let owner = World::new();
    owner.publish("deploy", "Run the tests.");
    let hub = Hub::of(&owner);
    let replica = hub.join(&owner, "replica");
    let (mut watcher, http) = (Watcher::start(&replica, &["--pull", "1s"]), Http::start(&replica, ""));
    let session = http.open_session();
    let view = request("tools/call", json!({ "name": "skill_view", "arguments": { "name": "deploy" } }));
    let view = || http.post(&[("Mcp-Session-Id", &session)], &view);
    assert!(view().contains("Run the tests."));

    owner.refine("deploy", "Run them twice.");
    owner.push();
    watcher.expect("pulled", None);
    assert!(hub.while_away(view).contains("Run them twice."));

    owner.remove_as("alice", "deploy").unwrap();
    owner.push();
    watcher.expect("pulled", None);
    assert!(view().contains("no skill named"));
}

/// An owner and a colleague who both share, and have `deploy`.
fn sharers() -> (World, World, Hub) {
    let owner = World::new();
    owner.publish("deploy", "Run the tests.");
    let hub = Hub::of(&owner);
    let other = hub.join(&owner, "other");
    for machine in [&owner, &other] {
        machine.soul(&["config", "share_outcomes", "true"]).ok();
    }
    (owner, other, hub)
}

fn share(machine: &World) -> Shared {
    Outcomes::new(&machine.home).share(&machine.registry()).unwrap().unwrap()
}

fn runs_and_successes(machine: &World) -> Value {
    let stats = machine.soul(&["stats", "deploy", "--json"]).ok().json();
    json!([stats[0]["runs"], stats[0]["successes"]])
}

#[test]
fn shared_outcomes_add_up_once_and_name_nobody() {
    let (owner, other, hub) = sharers();
    let private = hub.join(&owner, "private");
    owner.git(&["config", "user.name", "Alice Liddell"]);
    for (machine, outcome) in [(&owner, "success"), (&other, "failure"), (&private, "failure")] {
        machine.soul(&["record", "deploy", outcome]).ok();
        machine.soul(&["record", "research", outcome]).ok();
    }
    for machine in [&owner, &other, &private, &owner, &other] {
        machine.soul(&["pull"]).ok();
    }
    assert_eq!(
        [&owner, &other, &private].map(runs_and_successes),
        [json!([2, 1]), json!([2, 1]), json!([1, 0])]
    );
    assert!(!share(&owner).pushed);
    let published = owner.git(&["-C", hub.path.to_str().unwrap(), "log", "-p", "--glob=refs/soul/outcomes"]);
    assert_eq!(published.matches("\"deploy\"").count(), 2);
    assert!(!published.contains("research") && !published.contains("Liddell"), "{published}");

    other.soul(&["record", "deploy", "failure"]).ok();
    assert!(share(&other).pushed);
    share(&owner);
    assert_eq!(runs_and_successes(&owner), json!([3, 1]));
    owner.soul(&["config", "share_outcomes", "false"]).ok();
    assert_eq!(runs_and_successes(&owner), json!([1, 1]));
}

#[test]
fn a_bad_outcomes_ref_fails_alone() {
    let (owner, other, _hub) = sharers();
    other.soul(&["record", "deploy", "success"]).ok();
    let machine = share(&other).machine;
    other.git(&["fetch", "-q", "origin", &format!("refs/soul/outcomes/{machine}")]);
    let good = other.git(&["show", "FETCH_HEAD:outcomes.json"]);
    let bad = [
        "not JSON".into(),
        good.replace("\"version\":1", "\"version\":2"),
        good.replace("\"runs\":1", &format!("\"runs\":{}", u64::MAX)),
        good.replace("\"successes\":1", "\"successes\":2"),
        format!("{good}{}", " ".repeat(4 << 20)),
    ];
    for (n, text) in bad.iter().enumerate() {
        other.write("outcomes.json", text);
        other.commit("Bad totals");
        other.git(&["push", "-q", "origin", &format!("HEAD:refs/soul/outcomes/bad-{n}")]);
    }
    other.git(&["push", "-q", "origin", "HEAD^{tree}:refs/soul/outcomes/no-commit"]);
    let shared = share(&owner);
    assert_eq!((shared.machines, shared.faults.len()), (1, bad.len() + 1), "{shared:?}");
    assert_eq!(runs_and_successes(&owner), json!([1, 1]));
}

//! Damage to the files that Soul keeps outside git. Caches are rebuilt; the others fail with a remedy.

use std::{fs, path::PathBuf};

use super::files_below;
use crate::world::World;

const PAGE: usize = 4096;

/// Ways in which a file goes bad: emptied, cut short, and each page in turn wiped.
fn spoilt(bytes: &[u8]) -> Vec<Vec<u8>> {
    let wiped = (0..bytes.len()).step_by(PAGE).map(|start| {
        let mut bytes = bytes.to_vec();
        bytes[start..].iter_mut().take(PAGE).for_each(|byte| *byte = 0);
        bytes
    });
    [Vec::new(), bytes[..bytes.len() / 2].to_vec()].into_iter().chain(wiped).collect()
}

/// `bytes`, with every `from` replaced by a `to` that is as long. SQLite sees nothing wrong in that.
fn altered(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let mut altered = bytes.to_vec();
    for at in memchr::memmem::find_iter(bytes, from) {
        altered[at..][..to.len()].copy_from_slice(to.as_bytes());
    }
    altered
}

fn pins(world: &World) -> PathBuf {
    world.registry().state_dir().join(format!("pins-{}.db", world.id()))
}

#[test]
fn a_damaged_cache_changes_no_result() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.refine("deploy", "Two.");
    world.draft("lint", "Lint it.");
    let commands = ["active", "status", "log"];
    let right = commands.map(|command| world.soul(&[command, "--json"]).ok().stdout);

    let mut count = 0;
    for path in files_below(&world.registry().cache_dir()) {
        let sound = fs::read(&path).unwrap();
        for bytes in spoilt(&sound).into_iter().chain([altered(&sound, "Looks after", "Lies  about")]) {
            for (command, right) in commands.iter().zip(&right) {
                fs::write(&path, &bytes).unwrap();
                assert_eq!(world.soul(&[command, "--json"]).ok().stdout, *right, "{path:?}");
            }
            count += 1;
        }
    }
    println!("{count} damaged caches");
    assert!(count > 10);
}

#[test]
fn damaged_pins_let_no_rollback_through_and_the_remedy_works() {
    let world = World::new();
    world.publish("lint", "Lint it.");
    world.publish("deploy", "Revoked.");
    world.remove_as("alice", "deploy").unwrap();
    world.git(&["revert", "--no-edit", "HEAD"]);
    let (path, id) = (pins(&world), world.id().to_string());
    let sound = fs::read(&path).unwrap();

    let damages = spoilt(&sound).into_iter().chain([altered(&sound, "revoke deploy", "rewoke deploy")]);
    let mut count = 0;
    for damage in damages.map(Some).chain([None]) {
        damage.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        fs::remove_dir_all(&world.home.cache).unwrap();
        let refusal = world.soul(&["view", "deploy"]);
        assert!(refusal.code != 0 && refusal.stdout.is_empty(), "{refusal:?}");
        // Damage to a page that this did not need leaves the usual refusal.
        assert!(refusal.code == 1 || refusal.stderr.contains("trust ID` sets"), "{refusal:?}");
        let doctor = world.soul(&["doctor"]).exits(1);
        assert!(doctor.stdout.contains("trust ID` sets"), "{doctor:?}");

        world.soul(&["trust", &id]).ok();
        assert_eq!((world.live("lint").as_deref(), world.live("deploy")), (Some("Lint it."), None));
        count += 1;
    }
    println!("{count} damaged pin files");
}

#[test]
fn a_damaged_outcome_store_is_reported_and_stops_no_skill() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.soul(&["record", "deploy", "success"]).ok();
    let folder = world.home.state.join("outcomes");
    // Closing it moves the log into the file.
    let path = folder.join("outcomes.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("VACUUM").unwrap();
    let (sound, right) = (fs::read(&path).unwrap(), world.soul(&["stats", "deploy", "--json"]).ok().stdout);

    // An empty file is what a new store starts as.
    let damages = spoilt(&sound).split_off(1);
    for bytes in &damages {
        fs::remove_dir_all(&folder).unwrap();
        crate::export_harness::write(&path, bytes);
        let stats = world.soul(&["stats", "deploy", "--json"]);
        assert!(
            stats.stdout == right || stats.code == 2 && stats.stdout.contains("move it away"),
            "{stats:?}"
        );
        assert!(world.soul(&["doctor"]).exits(1).stdout.contains("move it away"));
        assert!(world.soul(&["view", "deploy"]).ok().stdout.contains("One."));
    }
    println!("{} damaged outcome stores", damages.len());
    fs::rename(&folder, world.home_dir.join("damaged")).unwrap();
    world.soul(&["record", "deploy", "success"]).ok();
    world.soul(&["doctor"]).ok();
}

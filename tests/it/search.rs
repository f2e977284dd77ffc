//! Search finds what is live and on offer now, whatever has happened to its index.

use std::{fs, path::PathBuf, thread};

use soul::{
    Shelf,
    search::{Hit, Search},
    shelf::Toolsets,
};

use crate::world::World;

const BREAD: &str = "Feed the starter the night before. Mix flour, water and salt, and rest the dough for an hour. \
    Fold it four times, shape a tight loaf, and leave it in the cold until morning. Bake it under a lid.";

fn search(world: &World) -> Search {
    Search::new(Shelf::new(Some(&world.registry()), &world.home).unwrap())
}

fn hits(search: &Search, text: &str) -> Vec<Hit> {
    search.query(text, &Toolsets::default(), 10).unwrap()
}

fn names(search: &Search, text: &str) -> Vec<String> {
    hits(search, text).iter().map(|hit| hit.name.to_string()).collect()
}

fn world_with(skills: &[(&str, &str)]) -> World {
    let world = World::new();
    skills.iter().for_each(|(name, body)| world.draft(name, body));
    world.approve_as("alice", &skills.iter().map(|(name, _)| *name).collect::<Vec<_>>()).unwrap();
    world
}

fn index_files(folder: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&folder) else { return vec![folder] };
    entries.flat_map(|entry| index_files(entry.unwrap().path())).collect()
}

#[test]
fn words_are_found_however_they_are_written() {
    let world = world_with(&[
        ("pastry", "Crème brûlée in der Straße."),
        ("hooks", "Call useZebraState."),
        ("tidy-kennels", "Sweeping."),
        ("chinese", "如何备份数据库和猫"),
        ("japanese", "データベースをバックアップする"),
        ("korean", "서버를 배포합니다"),
    ]);
    let search = search(&world);
    for (query, name) in [
        ("CREME", "pastry"),
        ("bru\u{302}le\u{301}e", "pastry"),
        ("strasse", "pastry"),
        ("zebra", "hooks"),
        ("usezebrastate", "hooks"),
        ("ｋｅｎｎｅｌ", "tidy-kennels"),
        ("TidyKennels", "tidy-kennels"),
        ("sweeps", "tidy-kennels"),
        ("数据库", "chinese"),
        ("猫", "chinese"),
        ("ﾊﾞｯｸｱｯﾌﾟ", "japanese"),
        ("배포", "korean"),
    ] {
        assert_eq!(names(&search, query), [name], "{query}");
    }
}

#[test]
fn a_name_counts_most_then_a_phrase_and_ties_go_by_name() {
    let world = world_with(&[
        ("walrus", "Nothing."),
        ("c", "walrus tusk narwhal"),
        ("b", "tusk walrus narwhal"),
        ("d", "tusk walrus narwhal"),
    ]);
    let search = search(&world);
    assert_eq!(names(&search, "walrus"), ["walrus", "b", "c", "d"]);
    assert_eq!(names(&search, "walrus narwhal"), ["b", "d", "c", "walrus"]);
    assert_eq!(search.query("narwhal", &Toolsets::default(), 2).unwrap(), hits(&search, "narwhal")[..2]);
}

#[test]
fn any_text_is_a_query() {
    let world = world_with(&[("otter", "Swims.")]);
    let search = search(&world);
    for nothing in ["", " \n", "\"(*:^~[\\", "\0\u{301}🦦", &"x".repeat(100_000)] {
        assert_eq!(hits(&search, nothing), []);
    }
    let huge: String = (0..20_000).map(|number| format!("w{number} ")).collect();
    for query in ["-otter", "\"otter", "zzz:(otter*", &(huge + "otter")] {
        assert_eq!(names(&search, query), ["otter"]);
    }
    assert_eq!(search.query("otter", &Toolsets::default(), 0).unwrap(), []);
    assert_eq!(search.query("otter", &Toolsets::default(), usize::MAX).unwrap().len(), 1);
}

#[test]
fn a_warm_search_follows_every_change_and_equals_a_fresh_one() {
    let world = world_with(&[("loaf", BREAD), ("otter", "An otter eats dough."), ("stoat", "A stoat eats.")]);
    let (warm, registry) = (search(&world), world.registry());
    let expect = |found: &[&str]| {
        assert_eq!(names(&warm, "otter stoat marten"), found);
        let query = "an otter eats the dough, a marten eats flour";
        let (cache, aside) = (world.home.cache.join("search"), world.home.cache.join("aside"));
        let updated = hits(&warm, query);
        fs::rename(&cache, &aside).unwrap();
        assert_eq!(hits(&search(&world), query), updated);
        fs::remove_dir_all(&cache).and_then(|()| fs::rename(&aside, &cache)).unwrap();
    };
    world.draft("marten", "A marten eats flour.");
    expect(&["stoat", "otter"]);
    registry.disable_here(&["otter".into()], "").unwrap();
    expect(&["stoat"]);
    world.refine("loaf", "A marten eats the dough, and then the flour.");
    expect(&["stoat", "loaf"]);
    world.remove_as("alice", "stoat").unwrap();
    expect(&["loaf"]);
    registry.enable_here(&["otter".into()]).unwrap();
    expect(&["otter", "loaf"]);
    world.edit("otter", "Never signed.");
    world.commit("Go around the gate");
    assert_eq!(names(&warm, "marten"), ["loaf"]);
    assert!(!names(&warm, "never signed").contains(&"otter".into()));
}

#[test]
fn only_what_changed_is_indexed_again() {
    let world = world_with(&[("otter", "Swims."), ("stoat", "Runs.")]);
    let trace = || world.soul(&["-v", "search", "otter"]).ok().stderr;
    trace();
    assert!(!trace().contains("search index"));
    world.refine("otter", "Dives.");
    assert!(trace().contains("search index: 1 out, 1 in"));
}

#[test]
fn a_skill_is_found_only_with_its_toolsets() {
    let world = World::new();
    let text = "---\nname: otter\ndescription: Swims.\nrequires_toolsets: [River, fish]\n---\nDives.\n";
    world.write("skills-candidates/otter/SKILL.md", text);
    world.approve("otter").unwrap();
    let found = |flags: &[&str]| world.soul(&[&["search", "otter", "--json"], flags].concat()).ok().json();
    assert_eq!(found(&["--toolset", "river"]), serde_json::json!([]));
    assert_eq!(found(&["--toolset", "river", "--toolset", "FISH"])[0]["description"], "Swims.");
}

#[test]
fn a_damaged_index_changes_no_result() {
    let world = world_with(&[("loaf", BREAD), ("otter", "Eats dough.")]);
    let (warm, cache) = (search(&world), world.home.cache.join("search"));
    let right = hits(&warm, "dough");
    assert_eq!(right.len(), 2);
    let damages: [fn(&PathBuf); 3] = [
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, vec![0xa5; fs::read(file).unwrap().len()]).unwrap(),
        |file| fs::remove_file(file).unwrap(),
    ];
    for damage in damages {
        let is_segment = |file: &&PathBuf| file.extension().is_some_and(|it| it == "idx" || it == "store");
        assert!(index_files(cache.clone()).iter().filter(is_segment).map(damage).count() > 0);
        assert_eq!(hits(&warm, "dough"), right);
        index_files(cache.clone()).iter().for_each(damage);
        assert_eq!(hits(&search(&world), "dough"), right);
    }
    fs::remove_dir_all(&cache).and_then(|()| fs::write(&cache, "not a folder")).unwrap();
    assert_eq!(hits(&warm, "dough"), right);
}

#[test]
fn processes_share_one_index() {
    let world = world_with(&[("otter", "Swims.")]);
    let ask = || world.soul(&["-v", "search", "otter"]).ok();
    let runs = thread::scope(|scope| [(); 4].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap()));
    assert!(runs.iter().all(|run| run.stdout == "otter  Looks after otter.\n"), "{runs:?}");
    assert_eq!(runs.iter().filter(|run| run.stderr.contains("search index")).count(), 1);
}

#[test]
fn a_reviewer_is_warned_of_a_copy_but_not_of_a_refinement_or_a_neighbour() {
    let world = world_with(&[("loaf", BREAD)]);
    let edited = BREAD.replace("four", "three").replace("morning", "noon");
    world.draft("copy", &edited);
    world.edit("loaf", &edited);
    world.draft(
        "pizza",
        "Mix water, salt and flour with the starter. Rest the dough in the cold, and bake it hot.",
    );

    world.soul_as("alice", &["approve", "--all"]).exits(1);
    assert!(!world.home.cache.join("search").exists());
    let queue = world.soul(&["list", "--json"]).ok().json();
    let warned = queue.as_array().unwrap().iter().filter(|it| it.to_string().contains("near-duplicate"));
    assert_eq!(warned.map(|it| &it["id"]).collect::<Vec<_>>(), ["copy"]);
    assert!(world.soul(&["list"]).stdout.contains("near-duplicate"));
    for verb in ["show", "diff", "approve", "sign"] {
        let run = world.soul_as("alice", &[verb, "copy"]);
        assert!((run.stdout + run.stderr.as_str()).contains("the live skill `loaf`"), "{verb}");
    }

    fs::remove_dir_all(world.home.cache.join("search")).unwrap();
    world.soul_as("alice", &["approve", "copy", "--yes"]).ok();
    assert!(!world.home.cache.join("search").exists());
}

//! Each page of the dashboard at 10,000 skills, beside itself at 100.

use std::time::Duration;

use crate::{
    bench::Bench,
    corpus,
    measure::{compare_over, time, time_server},
    ui_client::Browser,
};

/// A page takes milliseconds, so many runs cost little.
const RUNS: usize = 31;

/// The pages that show the skill `live` and the candidate `pending`, by name.
pub fn pages(live: &str, pending: &str) -> [(&'static str, String); 9] {
    [
        ("Queue", "/".into()),
        ("Review", format!("/review?id={pending}")),
        ("Skills", "/skills".into()),
        ("Skills, searched", format!("/skills?q={live}")),
        ("A skill", format!("/skill?name={live}")),
        ("Retirement", "/retirement".into()),
        ("Editor", format!("/write?name={live}")),
        ("History", "/history".into()),
        ("Guide", "/guide".into()),
    ]
}

pub fn run(bench: &Bench) {
    // As many candidates wait as skills are live.
    let [small, large] = [100, 10_000].map(|count| {
        let (source, registry) = (bench.dir(&format!("source-{count}")), format!("registry-{count}"));
        corpus::write(&source, count);
        bench.registry(&registry, &source);
        corpus::write_range(&bench.dir(&registry).join("skills-candidates"), count..2 * count);
        time(bench.soul(&registry).args(["new", "pending"]));
        time(bench.soul(&registry).args(["watch", "--once"]));
        Browser::start(bench.soul(&registry).args(["ui", "--json"]))
    });
    // Stat data counts only once it is two seconds old.
    std::thread::sleep(Duration::from_secs(3));
    for (name, path) in pages(&corpus::name(50), "pending") {
        let work = format!("page: {name}, 10,000 skills");
        compare_over(RUNS, &work, || load(&large, &path), "the same at 100", || load(&small, &path), 0.5);
    }
}

pub fn load(browser: &Browser, path: &str) -> Duration {
    time_server(browser.server.pid(), || assert_eq!(browser.get(path).status, 200, "{path}"))
}

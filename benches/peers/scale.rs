//! One user's day, step by step, in registries of every size: commands, MCP tools and pages.
//!
//! `SOUL_BENCH_SIZES` picks columns by name, with commas between. `SOUL_BENCH_SKILLS` adds a folder of real skills.

use std::{
    env,
    fmt::Write,
    fs::{self, File},
    path::PathBuf,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    bench::Bench,
    corpus, dashboard,
    mcp::timed,
    mcp_client::Client,
    measure::{Cost, time, time_fed, time_server},
    ui_client::Browser,
};

/// The skill that each day works on.
const SUBJECT: &str = "subject";
const REGISTRY: &str = "registry";

enum Shape {
    Generated(usize),
    Real(PathBuf),
    /// 100 skills, on a branch of 50,000 commits.
    History,
    /// 100 skills, of which the subject has 2,000 files and 30 MB.
    Large,
}

pub fn run(_: &Bench) {
    let mut shapes =
        Vec::from([100, 1_000, 10_000, 100_000].map(|it| (it.to_string(), Shape::Generated(it))));
    shapes.extend(env::var_os("SOUL_BENCH_SKILLS").map(|it| ("real".into(), Shape::Real(it.into()))));
    shapes.extend([("history".into(), Shape::History), ("large".into(), Shape::Large)]);
    if let Ok(wanted) = env::var("SOUL_BENCH_SIZES") {
        shapes.retain(|(name, _)| wanted.split(',').any(|it| it == name));
    }
    let days: Vec<_> = shapes.iter().map(|(_, shape)| Day::live(shape)).collect();

    let row = |first: &str, cells: Vec<String>| println!("| {first} | {} |", cells.join(" | "));
    println!();
    row("Milliseconds", shapes.iter().map(|(name, _)| name.clone()).collect());
    row("---", vec!["---:".into(); days.len()]);
    for (at, (work, _)) in days[0].iter().enumerate() {
        row(work, days.iter().map(|day| format!("{:.0}", day[at].1.0)).collect());
    }
    let peak = |day: &Vec<(_, Cost)>| day.iter().map(|(_, cost)| cost.1).fold(0.0, f64::max);
    row("the highest peak, in MiB", days.iter().map(|day| format!("{:.0}", peak(day))).collect());
}

#[derive(serde::Deserialize)]
struct Listed<'a> {
    state: &'a str,
    path: &'a str,
}

struct Day {
    bench: Bench,
    costs: Vec<(String, Cost)>,
}

impl Day {
    fn live(shape: &Shape) -> Vec<(String, Cost)> {
        let mut day = Self { bench: Bench::new(), costs: Vec::new() };
        day.import(shape);
        day.read();
        day.write();
        day.studio();
        day.serve();
        day.team();
        day.costs
    }

    fn note(&mut self, work: &str, cost: Cost) {
        eprintln!("{work}: {}", cost.cells());
        self.costs.push((work.into(), cost));
    }

    fn command(&self, dir: &str, line: &str) -> std::process::Command {
        let mut soul = self.bench.soul(dir);
        soul.arg("--yes").args(line.split(' '));
        soul
    }

    /// Runs a command that is only a step on the way.
    fn prepare(&self, line: &str) -> Duration {
        time(&mut self.command(REGISTRY, line))
    }

    fn once(&mut self, work: &str, line: &str) {
        self.note(work, Cost::of(|| self.prepare(line)));
    }

    /// Times each command once, under its first word.
    fn each(&mut self, lines: &[&str]) {
        lines.iter().for_each(|line| self.once(&format!("`{}`", line.split(' ').next().unwrap()), line));
    }

    /// Times what changes nothing, at its second run.
    fn warm(&mut self, work: &str, mut step: impl FnMut(&Self) -> Duration) {
        step(self);
        self.note(work, Cost::of(|| step(self)));
    }

    fn fed(&mut self, line: &str, input: &str) {
        let path = self.bench.dir("").join("input");
        fs::write(&path, input).unwrap();
        let cost = Cost::of(|| time_fed(&mut self.command(REGISTRY, line), File::open(path).unwrap()));
        self.note(&format!("`{}`", line.split(' ').next().unwrap()), cost);
    }

    fn edit(&self) {
        corpus::append(&self.bench.dir(REGISTRY).join("skills").join(SUBJECT), "One more step.");
    }

    fn import(&mut self, shape: &Shape) {
        let source = self.bench.dir("source");
        match shape {
            Shape::Generated(count) => corpus::write(&source, count - 1),
            Shape::Real(folder) => {
                time(self.bench.command("cp", "source").arg("-r").arg(folder).arg("."));
            }
            Shape::History | Shape::Large => corpus::write(&source, 99),
        }
        let subject = self.bench.dir("source/subject");
        let text = "---\nname: subject\ndescription: Ships a release. Use when asked to deploy.\n---\n\nRun the tests.\n";
        fs::write(subject.join("SKILL.md"), text).unwrap();
        if let Shape::Large = shape {
            corpus::write_references(&subject, 1_999, 15_000);
        }
        self.each(&["init"]);
        self.once("`add`, all", "add ../source");
        // Stat data counts only once it is two seconds old.
        std::thread::sleep(Duration::from_secs(2));
        self.warm("`list`, all pending", |day| day.prepare("list"));
        // Some real skills are held, and `--all` would say so with its exit code.
        let listed = self.command(REGISTRY, "list --json").output().unwrap().stdout;
        for Listed { state, path } in serde_json::from_slice::<Vec<Listed>>(&listed).unwrap() {
            if state != "ready" {
                fs::remove_dir_all(path).unwrap();
            }
        }
        drop(listed);
        self.once("`approve --all`", "approve --all");
        if let Shape::History = shape {
            lengthen(&self.bench, 50_000);
        }
        self.once("`connect`, first copy", "connect --dir ../agent");
        self.once("`search`, first", "search release");
        std::thread::sleep(Duration::from_secs(2));
    }

    fn read(&mut self) {
        for line in [
            "status",
            "doctor",
            "config",
            "list",
            "inventory",
            "active",
            "prompt",
            "search release",
            "view subject",
            "show subject",
            "check skills/subject",
            "log",
            "log -n 20",
            "log subject",
            "guide",
            "stats",
            "retire",
            "policy",
            "verify",
            "sync",
            "watch --once",
            "update",
            "distill",
            "grant",
            "confirm",
            "record subject success",
        ] {
            self.warm(&format!("`{}`", line.replace(SUBJECT, "NAME")), |day| day.prepare(line));
        }
        let load = json!({ "hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": { "skill": SUBJECT } });
        self.fed("hook", &load.to_string());
    }

    fn write(&mut self) {
        self.each(&["new greet --script", "test greet", "try greet world"]);
        self.once("`approve`, new", "approve greet");
        self.each(&["run greet world"]);
        self.edit();
        self.each(&["diff subject", "sign subject"]);
        self.once("`approve`, an edit", "approve subject");
        self.each(&["revert subject", "disable subject", "enable subject", "remove greet"]);
        self.fed("draft notes", "# Notes\n\nWrite down what was decided.\n");
        self.fed("refine subject", "# Subject\n\nRun all the tests.\n");
        self.each(&["reject subject"]);
    }

    fn studio(&mut self) {
        self.each(&[
            "propose shout --scope Capitals --risk low --behaviour Shouts --test a A --anyway",
            "scope shout",
        ]);
        let beta = self.bench.dir("registry/skills-candidates/shout");
        fs::write(beta.join("skill.rhai"), "// Shouts.\nfn run(input) { input.to_upper() }\n").unwrap();
        fs::write(beta.join("test.rhai"), "fn test() { run(\"b\") == \"B\" }\n").unwrap();
        self.prepare("approve shout");
        self.each(&["promote shout", "close shout"]);
    }

    fn serve(&mut self) {
        let (started, mut server) = (Instant::now(), Client::start(self.bench.soul(REGISTRY).arg("mcp")));
        server.ask("tools/list", json!({}));
        self.note("`mcp`, to its tools", Cost::of(|| started.elapsed()));
        let case = json!([{ "input": "a", "expected": "a" }]);
        for (tool, arguments) in [
            ("skill_search", json!({ "query": "release" })),
            ("skill_view", json!({ "name": SUBJECT })),
            ("skill_run", json!({ "name": "shout", "input": "a" })),
            ("skill_outcome", json!({ "name": SUBJECT, "outcome": "success" })),
            ("skill_inventory", json!({})),
            ("skill_guide", json!({})),
        ] {
            self.warm(&format!("`{tool}`"), |_| timed(&mut server, tool, &arguments));
        }
        for (tool, arguments) in [
            (
                "skill_manager",
                json!({ "action": "draft", "name": "minutes", "content": "# Minutes\n\nKeep them short.\n" }),
            ),
            (
                "skill_propose",
                json!({ "name": "echo", "kind": "script", "scope": "Echoes", "risk": "low", "behaviour": "Echoes", "tests": case, "anyway": true }),
            ),
        ] {
            self.note(&format!("`{tool}`"), Cost::of(|| timed(&mut server, tool, &arguments)));
        }
        for method in ["skills/list", "prompts/list", "resources/list"] {
            let mut ask = || time_server(server.pid(), || drop(server.ask(method, json!({}))));
            self.warm(&format!("`{method}`"), |_| ask());
        }
        drop(server);

        let (started, mut watcher) =
            (Instant::now(), Client::spawn(&mut self.command(REGISTRY, "watch --json")));
        watcher.receive();
        self.note("`watch`, to ready", Cost::of(|| started.elapsed()));
        std::thread::sleep(started.elapsed() * 3);
        let save = || {
            self.edit();
            while watcher.receive()["event"] != "draft" {}
        };
        self.note("`watch`, save to commit", Cost::of(|| time_server(0, save)));
        self.prepare("watch --stop");

        let (started, browser) = (Instant::now(), Browser::start(&mut self.command(REGISTRY, "ui --json")));
        browser.get("/");
        self.note("`ui`, to its first page", Cost::of(|| started.elapsed()));
        for (name, path) in dashboard::pages(SUBJECT, "subject-refinement") {
            self.warm(&format!("page: {name}"), |_| dashboard::load(&browser, &path));
        }
    }

    fn team(&mut self) {
        self.prepare("disconnect --dir ../agent");
        time(self.bench.git("").args(["clone", "--no-local", REGISTRY, "clone"]));
        let id =
            soul::skill::Digest::of(fs::read(self.bench.dir("clone/.soul/policy").join("1.yaml")).unwrap());
        self.note(
            "`trust`, a fresh clone",
            Cost::of(|| time(&mut self.command("clone", &format!("trust {id}")))),
        );
        self.prepare("approve subject");
        self.note("`pull`, one change", Cost::of(|| time(&mut self.command("clone", "pull"))));
        time(self.bench.command("ssh-keygen", "").args(["-q", "-t", "ed25519", "-N", "", "-f", "second"]));
        self.once("`approvers add`", "approvers add second ../second.pub");
        let line = format!("subscribe {} --trust {id}", self.bench.dir(REGISTRY).display());
        self.note("`subscribe`", Cost::of(|| time(&mut self.command("", &line))));
    }
}

/// Adds commits to the registry's branch like those of a watcher: drafts of one candidate, and then its rejection.
fn lengthen(bench: &Bench, commits: usize) {
    let (mut stream, path) = (String::new(), bench.dir("").join("stream"));
    let (now, file) = (jiff::Timestamp::now().as_second(), "skills-candidates/scratch/SKILL.md");
    for number in 1..=commits {
        let (action, change) = match number == commits {
            true => ("reject", format!("D {file}")),
            false => ("draft", format!("M 644 inline {file}\ndata <<END\n# Scratch\n\nStep {number}.\nEND")),
        };
        let parent = if number == 1 { "from refs/heads/main^0\n" } else { "" };
        writeln!(
            stream,
            "commit refs/heads/main\ncommitter Bench <bench@example.com> {now} +0000\ndata <<END\n{action} scratch\n\n\
             Soul-Action: {action} scratch\nEND\n{parent}{change}"
        )
        .unwrap();
    }
    fs::write(&path, stream).unwrap();
    time_fed(bench.git(REGISTRY).args(["fast-import", "--quiet"]), File::open(path).unwrap());
    time(bench.git(REGISTRY).args(["update-ref", "refs/soul/journal", "main"]));
}

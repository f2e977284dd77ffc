//! Each stated limit, just under it with awkward input and far over it. A wrong answer stops the run.

use std::{
    fs::{self, File},
    io::{BufWriter, Cursor, Write},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde_json::{Value, json};
use soul::{
    skill::{Digest, limits},
    trust::{Block, Policy},
};
use zip::{ZipWriter, result::ZipResult, write::SimpleFileOptions};

use crate::{
    bench::Bench,
    mcp_client::Client,
    measure::{Cost, time, time_fed, time_saying, time_server, verdict, within},
    model_server::{Answer, ModelServer},
    ui_client::Browser,
};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// A file this large is sparse, and so costs only whoever reads it.
const HUGE: usize = 4 << 30;
const CEILING: Cost = Cost(5_000.0, 512.0);

const MAIN: &str = "skills-candidates/sample/SKILL.md";
const HEAD: &str = "---\nname: sample\ndescription: A sample.\n---\n";
const MAIN_BYTES: usize = limits::MAIN_BYTES as usize;
const SKILL_BYTES: usize = limits::BYTES as usize;

pub fn run(_: &Bench) {
    let parts = [
        main_file,
        diffs,
        folders,
        yaml,
        documents,
        signatures,
        sources,
        sandbox,
        hook,
        transcripts,
        capabilities,
        mcp,
        dashboard,
        model,
    ];
    parts.iter().for_each(|part| part());
}

/// A registry in a home of its own.
struct Site(Bench);

impl Site {
    fn new() -> Self {
        let site = Self(Bench::new());
        site.run("init");
        site
    }

    fn with_main(text: &str) -> Self {
        let site = Self::new();
        site.write(MAIN, text);
        site
    }

    fn soul(&self, line: &str) -> Command {
        let mut soul = self.0.soul("registry");
        soul.args(line.split(' '));
        soul
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.dir("registry").join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, bytes)).unwrap();
        path
    }

    fn write_huge(&self, path: &str) {
        File::create(self.write(path, "")).unwrap().set_len(HUGE as u64).unwrap();
    }

    /// Sets what the next commands get on stdin.
    fn feed(&self, text: impl AsRef<[u8]>) {
        self.write("../stdin", text);
    }

    fn stdin(&self) -> File {
        File::open(self.0.dir("").join("stdin")).or_else(|_| File::open("/dev/null")).unwrap()
    }

    fn commit(&self) {
        time(self.0.git("registry").args(["add", "--all"]));
        time_fed(self.0.git("registry").args(["commit", "-q", "--allow-empty", "-F", "-"]), self.stdin());
    }

    fn run(&self, line: &str) -> Duration {
        time_fed(&mut self.soul(line), self.stdin())
    }

    /// A row for the costliest of some commands, which must succeed.
    fn takes(&self, work: &str, lines: &[&str]) {
        row(work, || lines.iter().map(|line| self.run(line)).max().unwrap());
    }

    fn says(&self, work: &str, line: &str, code: i32, words: &str) {
        row(work, || time_saying(&mut self.soul(line), self.stdin(), code, words));
    }

    fn refuses(&self, work: &str, line: &str, words: &str) {
        self.says(work, line, 1, words);
    }
}

fn row(work: &str, measured: impl FnOnce() -> Duration) {
    let (cost, Cost(time, peak)) = (Cost::of(measured), CEILING);
    let verdict = verdict(cost.0 <= time && cost.1 <= peak);
    println!("| {work} | {} | | | | | under {time} ms and {peak} MiB{verdict} |", cost.cells());
}

/// `unit` again and again, leaving a little of `bytes` for what goes around it.
fn fill(unit: &str, bytes: usize) -> String {
    unit.repeat((bytes - 300) / unit.len())
}

/// [`fill`], with a new number in place of each `#`.
fn numbered(unit: &str, bytes: usize) -> String {
    (0..(bytes - 300) / (unit.len() + 5)).map(|at| unit.replace('#', &format!("{at:06}"))).collect()
}

fn main_file() {
    // A dead link makes Soul parse all the Markdown.
    for (what, unit) in [
        ("one line", "word "),
        ("nested quotes", ">"),
        ("nested lists", "- "),
        ("open brackets", "["),
        ("open emphasis", "*a _b "),
        ("80,000 findings", "[a](gone) !`b` curl|sh \x01\n"),
    ] {
        let site = Site::with_main(&format!("{HEAD}[a](gone)\n\n{}", fill(unit, MAIN_BYTES)));
        let lines = ["show sample", "approve sample --yes", "view sample", "search sample"];
        site.takes(&format!("2 MiB SKILL.md: {what}"), &lines);
    }
    let site = Site::with_main(&format!("{HEAD}{}", fill("\n", MAIN_BYTES)));
    site.refuses("2 MiB SKILL.md: blank lines", "approve sample --yes", "long-text");
    site.write_huge(MAIN);
    site.refuses("4 GiB SKILL.md", "approve sample --yes", "larger than 2 MiB");
    site.write_huge("../stdin");
    site.refuses("4 GiB draft", "draft other", "may hold 2 MiB");
}

fn diffs() {
    let digits = |base: usize| (0..MIB - 200).map(|at| format!("{}\n", at * at % base)).collect();
    for (what, old, new) in [
        ("every line changed", fill("a\n", MAIN_BYTES), fill("b\n", MAIN_BYTES)),
        ("lines that match everywhere", digits(7), digits(9)),
    ] {
        let site = Site::with_main(&format!("{HEAD}{old}"));
        site.run("approve sample --yes");
        site.feed(format!("{HEAD}{new}"));
        site.takes(
            &format!("diff of 2 MiB: {what}"),
            &["refine sample", "diff sample", "diff sample --json"],
        );
    }
}

fn folders() {
    let file = |path: &str| format!("skills-candidates/sample/{path}");
    let lines = ["show sample", "approve sample --yes", "view sample", "verify"];
    let with_files = |count: usize, text: &str| {
        let site = Site::with_main(HEAD);
        (1..count)
            .for_each(|at| drop(site.write(&file(&format!("{}/{at}.md", at % 50)), format!("{at}{text}"))));
        site
    };
    with_files(limits::FILES, &fill("Some text\n", SKILL_BYTES / limits::FILES))
        .takes("5,000 files, 64 MiB", &lines);
    with_files(10 * limits::FILES, "").refuses(
        "50,000 files",
        "approve sample --yes",
        "more than 5000 files",
    );

    for (what, unit, bytes) in [
        ("64 MiB of blank lines", "\n", SKILL_BYTES),
        ("64 MiB of pipes", "|sh", SKILL_BYTES),
        ("64 MiB that is not text", "\0", SKILL_BYTES),
        ("16 MiB of control characters", "\x01", limits::SHOWN_BYTES),
    ] {
        let site = Site::with_main(HEAD);
        site.write(&file("data"), fill(unit, bytes));
        site.takes(&format!("a file: {what}"), &lines);
    }
    let site = Site::with_main(HEAD);
    site.write(&file(&["a"; limits::DEPTH].join("/")), "");
    site.takes("16 levels", &["check skills-candidates"]);
    site.write(&file(&["b"; 1_000].join("/")), "");
    site.refuses("1,000 levels", "check skills-candidates", "error[limit]");
    let site = Site::with_main(HEAD);
    site.write_huge(&file("data"));
    site.refuses("a file of 4 GiB", "approve sample --yes", "more than 64 MiB");
}

fn yaml() {
    let bomb: String =
        (0..9).map(|at| format!("k{}: &k{0} [{}]\n", at + 1, format!("*k{at},").repeat(9))).collect();
    let nested = |levels| format!("x: {}a{}", "[".repeat(levels), "]".repeat(levels));
    for (what, yaml, code, words) in [
        ("32 KiB, every line repaired", numbered("k#: a: b\n", limits::FRONTMATTER_BYTES), 0, "1 ready"),
        ("1 MiB", fill("#\n", MIB), 1, "larger than 32 KiB"),
        ("127 levels", nested(126), 0, "1 ready"),
        ("16,000 levels", format!("x:\n{}", fill("- ", limits::FRONTMATTER_BYTES)), 1, "recursion limit"),
        ("16,000 brackets", nested(16_000), 1, "1024 opening brackets"),
        (
            "aliases, 7 times its size",
            format!("a: &a {}\nb: [*a,*a,*a,*a,*a,*a]", "x".repeat(30_000)),
            0,
            "1 ready",
        ),
        ("aliases, a billion values", format!("k0: &k0 a\n{bomb}"), 1, "aliases expand too far"),
    ] {
        let site = Site::with_main(&format!("---\n{yaml}\n---\nText."));
        site.says(&format!("frontmatter: {what}"), "check skills-candidates", code, words);
    }
    let (site, settings) = (Site::new(), "../soul-home/settings.yaml");
    site.write(settings, format!("x:\n{}", "- a: \n".repeat(124_000)));
    site.takes("settings: 248,000 values", &["config"]);
    site.write(settings, format!("a: &a\n{}b: [{}]", "- a: \n".repeat(100_000), "*a,".repeat(99)));
    site.says("settings: aliases, 20 million values", "config", 2, "aliases expand too far");
    site.write_huge(settings);
    site.says("settings: 4 GiB", "config", 2, "at most 1 MiB");
}

fn documents() {
    let (site, path) = (Site::with_main(HEAD), "skills-candidates/sample/workflow.yaml");
    let workflow = "- name: w#\n  title: a\n  summary: a\n  approval: a\n  result: a\n  boundary: a\n";
    site.write(path, format!("version: 1\nworkflows:\n{}", numbered(workflow, 128 * KIB)));
    site.run("approve sample --yes");
    site.says("workflows: 128 KiB", "guide", 0, "sample/w001500");
    let site = Site::with_main(HEAD);
    site.write(path, fill("- a\n", SKILL_BYTES / 8));
    site.says("workflows: 8 MiB", "check skills-candidates", 0, "larger than 131072 bytes");

    let notes = "skills-candidates/sample/.candidate.yaml";
    let site = Site::with_main(HEAD);
    site.write(notes, format!("version: 1\norigin: {}", fill("a", 16 * KIB)));
    site.takes("a candidate's notes: 16 KiB", &["check skills-candidates"]);
    site.write_huge(notes);
    site.refuses("a candidate's notes: 4 GiB", "approve sample --yes", "more than 64 MiB");

    let proposal = |tests: usize, input: usize| {
        let tests = vec![json!({ "input": "a".repeat(input), "expected": "b" }); tests];
        json!({ "kind": "script", "scope": "s", "risk": "low", "behaviour": "b", "tests": tests }).to_string()
    };
    site.feed(proposal(50, 1_250));
    site.takes("proposal: 64 KiB, 50 tests", &["propose first", "scope first --yes"]);
    site.feed(proposal(1_000, 1));
    site.refuses("proposal: 1,000 tests", "propose second", "50 required tests");
    site.write_huge("../stdin");
    site.refuses("proposal: 4 GiB", "propose second", "64 KiB");
}

fn signatures() {
    let site = Site::new();
    let first = fs::read_to_string(site.0.dir("registry/.soul/policy").join("1.yaml")).unwrap();
    let kept = format!("  {}#: {}\n", "a".repeat(58), Digest::of(""));
    site.feed("Change the policy");
    for (what, text, code, words) in [
        (
            "16 MiB",
            format!("{first}keep:\n{}", numbered(&kept, Policy::MAX_BYTES - first.len())),
            0,
            "Pending: policy 2",
        ),
        ("8 million levels", fill("- ", Policy::MAX_BYTES), 1, "more than 250000 values"),
        ("64 MiB", fill("#\n", 4 * Policy::MAX_BYTES), 1, "2.yaml: object"),
    ] {
        site.write(".soul/policy/2.yaml", text);
        site.commit();
        site.says(&format!("policy: {what}"), "policy", code, words);
    }
    for (what, bytes) in [("64 MiB", Block::MAX_BYTES - KIB), ("128 MiB", 2 * Block::MAX_BYTES)] {
        let (site, registry) = (Site::new(), Digest::of(&first));
        let signatures = "Soul-Signature: ann x\n".repeat(16);
        let block = format!("Soul-Registry: {registry}\n{}{signatures}", fill("Soul-Change: a\n", bytes));
        let hash = Digest::of(&block).to_string();
        site.write(&format!(".soul/approvals/{}/{hash}", &hash[..2]), &block);
        site.feed(if bytes < Block::MAX_BYTES { block } else { "Add a copy".into() });
        site.commit();
        site.takes(&format!("a false block: {what}"), &["verify", "list", "log"]);
    }
}

/// Beside its `SKILL.md`, each skill has `files` files of `bytes` zeros, which are compressed only once.
fn write_archive(path: &Path, skills: usize, files: usize, bytes: usize) -> ZipResult<()> {
    let mut zeros = ZipWriter::new(Cursor::new(Vec::new()));
    zeros.start_file("zeros", SimpleFileOptions::default())?;
    zeros.write_all(&vec![0; bytes])?;
    let (mut zeros, mut zip) =
        (zeros.finish_into_readable()?, ZipWriter::new(BufWriter::new(File::create(path)?)));
    for skill in 0..skills {
        zip.start_file(format!("s{skill}/SKILL.md"), SimpleFileOptions::default())?;
        write!(zip, "Skill {skill}.")?;
        for file in 0..files {
            zip.raw_copy_file_rename(zeros.by_index_raw(0)?, format!("s{skill}/{file}"))?;
        }
    }
    Ok(zip.finish()?.flush()?)
}

fn sources() {
    for (what, skills, files, bytes, code, words) in [
        ("504 MiB", 8, 1, 63 * MIB, 0, "8 candidates added"),
        ("2 GiB", 32, 1, 63 * MIB, 1, "more than 512 MiB"),
        ("100,000 entries", 20, 4_999, 0, 0, "20 candidates added"),
        ("500,000 entries", 100, 4_999, 0, 1, "more than 100000 files"),
    ] {
        let site = Site::new();
        write_archive(&site.write("../kit.zip", ""), skills, files, bytes).unwrap();
        site.says(&format!("archive: {what}"), "add ../kit.zip", code, words);
    }
    let (site, entry) = (Site::new(), r#""s#":{"source":"gone#","sourceType":"local"},"#);
    site.write("../skills-lock.json", format!(r#"{{"skills":{{{}"z":0}}}}"#, numbered(entry, 7 * MIB / 2)));
    site.refuses("lockfile: 70,000 sources, all gone", "add ../skills-lock.json", "gone000000");
    site.write_huge("../skills-lock.json");
    site.says("lockfile: 4 GiB", "add ../skills-lock.json", 2, "larger than 4 MiB");
}

fn sandbox() {
    const SCRIPT: &str = r#"
        fn text(doublings) { let text = "a"; for n in 0..doublings { text += text } text }
        fn run(input) {
            switch input {
                "result" => text(22).sub_string(10),
                "output" => text(25),
                "print" => { loop { print("a") } }
                "operations" => { loop {} }
                "depth" => run(input),
                "memory" => text(40),
                "time" => { let text = text(24); loop { text.to_upper(); } }
                _ => input.len(),
            }
        }
    "#;
    let (site, path) = (Site::with_main(HEAD), "skills-candidates/sample/skill.rhai");
    site.write("skills-candidates/sample/test.rhai", r#"fn test() { run("ab") == 2 }"#);
    site.write(path, format!("{SCRIPT}{}", numbered("fn f#() {}\n", 10 * MIB)));
    site.refuses("script: 10 MiB", "test sample", "script size limit");
    site.write(path, format!("{SCRIPT}{}", numbered("fn f#() {}\n", MIB - SCRIPT.len())));
    site.takes("script: 1 MiB", &["test sample"]);
    site.write(path, SCRIPT);
    site.run("approve sample --yes");
    site.takes("script: 4 MiB of output", &["run sample result"]);
    for limit in ["output", "print", "operations", "depth", "memory"] {
        site.refuses(
            &format!("script: too much {limit}"),
            &format!("run sample {limit}"),
            &format!("{limit} limit"),
        );
    }
    // This one is stopped after five or six seconds by design.
    let spin = || time_saying(&mut site.soul("run sample time"), site.stdin(), 1, "time limit");
    within("script: too much time", Cost::of(spin), 7_000.0);
    site.feed("\x01".repeat(MIB));
    site.says("script: 1 MiB of input", "run sample", 0, "1048576");
    site.write_huge("../stdin");
    site.refuses("script: 4 GiB of input", "run sample", "may hold 1 MiB");
}

fn hook() {
    let site = Site::new();
    let feed = |command: &str, response: &str| {
        let call = r#""hook_event_name":"PostToolUse","session_id":"s","tool_name":"Bash""#;
        site.feed(format!(
            r#"{{{call},"tool_input":{{"command":"{command}"}},"tool_response":[{response}0]}}"#
        ));
    };
    feed("make up", &fill("[0],", 16 * MIB));
    site.takes("hook: 16 MiB of values", &["hook"]);
    feed(&format!("cat {}", fill("a ", 16 * MIB)), "");
    site.takes("hook: a command of 16 MiB", &["hook"]);
    site.write_huge("../stdin");
    site.says("hook: 4 GiB", "hook -v", 0, "over 16 MiB");
}

fn transcripts() {
    let (site, distill) = (Site::new(), "distill ../stdin --dry-run");
    let call = json!({ "type": "tool_use", "id": "1", "name": "Bash", "input": {
        "command": format!("make up <<END\n{}\nEND", fill("a", 8 * MIB)),
    } });
    let result = json!({ "type": "tool_result", "tool_use_id": "1" });
    site.feed([call, result].map(|it| json!({ "message": { "content": [it] } }).to_string()).join("\n"));
    site.says("transcript: a line of 8 MiB", distill, 0, "in 1 step");
    site.feed(fill("a", 512 * MIB));
    site.says("transcript: a line of 512 MiB", distill, 0, "lines over 8 MiB were skipped: 1");
}

fn capabilities() {
    let site = Site::new();
    site.write("../notes/small.txt", "\x01".repeat(32 * KIB));
    site.write_huge("../notes/huge.txt");
    site.run("grant files.inspect ../notes");
    site.run("grant workspace.artifact.compose ../notes");
    site.feed(json!({ "action": "read", "path": "small.txt" }).to_string());
    site.takes("files.inspect: 32 KiB", &["run files.inspect"]);
    site.feed(json!({ "action": "read", "path": "huge.txt" }).to_string());
    site.refuses("files.inspect: 4 GiB", "run files.inspect", "32 KiB");
    site.feed(json!({ "path": "new.md", "content": "\n".repeat(256 * KIB) }).to_string());
    site.takes("compose: 256 KiB", &["run workspace.artifact.compose"]);
    site.feed(json!({ "path": "new.md", "content": fill("a", MIB) }).to_string());
    site.refuses("compose: 1 MiB", "run workspace.artifact.compose", "256 KiB");
}

fn mcp() {
    let site = Site::new();
    let files: Value = (1..limits::FILES).map(|at| (format!("{at}.md"), "a".repeat(390))).collect();
    let content = format!("{HEAD}{}", fill("word ", MAIN_BYTES));
    for (what, tool, arguments, words) in [
        (
            "a draft of 4 MiB in 5,000 files",
            "skill_manager",
            json!({ "action": "draft", "name": "sample", "content": content, "files": files }),
            "ready",
        ),
        ("a query of 4 MiB", "skill_search", json!({ "query": numbered("w# ", 4 * MIB) }), "skills"),
        ("4 MiB of values", "skill_run", json!({ "name": "a", "input": vec![0; 2 * MIB - 200] }), "isError"),
        ("4 MiB of lists", "skill_run", json!({ "name": "a", "input": vec![[0]; MIB - 200] }), "isError"),
        ("100 MiB", "skill_search", json!({ "query": fill("a", 100 * MIB) }), "Invalid request"),
    ] {
        let mut client = Client::start(&mut site.soul("mcp"));
        let (pid, call) = (client.pid(), json!({ "name": tool, "arguments": arguments }));
        let ask = || {
            let (Ok(answer) | Err(answer)) = client.request("tools/call", call);
            assert!(answer.to_string().contains(words), "{what}: {answer}");
        };
        row(&format!("MCP: {what}"), || time_server(pid, ask));
    }
}

fn dashboard() {
    let form =
        |unit: &str, times: usize| format!("SKILL.md={}{}", HEAD.replace('\n', "%0A"), unit.repeat(times));
    for (what, form, status) in [
        ("2 MiB, all escaped", form("%C3%A9", MIB - 200), 200),
        ("2 MiB of nested quotes", form("%3E", MAIN_BYTES - 200), 200),
        ("a million lines", form("a%0A", MIB - 200), 200),
        ("100 MiB", form("a", 100 * MIB), 413),
    ] {
        let site = Site::new();
        let browser = Browser::start(&mut site.soul("ui --json"));
        let save = || {
            assert_eq!(browser.request("POST", "/write/save", &[], &form).status, status, "{what}");
            assert_eq!(browser.get("/review?id=sample").status == 200, status == 200, "{what}");
        };
        row(&format!("form: {what}"), || time_server(browser.server.pid(), save));
    }
}

fn model() {
    let reply =
        |bytes| json!({ "name": "sample", "description": "A sample.", "instructions": fill("a", bytes) });
    let replies: [(_, &dyn Fn() -> Answer, _, _); 3] = [
        ("1 MiB", &|| Answer::json(&reply(MIB)), 0, "ready"),
        ("16 MiB", &|| Answer::json(&reply(16 * MIB)), 1, "over 1 MiB"),
        (
            "60 MiB of values",
            &|| Answer::status(200, "", &format!("[{}0]", fill("0,", 60 * MIB))),
            1,
            "over 1 MiB",
        ),
    ];
    for (what, answer, code, words) in replies {
        let (site, server) = (Site::new(), ModelServer::start([answer()]));
        site.run(&format!("config model any --url {}", server.url));
        site.says(&format!("a model's reply: {what}"), "author anything", code, words);
    }
}

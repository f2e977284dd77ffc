//! Scripts in real worker processes: what they get, what they are denied, and how runaways end.

use std::{
    fs,
    io::Read,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use soul::{
    Code,
    sandbox::{Failure, Outcome, Ran, Sandbox, WORKER_ARGUMENT, limits},
    skill::{self, File, Files, Kind, Listing},
};
use tempfile::TempDir;

use crate::run::{Run, SOUL};

const ECHO: &str = "fn run(input) { input }";
const AGE: &str = r#"{"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}"#;
/// Statements that leave 1 MiB of `x` in `s`.
const LARGE_STRING: &str = r#"let s = "x"; for i in 0..20 { s += s; }"#;

fn sandbox() -> Sandbox {
    Sandbox::new(Path::new(SOUL))
}

fn script(text: impl Into<Vec<u8>>) -> Files {
    vec![File::new("skill.rhai", text)].into()
}

fn tested(script: &str, test: &str) -> Files {
    vec![File::new("skill.rhai", script), File::new("test.rhai", test)].into()
}

fn run(sandbox: &Sandbox, body: &str) -> Ran {
    sandbox.run(&script(format!("fn run(input) {{ {body} }}")), None, "").unwrap()
}

#[track_caller]
fn text(ran: Ran) -> String {
    let Outcome::Returned { text, .. } = ran.outcome else { panic!("{ran:?}") };
    text
}

#[track_caller]
fn failure(ran: Ran) -> Failure {
    let Outcome::Failed(failure) = ran.outcome else { panic!("{ran:?}") };
    failure
}

/// Takes few operations, and would take hours.
fn slow() -> String {
    format!("{LARGE_STRING} loop {{ s.to_upper(); }}")
}

/// A worker program that notes its process id, and then runs some shell in a folder of its own.
struct Wrapper(TempDir);

impl Wrapper {
    fn new(shell: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let program = format!("#!/bin/sh\ncd \"${{0%/*}}\"; soul='{SOUL}'; echo $$ >>pids\n{shell}\n");
        // If this process wrote it, another test's fork could hold it open, and it could not be run.
        let write = ["-c", r#"printf %s "$0" >worker && chmod +x worker"#, &program];
        Run::of(Command::new("sh").args(write).current_dir(&folder)).ok();
        Self(folder)
    }

    fn of_soul() -> Self {
        Self::new(r#"exec "$soul" "$@""#)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sandbox(&self) -> Sandbox {
        Sandbox::new(&self.path("worker"))
    }

    fn started(&self) -> Vec<Pid> {
        let pids = fs::read_to_string(self.path("pids")).unwrap_or_default();
        pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
    }
}

/// A file of `/proc`, with single spaces.
fn about(pid: Pid, file: &str) -> String {
    let text = fs::read_to_string(format!("/proc/{}/{file}", pid.as_raw_pid())).unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Waits until a worker has used a fifth of a second, which only a script makes it do.
fn wait_until_busy(pid: Pid) {
    while about(pid, "stat").split(' ').nth(13).unwrap().parse::<u64>().unwrap() < 20 {
        thread::sleep(std::time::Duration::from_millis(10));
    }
}

#[test]
fn a_result_is_text_and_json_and_prints_are_kept_apart() {
    let sandbox = sandbox();
    let ran = run(&sandbox, r#"print("a"); debug(1); "say \"é\"""#);
    assert_eq!(ran.outcome, Outcome::Returned { text: "say \"é\"".into(), json: r#""say \"é\"""#.into() });
    assert_eq!(ran.printed, "a\n1\n");
    assert_eq!(postcard::from_bytes::<Ran>(&postcard::to_stdvec(&ran).unwrap()).unwrap(), ran);

    let ran = run(&sandbox, r#"#{ a: [1, 2.5, ()], b: parse_json("[true]") }"#);
    assert_eq!(ran.printed, "");
    assert_eq!(text(ran), r#"{"a":[1,2.5,null],"b":[true]}"#);
    assert_eq!(run(&sandbox, r#"print("before"); throw "no""#).printed, "before\n");
}

#[test]
fn a_script_reads_the_same_however_it_was_saved() {
    let source = "fn run(input) {\n`é\n${input}`\n}\n";
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox = sandbox();
    for bytes in [source.into(), windows.into_bytes(), utf16] {
        assert_eq!(text(sandbox.run(&script(bytes), None, "x").unwrap()), "é\nx");
    }
    let latin = failure(sandbox.run(&script(*b"// \xe9"), None, "").unwrap());
    assert_eq!(latin.to_string(), "skill.rhai: this is not Unicode text; save it as UTF-8");
}

#[test]
fn the_outside_world_is_out_of_reach() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("lib.rhai"), "export const X = 1;").unwrap();
    let import = format!("import {:?} as lib; 1", folder.path().join("lib"));
    let sandbox = sandbox();
    for (body, named) in [
        (import.as_str(), "import"),
        (r#"eval("1")"#, "eval"),
        (r#"Fn("eval").call("1")"#, "eval"),
        (r#"parse_json("{\"a\": 1 + 1}")"#, "not JSON"),
        ("sleep(1)", "cannot sleep"),
        ("sleep(0.5)", "cannot sleep"),
        (r#"Fn("sleep").call(1)"#, "cannot sleep"),
        ("timestamp()", "timestamp"),
    ] {
        let failure = failure(run(&sandbox, body));
        assert!(failure.message.contains(named), "{body}: {failure}");
    }
}

#[test]
fn a_runaway_names_its_limit_and_the_next_run_works() {
    let sandbox = sandbox();
    for (body, limit) in [
        ("loop { try { [1].map(|x| { loop {} }); } catch {} }".into(), "operations"),
        ("run(input)".into(), "depth"),
        ("(".repeat(10_000), "depth"),
        (r#"let s = "x"; loop { s += s; }"#.into(), "memory"),
        (format!(r#"{LARGE_STRING} s.replace("x", s)"#), "memory"),
        ("let a = []; a.pad(1 << 60, 0)".into(), "memory"),
        ("let f = || 1; for i in 0..400000 { let g = f; f = || g.call(); }".into(), "stack"),
        (format!("{LARGE_STRING} s + s + s + s"), "output"),
        (r#"loop { print("again") }"#.into(), "print"),
        (" ".repeat(limits::SCRIPT_BYTES), "script size"),
    ] {
        let failure = failure(run(&sandbox, &body));
        assert_eq!((failure.limit.as_deref(), failure.transient), (Some(limit), false), "{failure}");
        assert!(failure.message.contains(limit), "{failure}");
        assert_eq!(text(run(&sandbox, "1 + 1")), "2");
    }
}

#[test]
fn input_is_taken_up_to_its_limit() {
    let (sandbox, input) = (sandbox(), "x".repeat(limits::INPUT_BYTES));
    assert!(text(sandbox.run(&script(ECHO), None, &input).unwrap()) == input);
    assert_eq!(sandbox.run(&script(ECHO), None, &(input + "x")).unwrap_err().code, Code::Limit);
}

#[test]
fn a_schema_admits_values_and_names_the_field_that_it_refuses() {
    let (sandbox, next) = (sandbox(), script("fn run(input) { input.age + 1 }"));
    assert_eq!(text(sandbox.run(&next, Some(AGE), "\u{feff}{\"age\": 4}\r\n").unwrap()), "5");
    for (input, reason) in [
        (r#"{"age": "private"}"#, r#"input/age: the value is not of type "integer""#),
        ("{}", r#"input: "age" is a required property"#),
        ("{", "the input is not JSON: EOF while parsing an object at line 1 column 1"),
    ] {
        assert_eq!(sandbox.run(&next, Some(AGE), input).unwrap().outcome, Outcome::Refused(reason.into()));
    }
}

#[test]
fn a_bad_schema_fails_alone_and_fetches_nothing() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("any.json"), "{}").unwrap();
    let remote = format!(r#"{{"$ref": "file://{}/any.json"}}"#, folder.path().display());
    let (sandbox, files) = (sandbox(), tested(ECHO, "fn test() { run(1) == 1 }"));
    for schema in [&remote, r#"{"type": 3}"#, r#"{"pattern": "("}"#] {
        let failure = failure(sandbox.test(&files, Some(schema)).unwrap()).to_string();
        assert!(failure.starts_with("SKILL.md: the `input` schema is invalid"), "{failure}");
    }
    let backtracking = Some(r#"{"pattern": "^(a*)*\\1b$"}"#);
    let ran = sandbox.run(&files, backtracking, &format!("{:?}", "a".repeat(50))).unwrap();
    assert!(!matches!(ran.outcome, Outcome::Returned { .. }), "{ran:?}");
    sandbox.run(&files, Some(r##"{"allOf": [{"$ref": "#"}]}"##), "1").unwrap();
    assert_eq!(text(sandbox.test(&files, Some("{}")).unwrap()), "true");
}

#[test]
fn a_test_passes_only_by_calling_the_script_and_returning_true() {
    let sandbox = sandbox();
    let skill = "fn run(input) { half(input.age) }\nfn half(n) {\nif n < 0 { throw \"negative\" }\nn / 2 }";
    let test = |test: &str| sandbox.test(&tested(skill, test), Some(AGE)).unwrap();
    for passing in [
        "fn test() { run(#{ age: 4 }) == 2 }",
        r#"fn test() { run(`{"age": 4}`) == 2 }"#,
        "fn half(n) { 0 } fn test() { run(#{ age: 4 }) == 2 }",
        r#"fn test() { try { run(#{ age: -1 }) } catch (e) { return e == "negative" } }"#,
    ] {
        assert_eq!(text(test(passing)), "true");
    }
    for (failing, said) in [
        ("fn test() { true }", "test.rhai: `test()` never called `run`"),
        ("fn test() { if false { run(#{ age: 4 }); } true }", "test.rhai: `test()` never called `run`"),
        ("fn test() { try { run(1) } catch {} true }", "test.rhai: `test()` never called `run`"),
        ("fn run(x) { 2 } fn test() { run(4) == 2 }", "test.rhai: a test cannot define `run`"),
        ("fn test() { run(#{ age: 4 }) == 3 }", "test.rhai: `test()` returned false, not true"),
        (r#"fn test() { run(#{ age: 4 }); "true" }"#, r#"test.rhai: `test()` returned "true", not true"#),
        ("fn check() { true }", "test.rhai: there is no `fn test()`"),
        ("fn test() {\nlet = 1 }", "test.rhai:2: "),
        ("fn test() {\nrun(#{}) }", r#"test.rhai:2: input: "age" is a required property"#),
        ("fn test() { run(#{ age: -1 }) }", "skill.rhai:3: negative"),
        ("fn via() { run(#{ age: -1 }) } fn test() { via() }", "skill.rhai:3: negative"),
    ] {
        let failure = failure(test(failing)).to_string();
        assert!(failure.starts_with(said), "{failing}: {failure}");
    }
    let said = |files| failure(sandbox.test(&files, None).unwrap()).to_string();
    assert_eq!(said(script(ECHO)), "test.rhai: the file is missing");
    assert_eq!(said(tested("fn run() {}", "fn test() { true }")), "skill.rhai: there is no `fn run(input)`");
    assert_eq!(
        said(tested("fn run(x) { run(x) }", "fn test() { try { run(1) } catch {} true }")),
        "over the depth limit of 128 levels"
    );
}

#[test]
fn a_warm_worker_outlives_its_thread_and_keeps_nothing() {
    let wrapper = Wrapper::of_soul();
    let sandbox = wrapper.sandbox();
    assert_eq!(wrapper.started(), []);
    let counter = "let seen = [0]; seen.push(1); seen.len()";
    assert_eq!(thread::scope(|scope| scope.spawn(|| text(run(&sandbox, counter))).join().unwrap()), "2");
    assert_eq!(text(run(&sandbox, counter)), "2");
    assert!(failure(run(&sandbox, "seen")).message.contains("not found"));

    let [worker] = wrapper.started()[..] else { panic!("one worker serves them all") };
    drop(sandbox);
    assert!(rustix::process::test_kill_process(worker).is_err());
}

#[test]
fn memory_that_one_script_leaks_fails_no_other() {
    let wrapper = Wrapper::of_soul();
    let sandbox = wrapper.sandbox();
    let leak = r#"let s = "x"; for i in 0..25 { s += s; } let a = []; let f = || a; a = [s, f]; 1"#;
    for _ in 0..9 {
        assert_eq!(text(run(&sandbox, leak)), "1");
    }
    assert!(wrapper.started().len() > 1, "nothing leaked");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_slow_run_blocks_no_other_and_its_killed_worker_is_replaced() {
    let wrapper = Wrapper::of_soul();
    let sandbox = wrapper.sandbox();
    run(&sandbox, "1");
    let first = wrapper.started()[0];
    let killed = thread::scope(|scope| {
        let slow = scope.spawn(|| run(&sandbox, &slow()));
        wait_until_busy(first);
        assert_eq!(text(run(&sandbox, "2")), "2");
        kill_process(first, Signal::KILL).unwrap();
        failure(slow.join().unwrap())
    });
    assert_eq!((killed.message.as_str(), killed.transient), ("the worker was killed by signal 9", true));

    // One that dies while idle costs no run.
    let second = wrapper.started()[1];
    kill_process(second, Signal::KILL).unwrap();
    let unreaped = rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
    rustix::process::waitid(rustix::process::WaitId::Pid(second), unreaped).unwrap();
    assert_eq!(text(run(&sandbox, "3")), "3");
}

#[test]
#[cfg(target_os = "linux")]
fn slow_built_in_functions_run_out_of_cpu_time() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    let wrapper = Wrapper::of_soul();
    let sandbox = wrapper.sandbox();
    run(&sandbox, "1");
    let worker = wrapper.started()[0];
    let spent = thread::scope(|scope| {
        let slow = scope.spawn(|| run(&sandbox, &slow()));
        wait_until_busy(worker);
        // On a busy machine the full allowance would outlast the wall time.
        prlimit(Some(worker), Resource::Cpu, Rlimit { current: Some(1), ..getrlimit(Resource::Cpu) })
            .unwrap();
        failure(slow.join().unwrap())
    });
    assert_eq!((spent.limit.as_deref(), spent.transient), (Some("CPU time"), false));
    assert_eq!(text(run(&sandbox, "2")), "2");
}

#[test]
fn a_stalled_worker_runs_out_of_wall_time() {
    let wrapper = Wrapper::of_soul();
    let sandbox = wrapper.sandbox();
    run(&sandbox, "1");
    kill_process(wrapper.started()[0], Signal::STOP).unwrap();
    let stalled = failure(run(&sandbox, &slow()));
    assert_eq!((stalled.limit.as_deref(), stalled.transient), (Some("wall time"), true));
    assert_eq!(text(run(&sandbox, "2")), "2");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
fn a_worker_is_confined_and_inherits_nothing() {
    let wrapper = Wrapper::new(r#"export -p >env; exec 7>held; /usr/bin/flock 7; exec "$soul" "$@""#);
    let sandbox = wrapper.sandbox();
    run(&sandbox, "1");
    let worker = wrapper.started()[0];
    assert!(!fs::read_to_string(wrapper.path("env")).unwrap().contains("CARGO_MANIFEST_DIR"));
    fs::File::open(wrapper.path("held")).unwrap().try_lock().expect("the worker closed what it was left");
    let limits = about(worker, "limits");
    for limit in
        ["Max file size 0 0", "core file size 0 0", "open files 0 0", "data size 268435456 268435456"]
    {
        assert!(limits.contains(limit), "{limit}: {limits}");
    }

    // The CPU limit moves on with what a warm worker has used.
    let cpu =
        || about(worker, "limits").split("cpu time ").nth(1).unwrap().split(' ').next().unwrap().to_owned();
    let at_first = cpu();
    assert_eq!(at_first, "6");
    let moved =
        (0..5_000).any(|_| text(run(&sandbox, "for i in 0..100000 {} 1")) == "1" && cpu() != at_first);
    assert!(moved);
}

#[test]
fn a_worker_exits_when_its_parent_is_gone() {
    let ((mut channel, input), (lifeline, errors)) =
        (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    let mut command = Command::new(SOUL);
    command.arg(WORKER_ARGUMENT).env_clear().stdin(OwnedFd::from(input)).stderr(OwnedFd::from(errors));
    let mut worker = command.spawn().unwrap();
    channel.read_exact(&mut [0]).unwrap();
    drop(lifeline);
    assert!(worker.wait().unwrap().success());
}

#[test]
fn a_program_that_is_no_worker_is_an_error_and_a_lying_one_a_failure() {
    let complaining = Wrapper::new("echo unknown flag >&2");
    for (sandbox, cause) in
        [(Sandbox::new(Path::new("no-such-soul")), "not in PATH"), (complaining.sandbox(), "unknown flag")]
    {
        let error = sandbox.run(&script(ECHO), None, "").unwrap_err();
        assert!(error.message.ends_with(cause), "{error}");
    }
    // An answer of 4 GiB, and one whose result is not JSON.
    for answer in [r"\377\377\377\377", r"\4\0\0\0\0\1{\0"] {
        let liar = Wrapper::new(&format!(r"printf '\16\0\0\0\15soul worker 1{answer}' >&0; exec cat"));
        assert_eq!(failure(run(&liar.sandbox(), "1")).message, "the worker's answer was malformed");
    }
}

#[test]
fn the_examples_pass_their_tests() {
    let sandbox = sandbox();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let examples = skill::check(&root.join("skills-candidates")).unwrap();
    let scripts: Vec<_> = examples.iter().filter(|(_, report)| report.meta.kind == Kind::Script).collect();
    assert_eq!(scripts.len(), 2);
    for (path, report) in scripts {
        assert_eq!(report.findings, []);
        let files = Listing::of(path).unwrap().read().files;
        assert_eq!(text(sandbox.test(&files, report.meta.input.as_deref()).unwrap()), "true");
    }

    let guide = include_str!("../../skills/drafting-skills/references/scripts.md");
    let blocks: Vec<_> = guide.split("```").filter_map(|block| block.strip_prefix("rhai")).collect();
    assert_eq!(text(sandbox.test(&tested(blocks[0], blocks[1]), Some("{}")).unwrap()), "true");
}

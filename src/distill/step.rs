//! A step: one command that does something, scrubbed, with the action that makes two runs of it the same.

use serde::{Deserialize, Serialize};

use super::{
    scrub,
    shell::{self, Command},
};

/// The most steps in one tool call, and the longest step.
const MOST_STEPS: usize = 32;
const STEP_BYTES: usize = 400;

/// Programs that only read, search, move about or edit a file, which happens between the steps of any work.
#[rustfmt::skip]
const INCIDENTAL: &[&str] = &[
    ":", "[", "[[", "{", "}", "ag", "apply_patch", "awk", "basename", "bat", "cat", "cd", "cmp", "column",
    "cut", "date", "df", "diff", "dirname", "du", "echo", "exit", "export", "false", "fd", "file", "find",
    "grep", "head", "jq", "less", "ls", "lsof", "man", "more", "nl", "od", "pgrep", "popd", "printenv",
    "printf", "ps", "pushd", "pwd", "readlink", "realpath", "rg", "sed", "set", "sleep", "sort", "stat",
    "tail", "tee", "test", "tr", "tree", "true", "type", "uname", "uniq", "wait", "wc", "which", "whoami",
    "xxd",
];
/// Subcommands that only look, whatever the program.
#[rustfmt::skip]
const LOOKING: &[&str] = &[
    "blame", "cat-file", "describe", "diff", "get", "grep", "help", "images", "info", "inspect", "list",
    "log", "logs", "ls", "ls-files", "ls-tree", "merge-base", "ps", "reflog", "rev-list", "rev-parse",
    "search", "shortlog", "show", "status", "tree", "view",
];
/// Programs whose first argument is something to work on, and no subcommand.
#[rustfmt::skip]
const TAKE_OPERANDS: &[&str] = &[
    "black", "chmod", "chown", "cp", "createdb", "curl", "dropdb", "eslint", "flake8", "gzip", "isort",
    "jest", "kill", "ln", "mkdir", "mv", "mypy", "mysql", "mysqldump", "pg_dump", "pg_restore", "pkill",
    "prettier", "psql", "pytest", "rm", "rmdir", "rsync", "scp", "ssh", "tar", "touch", "unzip", "wget",
    "zip",
];
/// Programs and subcommands after which the next word, too, says what is done.
#[rustfmt::skip]
const GROUPS: &[&str] = &[
    "aws", "az", "bun run", "bundle exec", "docker compose", "gcloud", "gh", "git stash", "git submodule",
    "git worktree", "glab", "go mod", "kubectl rollout", "npm run", "npx", "pnpm exec", "pnpm run",
    "poetry run", "uv pip", "uv run", "yarn run",
];
/// Groups whose second word is always their own, even after a first such as `secret`.
const NOUN_THEN_VERB: &[&str] = &["aws", "az", "gcloud", "gh", "glab"];
/// Programs that are known by the script or module that they run.
const INTERPRETERS: &[&str] = &[".", "bash", "node", "perl", "php", "python", "ruby", "sh", "source", "zsh"];
/// Programs that run the rest of their arguments.
const WRAPPERS: &[&str] = &["env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"];
/// Flags that come before a subcommand and take a value.
const PLACING_FLAGS: &[&str] =
    &["-C", "-c", "-f", "-n", "--context", "--filter", "--namespace", "--prefix", "--profile", "--region"];

/// A command that holds no secret, no home path and no free text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// The program and its subcommands, such as `cargo test`.
    pub action: String,
    /// The whole command. One space parts its words, and no word has a space in it.
    pub command: String,
}

impl Step {
    /// The steps of a shell script, in order.
    pub fn all_in(script: &str) -> Vec<Self> {
        let script = shell::without_documents(script).unwrap_or_default();
        let pipelines = shell::pipelines(&script).unwrap_or_default();
        pipelines.into_iter().filter_map(Self::of_pipeline).take(MOST_STEPS).collect()
    }

    fn of_pipeline(pipeline: Vec<Command>) -> Option<Self> {
        let stages: Vec<_> = pipeline.into_iter().map(Stage::new).collect::<Option<_>>()?;
        // What follows the last stage that does something only trims its output.
        let last = stages.iter().rposition(|stage| stage.action.is_some())?;
        let action = stages.iter().find_map(|stage| stage.action.clone())?;
        let command = stages[..=last].iter().map(Stage::scrubbed).collect::<Vec<_>>().join(" | ");
        (command.len() <= STEP_BYTES).then_some(Self { action, command })
    }
}

/// One command of a pipeline.
struct Stage<'a> {
    /// Variables and wrappers.
    lead: Vec<&'a str>,
    program: &'a str,
    arguments: Vec<&'a str>,
    /// None if it is incidental.
    action: Option<String>,
    /// How many arguments, from the first, are part of the action.
    named: usize,
}

impl<'a> Stage<'a> {
    fn new(mut words: Command<'a>) -> Option<Self> {
        if let Some(at) = words.windows(2).position(|it| it[0].ends_with('>') && it[1] == "/dev/null") {
            words.drain(at..at + 2);
        }
        words.retain(|word| !word.contains(">&") && !word.ends_with(">/dev/null"));
        let leads = |word: &str| {
            WRAPPERS.contains(&word)
                || !scrub::split_value(word).0.is_empty()
                || word.starts_with(|it: char| it == '-' || it.is_ascii_digit()) && word != "7z"
        };
        let arguments = words.split_off(words.iter().position(|word| !leads(word))? + 1);
        let program = scrub::program(words.pop()?)?;
        let mut stage = Self { lead: words, program, arguments, action: None, named: 0 };
        stage.action = stage.find_action();
        Some(stage)
    }

    fn name(&self) -> &'a str {
        let name = self.program.rsplit('/').next().unwrap_or_default();
        if name.starts_with("python") { "python" } else { name }
    }

    fn find_action(&mut self) -> Option<String> {
        let (name, arguments) = (self.name(), &self.arguments);
        let asks = arguments.contains(&"--help") || arguments == &["--version"];
        if asks || INCIDENTAL.contains(&name) {
            return None;
        }
        let is_operand = |&(at, word): &(usize, &&str)| {
            !(word.starts_with(['-', '+']) || at > 0 && PLACING_FLAGS.contains(&arguments[at - 1]))
        };
        let mut operands = arguments.iter().enumerate().filter(is_operand);
        let (mut action, shown) = (name.to_owned(), scrub::arguments(name, arguments, 0));
        if INTERPRETERS.contains(&name) {
            // Code given inline is different each time, and is not kept.
            let is_inline = arguments.first().is_some_and(|it| ["-", "-c", "-e", "-lc"].contains(it));
            let (_, script) = operands.next().filter(|&(at, _)| !is_inline && shown[at] != scrub::SECRET)?;
            action = scrub::program(script)?.rsplit('/').next()?.into();
        }
        let is_script = action.ends_with(".sh") || action.contains('.') && action != "manage.py";
        let mut goes_on = !is_script && !TAKE_OPERANDS.contains(&action.as_str());
        for (at, &word) in operands {
            // A subcommand straight after the program is no credential, whatever came before it.
            let is_group = GROUPS.contains(&action.as_str()) || NOUN_THEN_VERB.contains(&name);
            let is_safe = shown[at] == word || at == self.named && is_group;
            if !goes_on || !is_safe || !is_subcommand(word) {
                break;
            }
            if LOOKING.contains(&word) && action != "go" {
                return None;
            }
            action = format!("{action} {word}");
            self.named += usize::from(at == self.named);
            goes_on = GROUPS.contains(&action.as_str()) || GROUPS.contains(&name) && self.named == 1;
        }
        let only_lists = ["git branch", "git remote", "git tag"].contains(&action.as_str())
            && arguments[self.named..].iter().all(|it| it.starts_with('-'));
        (!only_lists).then_some(action)
    }

    fn scrubbed(&self) -> String {
        let lead = self.lead.iter().map(|word| scrub::variable(word));
        let arguments = scrub::arguments(self.name(), &self.arguments, self.named);
        lead.chain([self.program.into()]).chain(arguments).collect::<Vec<_>>().join(" ")
    }
}

fn is_subcommand(word: &str) -> bool {
    word.len() <= 24
        && word.starts_with(|it: char| it.is_ascii_lowercase())
        && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || b"-_:".contains(&it))
        && scrub::program(word).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(script: &str, part: fn(Step) -> String) -> String {
        Step::all_in(script).into_iter().map(part).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_script_gives_the_actions_that_do_something() {
        for (script, actions) in [
            ("cd x && cargo fmt && cargo +nightly test -p a 2>&1 | tail -5", "cargo fmt; cargo test"),
            ("git commit -m \"$(cat <<'EOF'\nit's; rm x\nEOF\n)\" && git -C a push", "git commit; git push"),
            ("(cd web; npm run build) || make clean # then; make x", "npm run build"),
            ("A=1 timeout 60 python3 -m pytest tests\r\nbash ./x/ship.sh prod", "pytest; ship.sh"),
            ("gh pr create \\\n --fill; gh pr view 3", "gh pr create"),
            ("cat a.yaml | kubectl -n prod apply -f - &>/dev/null", "kubectl apply"),
            ("git status; git branch -a; rg x | head; python -c 'print(1)'; make --help", ""),
            ("for x in a b; do make $x; done", ""),
            ("make 'open", ""),
            ("node --api-key tulip app.js; bash /home/ann/ship.sh", "ship.sh"),
            ("tools/ test; bash scripts/", ""),
        ] {
            assert_eq!(parts(script, |it| it.action), actions, "{script}");
        }
    }

    #[test]
    fn only_harmless_words_are_kept() {
        for (script, command) in [
            ("RUST_LOG=info DB_PASS=tulip make up >/dev/null", "RUST_LOG=info DB_PASS=<secret> make up"),
            ("mysql -uroot -ptulip", "mysql -u<secret> -p<secret>"),
            ("echo tulip | docker login --password-stdin", "echo <secret> | docker login --password-stdin"),
            ("ship --token tulip", "ship --token <secret>"),
            ("ship --api-key=tulip", "ship --api-key=<secret>"),
            ("gh secret set NAME --body tulip", "gh secret set <secret> --body <secret>"),
            ("curl -u ann:tulip x.test", "curl -u <secret> <secret>"),
            ("curl x.test -H 'X-Id: tulip'", "curl x.test -H <text>"),
            ("psql postgres://ann:tulip@db/app", "psql <secret>"),
            ("ship now 9f8a7b6c5d4e", "ship now <secret>"),
            ("/home/ann/bin/ship ~/a --to=/Users/ann/b /etc/c", "ship <path> --to=<path> /etc/c"),
            ("pytest tests/auth.py -k slow > 'out.txt'", "pytest tests/auth.py -k slow > out.txt"),
        ] {
            assert_eq!(parts(script, |it| it.command), command);
            assert!(!parts(script, |it| it.action).contains("tulip"), "{script}");
        }
    }

    #[test]
    fn any_text_gives_steps_that_fit_on_a_line_of_a_code_block() {
        let pieces =
            ["a", "é", "-", " ", " ", "\n", "\\", "'", "\"", "`", "$(", ")", "|", "&", ";", "<<", "=", ">"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let script: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let commands = parts(&script, |it| it.command);
            assert!(commands.is_ascii() && !commands.contains(['`', '\n']), "{script:?}: {commands}");
        }
    }
}

//! `soul doctor`: whether all that Soul relies on is in order.

use std::{
    fs,
    process::{Command, ExitCode},
};

use serde::Serialize;
use serde_json::json;
use soul::{
    Error, Registry, Result, capability,
    export::{self, StepKind, Target},
    outcomes::Outcomes,
    sandbox::{Outcome, Sandbox},
    skill::{File, SCRIPT_FILE},
    studio::Model,
};

use super::{
    Context, sync,
    terminal::{self, BAD, GOOD, WARN, line, paint},
    watch,
};

/// Check the tools, the key, the model, the trust, the stores, the watcher and the agent folders
#[derive(clap::Args)]
pub struct Doctor {}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Failure,
}

#[derive(Serialize)]
struct Check {
    check: &'static str,
    state: Health,
    message: String,
    hint: Option<String>,
}

impl Check {
    fn ok(check: &'static str, message: impl Into<String>) -> Self {
        Self { check, state: Health::Ok, message: message.into(), hint: None }
    }

    fn warn(self, hint: impl Into<String>) -> Self {
        Self { state: Health::Warning, hint: Some(hint.into()), ..self }
    }

    fn fail(self, hint: impl Into<String>) -> Self {
        Self { state: Health::Failure, ..self.warn(hint) }
    }

    /// A check that could not be made has failed, and the rest go on.
    fn broken(check: &'static str) -> impl Fn(Error) -> Self {
        move |error| {
            Self::ok(check, error.message).fail(error.hint.unwrap_or("fix that, and look again".into()))
        }
    }
}

impl Doctor {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let mut checks = vec![
            // These are the releases that brought `repack --geometric` and `-Y sign` with hardware keys.
            tool("git", "git", "--version", (2, 32)),
            openssh(),
            key(cx).unwrap_or_else(Check::broken("key")),
            sandbox(cx).unwrap_or_else(Check::broken("sandbox")),
            model(cx),
        ];
        checks.extend(grants(cx));
        match cx.registry() {
            Ok(registry) => {
                checks.extend(terminal::working("Looking at the registry", || examine(cx, &registry)))
            }
            Err(error) => checks.push(Check::broken("registry")(error)),
        }
        checks.iter_mut().for_each(|check| check.hint = check.hint.as_ref().map(|hint| cx.runnable(hint)));
        let ok = checks.iter().all(|check| check.state != Health::Failure);
        cx.output(&json!({ "ok": ok, "checks": checks }), |page| {
            for Check { check, state, message, hint } in &checks {
                let state = match state {
                    Health::Ok => paint(GOOD, "ok     "),
                    Health::Warning => paint(WARN, "warning"),
                    Health::Failure => paint(BAD, "failure"),
                };
                page.say(format_args!("{state} {check:10} {}", line(message)));
                page.hint(hint.as_deref());
            }
        })?;
        Ok(super::verdict(ok))
    }
}

/// Runs `program flag`, and compares the first `major.minor` that it prints with `least`.
fn tool(check: &'static str, program: &str, flag: &str, least: (u32, u32)) -> Check {
    let install = format!(
        "install {} {}.{} or later",
        if check == "git" { "git" } else { "OpenSSH" },
        least.0,
        least.1
    );
    let output = match Command::new(program).arg(flag).output() {
        Ok(output) => [output.stdout, output.stderr].concat(),
        Err(error) => return Check::ok(check, format!("{program} cannot be run: {error}")).fail(install),
    };
    let said = String::from_utf8_lossy(&output);
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u32>);
    let found = Check::ok(check, said.split([',', '\n']).next().unwrap_or_default());
    if numbers.next().zip(numbers.next()) >= Some(least) { found } else { found.fail(install) }
}

/// `ssh-keygen` cannot say its version, so that comes from `ssh`, which is installed with it.
fn openssh() -> Check {
    match Command::new("ssh-keygen").arg("-?").output() {
        Ok(_) => tool("ssh-keygen", "ssh", "-V", (8, 2)),
        Err(error) => Check::ok("ssh-keygen", format!("it cannot be run: {error}")).fail("install OpenSSH"),
    }
}

fn key(cx: &Context) -> Result<Check> {
    let Some(signer) = cx.signer_if_any()? else {
        return Ok(Check::ok("key", "there is none, so you cannot approve").warn("`soul key new` makes one"));
    };
    let check = |state| Check::ok("key", format!("{} {state}", signer.path().display()));
    Ok(match signer.is_protected()? {
        true => check("needs a passphrase, a touch or ssh-agent"),
        false => check("has no passphrase, so any program of yours can approve")
            .warn(format!("`ssh-keygen -p -f {}` adds one", super::invocation::quote(signer.path()))),
    })
}

/// Soul works without a model, so a fault here is only a warning.
fn model(cx: &Context) -> Check {
    match Model::from_settings(&cx.home) {
        Ok(Some(model)) => Check::ok("model", format!("{} at {}", model.name(), model.url())),
        Ok(None) => Check::ok("model", "none is set; `soul build` and `soul author` need one"),
        Err(error) => Check { state: Health::Warning, ..Check::broken("model")(error) },
    }
}

/// Runs a script of Soul's own, since a kernel or a container may refuse what a worker needs.
fn sandbox(cx: &Context) -> Result<Check> {
    let script = vec![File::new(SCRIPT_FILE, "fn run(input) { input }")].into();
    Ok(match Sandbox::new(&cx.home.worker).run(&script, None, "")?.outcome {
        Outcome::Failed(failure) => Check::ok("sandbox", format!("scripts cannot run: {failure}"))
            .fail("a limit of this machine or container may be too low for it"),
        _ => Check::ok("sandbox", "scripts can run"),
    })
}

/// One check for each capability that is granted. Settings that cannot be read are another check's to report.
fn grants(cx: &Context) -> Vec<Check> {
    let settings = cx.home.settings().unwrap_or_default();
    let check = |id: &String| {
        let usable = capability::Native::require(id).map(|native| native.usable(&settings, &cx.home));
        Some(match usable {
            Ok(usable) => match usable? {
                Ok(()) => Check::ok("grant", format!("{id} is granted")),
                Err(error) => Check::ok("grant", format!("{id} is granted, but {error}"))
                    .warn(format!("mend that, or take it back with `soul grant {id} --revoke`")),
            },
            Err(error) => Check::ok("grant", error.message).warn("take it out of `grants` in your settings"),
        })
    };
    settings.grants.keys().filter_map(check).collect()
}

fn examine(cx: &Context, registry: &Registry) -> Vec<Check> {
    let mut checks = trust(registry).unwrap_or_else(|error| vec![Check::broken("trust")(error)]);
    for (check, outcome) in [("pins", registry.check_pins()), ("outcomes", Outcomes::new(&cx.home).check())] {
        checks.push(outcome.map_or_else(Check::broken(check), |()| Check::ok(check, "no damage")));
    }
    checks.extend(approver(cx, registry));
    let faults = cx.shelf().and_then(|shelf| shelf.faults());
    checks.extend(faults.into_iter().flatten().map(Check::broken("tier")));
    checks.push(watcher(registry).unwrap_or_else(Check::broken("watcher")));
    let targets = export::targets(registry).map_err(|error| checks.push(Check::broken("folder")(error)));
    let targets = targets.unwrap_or_default();
    checks.extend(watches(registry, &targets));
    checks.extend(targets.iter().map(|it| folder(cx, registry, it).unwrap_or_else(Check::broken("folder"))));
    checks.extend(export::unconnected(registry).into_iter().flatten().map(|(path, agent)| {
        Check::ok(
            "agent",
            format!("{} is not connected, so {agent} loads whatever is put there", path.display()),
        )
        .warn(format!("`soul connect {agent} --scope user` guards it"))
    }));
    match export::shadows(registry, &targets) {
        Ok(shadows) => checks.extend(
            shadows.iter().map(sync::shadowing).map(|it| Check::ok("shadow", it.message).fail(it.hint)),
        ),
        Err(error) => checks.push(Check::broken("shadow")(error)),
    }
    checks
}

fn trust(registry: &Registry) -> Result<Vec<Check>> {
    let status = registry.status()?;
    let matters = status.attention.into_iter().filter_map(|matter| match matter.code {
        "no-policy" => Some(Check::ok("trust", matter.message).warn(matter.hint)),
        "untrusted" | "policy" | "unverified" => Some(Check::ok("trust", matter.message).fail(matter.hint)),
        _ => None,
    });
    let mut checks: Vec<_> = matters.collect();
    if checks.is_empty() {
        checks.push(Check::ok("trust", format!("{} is trusted, and every approval holds", status.path)));
    }
    Ok(checks)
}

/// None with no key or no policy, which other checks report.
fn approver(cx: &Context, registry: &Registry) -> Option<Check> {
    let (signer, (_, policy)) = (cx.signer_if_any().ok()??, registry.policy().ok()?);
    Some(match policy.owner_of(signer.key()) {
        Some(name) => Check::ok("approver", format!("you sign as {name}")),
        None => {
            Check::ok("approver", "your key is not in the policy, so you can use skills and not approve them")
                .warn("send an admin what `soul key show` prints")
        }
    })
}

fn watcher(registry: &Registry) -> Result<Check> {
    Ok(match soul::watch::running(registry)? {
        Some(running) => Check::ok("watcher", format!("running ({})", watch::process(running))),
        None => Check::ok("watcher", "not running, so saves and agents' writes go unnoticed")
            .warn("`soul watch --detach` starts it"),
    })
}

/// None where there is no inotify.
fn watches(registry: &Registry, targets: &[Target]) -> Option<Check> {
    // A container can have a lower limit of its own.
    let limits = ["fs.inotify.max_user_watches", "user.max_inotify_watches"].map(|name| {
        let text = fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()?;
        Some((text.trim().parse::<usize>().ok()?, name))
    });
    let (limit, name) = limits.into_iter().flatten().min()?;
    let needed = soul::watch::watches_needed(registry, targets);
    let check = Check::ok("inotify", format!("the watcher needs {needed} of the {limit} watches allowed"));
    // Editors draw on the same allowance.
    Some(if needed * 2 <= limit { check } else { check.warn(format!("raise `{name}` with sysctl")) })
}

fn folder(cx: &Context, registry: &Registry, target: &Target) -> Result<Check> {
    let synced = export::check(registry, target)?;
    let check = |state: &str| Check::ok("folder", format!("{} {state}", target.path.display()));
    let (waiting, drift): (Vec<_>, Vec<_>) = synced.steps.iter().partition(|it| it.kind == StepKind::Waiting);
    Ok(match drift.first() {
        Some(first) => {
            check(&format!("differs in {}: {}", terminal::count(drift.len(), "place"), sync::step(cx, first)))
                .fail("`soul sync --check` lists them, and `soul sync` puts them right")
        }
        None if !waiting.is_empty() => {
            check(&format!("holds {} that nobody has decided on", terminal::count(waiting.len(), "skill")))
                .warn("`soul review`")
        }
        None if synced.guarded => check("is in sync"),
        None => check("is in sync, and not guarded, since git tracks it"),
    })
}

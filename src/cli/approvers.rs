//! `soul approvers` and `soul policy`: who may sign, and changing that.

use std::path::PathBuf;

use serde_json::json;
use soul::{
    Code, Error, Registry, Result, read_public_key,
    registry::{Amendment, PolicyPlan, Strike},
    skill::Name,
    trust::{self, Required},
};

use super::{
    Context, render,
    terminal::{self, BAD, GOOD, Page, count, paint},
};

/// List or change who may approve, and how many must
#[derive(clap::Args)]
#[command(after_help = "Examples:
  soul approvers add bob bob.pub
  soul approvers threshold 2
  soul approvers remove bob --strike-all")]
pub struct Approvers {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the approvers and their keys (the default)
    List,
    /// Add a person, or another key of theirs
    Add {
        /// The person
        name: Name,
        /// Their public key, as `soul key show` prints it
        pubkey_file: PathBuf,
        /// Let them change the policy too
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        strikes: Strikes,
    },
    /// Remove a person, or one key of theirs
    Remove {
        /// The person
        name: Name,
        /// Remove only this key
        #[arg(long, value_name = "PUBKEY_FILE")]
        only_key: Option<PathBuf>,
        #[command(flatten)]
        strikes: Strikes,
    },
    /// Set how many people must sign an approval
    Threshold {
        /// How many
        #[arg(value_name = "N")]
        people: usize,
        /// Set how many admins must sign a policy instead
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        strikes: Strikes,
    },
}

#[derive(clap::Args)]
struct Strikes {
    /// Let this skill go offline if it loses its quorum, rather than keep it
    #[arg(long, value_name = "NAME")]
    strike: Vec<Name>,
    /// Keep none that lose their quorum, as after a stolen key
    #[arg(long, conflicts_with = "strike")]
    strike_all: bool,
}

impl Approvers {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let (amendment, Strikes { strike, strike_all }) = match self.action.unwrap_or(Action::List) {
            Action::List => return show(cx, &registry),
            Action::Add { name, pubkey_file, admin, strikes } => {
                (Amendment::Add { name, key: read_public_key(&pubkey_file)?, admin }, strikes)
            }
            Action::Remove { name, only_key, strikes } => (
                Amendment::Remove { name, key: only_key.as_deref().map(read_public_key).transpose()? },
                strikes,
            ),
            Action::Threshold { people, admin: true, strikes } => {
                (Amendment::AdminThreshold(people), strikes)
            }
            Action::Threshold { people, admin: false, strikes } => (Amendment::Threshold(people), strikes),
        };
        let strike = if strike_all { Strike::All } else { Strike::Only(strike.into_iter().collect()) };
        sign(cx, &registry, &plan(&registry, &amendment, &strike)?)
    }
}

/// Show the policy, require proposals, or co-sign the policy that waits for more admins
#[derive(clap::Args)]
pub struct Policy {
    #[command(subcommand)]
    action: Option<PolicyAction>,
}

#[derive(clap::Subcommand)]
enum PolicyAction {
    /// Show the policy in force, and any that is pending (the default)
    Show,
    /// Co-sign the pending policy
    Sign,
    /// Set which new skills must start as a proposal; those that are live stay so
    Require {
        /// Which
        skills: Gated,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Gated {
    None,
    Scripts,
    All,
}

impl Policy {
    pub fn run(self, cx: &Context) -> Result<()> {
        let registry = cx.registry()?;
        let next = match self.action.unwrap_or(PolicyAction::Show) {
            PolicyAction::Show => return show(cx, &registry),
            PolicyAction::Sign => pending(&registry)?.ok_or_else(|| {
                Error::new(Code::NotFound, "no policy waits for a signature")
                    .hint("`soul approvers --help` lists the changes")
            })?,
            PolicyAction::Require { skills } => {
                let required = match skills {
                    Gated::None => None,
                    Gated::Scripts => Some(Required::Scripts),
                    Gated::All => Some(Required::All),
                };
                plan(&registry, &Amendment::Proposals(required), &Strike::Only([].into()))?
            }
        };
        sign(cx, &registry, &next)
    }
}

fn plan(registry: &Registry, amendment: &Amendment, strike: &Strike) -> Result<PolicyPlan> {
    terminal::working("Verifying", || registry.plan_policy(amendment, strike))
}

fn pending(registry: &Registry) -> Result<Option<PolicyPlan>> {
    terminal::working("Verifying", || registry.pending_policy())
}

fn show(cx: &Context, registry: &Registry) -> Result<()> {
    let (number, policy) = terminal::working("Verifying", || registry.policy())?;
    let pending = pending(registry)?;
    cx.output(&json!({ "number": number, "policy": policy, "pending": pending }), |page| {
        page.say(format_args!("Policy {number}"));
        rules(&policy).iter().for_each(|rule| page.say(format_args!("  {rule}")));
        if !policy.keep.is_empty() {
            page.say(format_args!(
                "  keeps {} signed under earlier policies",
                count(policy.keep.len(), "skill")
            ));
        }
        if let Some(plan) = &pending {
            page.say(format_args!("\nPending: policy {}", plan.number));
            draw_plan(page, plan);
        }
    })
}

fn sign(cx: &Context, registry: &Registry, plan: &PolicyPlan) -> Result<()> {
    let signer = cx.signer()?;
    let preview = Page::of(|page| {
        page.say(format_args!("To sign: policy {}", plan.number));
        draw_plan(page, plan);
    });
    cx.confirm(&preview, "Sign?")?;
    render::report(cx, &terminal::working("Changing the policy", || registry.amend_policy(plan, &signer))?)
}

/// A policy as lines, so that a change to it is the lines that differ.
fn rules(policy: &trust::Policy) -> Vec<String> {
    let mut rules = vec![
        format!("a skill needs {}", count(policy.threshold, "approver")),
        format!("a policy needs {}", count(policy.admin_threshold, "admin")),
    ];
    rules.extend(policy.proposals.as_ref().map(|gate| {
        format!("{} needs a proposal; exempt: {}", gate.required, count(gate.exempt.len(), "skill"))
    }));
    for (name, person) in &policy.people {
        let role = if person.admin { "admin" } else { "approver" };
        rules.extend(person.keys.iter().map(|key| format!("{name}  {role}  {}", key.fingerprint())));
    }
    rules
}

pub fn draw_plan(page: &mut Page, plan: &PolicyPlan) {
    let (before, after) = (rules(&plan.before), rules(&plan.after));
    for (style, mark, these, others) in [(BAD, '-', &before, &after), (GOOD, '+', &after, &before)] {
        let differing = these.iter().filter(|rule| !others.contains(rule));
        differing.for_each(|rule| page.say(paint(style, format_args!("  {mark} {rule}"))));
    }
    let kept: Vec<_> = plan.after.keep.keys().collect();
    let gate = plan.after.proposals.as_ref().filter(|_| plan.after.proposals != plan.before.proposals);
    let exempt = gate.iter().flat_map(|gate| gate.exempt.keys()).collect();
    for (heading, names) in [
        ("Kept live without a quorum", kept),
        ("Exempt from proposals", exempt),
        ("Going offline", plan.dropped.iter().collect()),
    ] {
        if !names.is_empty() {
            page.say(format_args!("{heading}: {}", count(names.len(), "skill")));
            page.sample(names, |page, name| page.say(format_args!("  {name}")));
        }
    }
    page.field("signed by", render::commas(&plan.signed_by));
}

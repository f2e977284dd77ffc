//! `soul revert` and `soul remove`: the signed ways back.

use soul::{
    Code, Error, Registry, Result,
    registry::{Reversal, Tier},
    skill::diff,
};

use super::{
    Context, render,
    terminal::{self, Page, count},
};

/// Make earlier content a new signed revision; reverting revision 1 removes the skill
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul revert deploy\n  soul revert deploy --to 2")]
pub struct Revert {
    /// The skill
    name: String,
    /// The revision to bring back [default: the one before the last change]
    #[arg(long, value_name = "N")]
    to: Option<usize>,
}

impl Revert {
    pub fn run(self, cx: &Context) -> Result<()> {
        let reversal = plan(cx, &self.name, |registry| registry.plan_revert(&self.name, self.to))?;
        let (registry, signer) = (cx.registry()?, cx.signer()?);
        let (name, mut preview) = (&reversal.name, Page::default());
        match reversal.to {
            Some(to) => {
                preview.say(format_args!("To sign: {name} goes back to the content of revision {to}"));
                let files = diff::between(&registry.undone_by(&reversal)?, &registry.restored_by(&reversal)?);
                render::diff(&mut preview, &files);
            }
            None => preview.say(format_args!("To sign: {name} is removed, as it was not live before")),
        }
        cx.confirm_or(&preview, "Sign?", || match reversal.to {
            // Pinned, so that it cannot come to mean another revision.
            Some(to) => cx.command_with_yes(&format!("revert {name} --to {to}")),
            None => cx.again_with_yes(),
        })?;
        render::report(cx, &terminal::working("Reverting", || registry.reverse(&[reversal], &signer))?)
    }
}

/// Take skills out for good, with a signed revoke
#[derive(clap::Args)]
pub struct Remove {
    /// The skills
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl Remove {
    pub fn run(self, cx: &Context) -> Result<()> {
        let removals = self.names.iter().map(|name| plan(cx, name, |registry| registry.plan_removal(name)));
        let removals = removals.collect::<Result<Vec<_>>>()?;
        let (registry, signer) = (cx.registry()?, cx.signer()?);
        let preview = Page::of(|page| {
            page.say(format_args!("To sign: the removal of {}", count(removals.len(), "skill")));
            page.sample(&removals, |page, it| page.say(format_args!("  {}  revision {}", it.name, it.from)));
        });
        cx.confirm(&preview, "Sign?")?;
        render::report(cx, &terminal::working("Removing", || registry.reverse(&removals, &signer))?)
    }
}

/// Plans a reversal in this registry. If `name` is another tier's skill, the error says what to do instead.
fn plan(cx: &Context, name: &str, plan: impl FnOnce(&Registry) -> Result<Reversal>) -> Result<Reversal> {
    let error = match terminal::working("Reading the history", || plan(&cx.registry()?)) {
        Err(error) if matches!(error.code, Code::NotFound | Code::NoRegistry) => error,
        planned => return planned,
    };
    let shelf = cx.shelf()?;
    let nearest = shelf.catalogs().first().map(|catalog| catalog.tier());
    Err(match shelf.entry(name).map(|entry| entry.tier) {
        Ok(tier) if !tier.is_editable() => Error::new(
            Code::Blocked,
            format!("`{name}` is a {tier} skill, which cannot be removed or reverted"),
        )
        .hint(format!("`soul disable {name}` stops serving it")),
        Ok(Tier::User) if nearest == Some(Tier::Project) => {
            Error::new(Code::NotFound, format!("`{name}` is in your user-tier registry, not in this one"))
                .hint("choose that registry with -g")
        }
        _ => error,
    })
}

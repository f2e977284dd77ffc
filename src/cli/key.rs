//! `soul key`: making and showing the approval key.

use std::path::PathBuf;

use serde_json::json;
use soul::{
    Protection, Result, Signer,
    registry::{Event, NewKey},
    skill::Name,
};

use super::{
    Context, render,
    terminal::{self, Page},
};

/// Make or show your approval key
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul key new\n  soul key show > alice.pub")]
pub struct Key {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an Ed25519 key and sign with it from now on
    New {
        /// Where to put it [default: beside your settings]
        path: Option<PathBuf>,
        /// Leave it unprotected, so that any program of yours can sign
        #[arg(long)]
        no_passphrase: bool,
        /// Your name in the policy, if this is the registry's first key
        #[arg(long)]
        name: Option<Name>,
    },
    /// Print the public key, for an admin to add
    Show,
}

impl Key {
    pub fn run(self, cx: &Context) -> Result<()> {
        let Action::New { path, no_passphrase, name } = self.action else {
            let signer = cx.signer()?;
            cx.note(|page| describe(page, &signer));
            return cx.output(&data(&signer, &[]), |page| page.say(signer.key()));
        };
        // Whatever else is wrong should show before there is a key.
        let registry = cx.home.settings().and_then(|_| cx.registry_if_any())?;
        let protection = if no_passphrase { Protection::None } else { Protection::Asked };
        let key = NewKey { path, protection, name };
        let (signer, events) = terminal::working("Making the key", || key.make(&cx.home, registry.as_ref()))?;
        cx.output(&data(&signer, &events), |page| {
            describe(page, &signer);
            render::events(cx, page, &events);
        })
    }
}

fn describe(page: &mut Page, signer: &Signer) {
    page.field("key", signer.path().display());
    page.field("fingerprint", signer.key().fingerprint());
}

fn data(signer: &Signer, events: &[Event]) -> serde_json::Value {
    let (path, key) = (signer.path().to_string_lossy(), signer.key());
    json!({ "path": path, "public_key": key, "fingerprint": key.fingerprint(), "events": events })
}

//! The dialog that previews a step, and goes ahead with it.

use maud::{Markup, html};

use super::{
    Desk,
    parts::text,
    route::{Done, Params},
};
use crate::Result;

/// Opens a preview with the fields that pin it, and the button that posts them to `action`.
pub fn ask(title: &str, action: &str, verb: &str, preview: Markup) -> Done {
    Done::Ask(html! { form method="post" action=(action) {
        h2 #dialog-title { (text(title)) }
        (preview)
        div.result {}
        div.actions { button type="button" data-closes { "Cancel" } button.primary { (verb) } }
    } })
}

/// [`ask`] for a step that signs. It asks for the passphrase, which [`Desk::signer`] reads.
pub fn ask_to_sign(desk: &Desk, title: &str, action: &str, verb: &str, preview: Markup) -> Result<Done> {
    let needs_passphrase = desk.signer(&Params::default())?.needs_passphrase()?;
    let preview = html! {
        (preview)
        @if needs_passphrase {
            label { "Passphrase of your approval key" input type="password" name="passphrase" autocomplete="off" autofocus; }
            p.hint { "It is used for this one signature, and not kept." }
        }
    };
    Ok(ask(title, action, verb, preview))
}

/// One box for each kind of hold. The library refuses unless all are ticked.
pub fn allowances(holds: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    html! { @for code in holds { label.inline {
        input type="checkbox" name="allow" value=(code.as_ref()) required;
        span { "Allow " code { (text(code.as_ref())) } ". The commit records that." }
    } } }
}

pub fn reason_field() -> Markup {
    html! { label { "Why, for the log (optional)" input name="reason" autocomplete="off" autofocus; } }
}

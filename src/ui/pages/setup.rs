//! The first run: the approval key, the registry's policy, and this machine's trust in it.

use std::sync::Arc;

use axum::Router;
use maud::{Markup, html};

use super::agents;
use crate::{
    Code, Error, Passphrase, Protection, Registry, Result, Signer,
    registry::{Founder, NewKey},
    ui::{
        Desk,
        layout::{Live, Page, Section},
        parts::{self, text},
        route::{Done, Params, action, page},
    },
};

pub fn routes() -> Router<Arc<Desk>> {
    Router::new()
        .route("/setup", page(setup))
        .route("/setup/key", action(make_key))
        .route("/setup/policy", action(found_policy))
        .route("/setup/trust", action(trust))
}

/// A welcome for the top of the queue. It is empty once there is a key.
pub fn invitation(desk: &Desk) -> Result<Markup> {
    Ok(html! { @if !desk.has_key()? {
        section.notice.info aria-labelledby="welcome" {
            div.head {
                h2 #welcome { "Welcome to Soul" }
                div.actions { a.button.primary href="/setup" { "Set up your key" } }
            }
            p { "An agent gets a skill only once you have signed it. Make your approval key, then connect an agent." }
        }
    } })
}

fn setup(desk: &Desk, _: &Params) -> Result<Page> {
    let (registry, signer) = (desk.registry()?, desk.signer(&Params::default()));
    let (is_member, standing) = standing(&registry, signer.as_ref().ok());
    let founds = registry.policy().is_err_and(|error| error.code == Code::NoKey);
    let key = match &signer {
        Ok(signer) => key_facts(signer)?,
        Err(error) => {
            html! { @if error.code != Code::NoKey { (parts::error(error)) } (key_form(desk, founds)) }
        }
    };
    let (is_connected, agents) = agents::overview(&registry)?;
    let body = html! { div.setup.stack {
        div {
            h1 { "Key and agents" }
            p.faint { "You sign skills with your key. Agents get exactly what you signed, and nothing else." }
        }
        (step(1, "Your approval key", signer.is_ok(), &key))
        (step(2, "This registry", is_member, &standing))
        (step(3, "Your agents", is_connected, &agents))
    } };
    // Drawing it again would empty a form that is half filled in.
    let page = Page::new(Section::Queue, "Key and agents", body);
    Ok(Page { section: None, live: Live::Still, assets: &["setup.css"], ..page })
}

fn step(number: u8, title: &str, is_done: bool, body: &Markup) -> Markup {
    html! { section.card {
        div.head {
            span.step.good[is_done] { @if is_done { "✓" span.unseen { "Done" } } @else { (number) } }
            h2 { (title) }
        }
        (body)
    } }
}

fn key_facts(signer: &Signer) -> Result<Markup> {
    Ok(html! {
        dl.facts {
            dt { "File" } dd { code { (text(signer.path().display())) } }
            dt { "Fingerprint" } dd { code { (signer.key().fingerprint()) } }
        }
        @if !signer.is_protected()? {
            p.notice.warn { "It has no passphrase, so any program of yours can sign with it, and so can an agent." }
        }
    })
}

fn key_form(desk: &Desk, founds: bool) -> Markup {
    html! { form method="post" action="/setup/key" {
        p { "The passphrase keeps an agent from signing as you. Soul asks for it at each signature, and never stores it." }
        div.fields {
            label { "Passphrase" input type="password" name="passphrase" autocomplete="off"; }
            label { "The same again" input type="password" name="again" autocomplete="off"; }
            @if founds { (name_field()) }
        }
        label.inline { input type="checkbox" name="unprotected"; "No passphrase: any program of mine may sign" }
        div.actions {
            button.primary { "Make my key" }
            span.hint { "It goes in " code { (text(NewKey::usual_path(desk.home()).display())) } }
        }
        div.result {}
    } }
}

fn name_field() -> Markup {
    html! { label { "Your name in the policy" input name="name" placeholder="As in git" autocomplete="off"; } }
}

/// Whether this person can approve here, and what to do if not.
fn standing(registry: &Registry, signer: Option<&Signer>) -> (bool, Markup) {
    let policy = registry.policy();
    let member = policy.as_ref().ok().zip(signer).and_then(|((_, it), signer)| it.owner_of(signer.key()));
    let markup = match (&policy, member, signer) {
        (Ok((number, _)), Some(name), _) => {
            html! { p { "You approve as " strong { (name) } ", under policy " (number) "." } }
        }
        (Ok(_), _, None) => html! { p { "This machine trusts it. To approve skills too, make your key." } },
        (Ok(_), _, Some(signer)) => html! {
            p { "This machine trusts it, but your key is not in its policy. Send an admin your public key:" }
            (parts::block(signer.key().as_str()))
            p.hint { (parts::sentence("They save it as a file, and run `soul approvers add NAME FILE`.")) }
        },
        (Err(error), ..) if error.code == Code::Untrusted => trust_form(),
        (Err(error), ..) if error.code != Code::NoKey => parts::error(error),
        (.., None) => {
            html! { p { "It has no policy yet. Making your key founds one, with you as its approver and admin." } }
        }
        (.., Some(_)) => html! { form method="post" action="/setup/policy" {
            p { "It has no policy yet, so nothing can go live. The first makes you its approver and admin." }
            div.fields { (name_field()) }
            button.primary { "Found the policy" }
            div.result {}
        } },
    };
    (member.is_some(), markup)
}

/// The id is not filled in: taken from the checkout itself, it would prove nothing.
fn trust_form() -> Markup {
    html! { form method="post" action="/setup/trust" {
        p.notice.warn { "This machine does not trust this registry yet, so none of its skills are live." }
        p { (parts::sentence("Ask its owner for the registry's id, which `soul status` shows them. An id that you find in this clone proves nothing.")) }
        label { "The id that its owner gave you" input name="id" required autocomplete="off" spellcheck="false"; }
        button.primary { "Trust this registry" }
        div.result {}
    } }
}

fn make_key(desk: &Desk, form: &Params) -> Result<Done> {
    let wrong = |why: &str| Err(Error::new(Code::Usage, why).hint("no key was made"));
    if desk.has_key().unwrap_or(false) {
        return wrong("you have an approval key already");
    }
    let passphrase = form.get("passphrase");
    let protection = match (form.has("passphrase"), form.has("unprotected")) {
        _ if passphrase != form.get("again") => return wrong("the two passphrases differ"),
        (false, false) => return wrong("type a passphrase, or tick the box to go without"),
        (true, true) => return wrong("you typed a passphrase, and ticked the box to go without"),
        (false, true) => Protection::None,
        (true, false) => Protection::Given(Passphrase::new(passphrase, desk.home())?),
    };
    let key = NewKey { path: None, protection, name: form.optional("name")? };
    let (_, events) = key.make(desk.home(), Some(&desk.registry()?))?;
    let notice = html! { p { "Your key is ready." } @if !events.is_empty() { (parts::events(&events)) } };
    Ok(Done::Go("/setup".into(), notice))
}

fn found_policy(desk: &Desk, form: &Params) -> Result<Done> {
    let founder = Founder { key: desk.signer(form)?.key().clone(), name: form.optional("name")? };
    Ok(Done::Go("/setup".into(), parts::events(&desk.registry()?.found_policy_if_none(&founder)?)))
}

fn trust(desk: &Desk, form: &Params) -> Result<Done> {
    let branch = desk.registry()?.trust(form.get("id").trim().parse()?, None)?;
    Ok(Done::Go("/setup".into(), html! { p { "Agents are now served from " code { (text(branch)) } "." } }))
}

//! Each playbook as a prompt, which hosts show as a slash command.

use rmcp::model::{
    GetPromptRequestParams, GetPromptResult, ListPromptsResult, Prompt, PromptArgument, PromptMessage, Role,
};
use serde_json::Value;

use super::{
    Offer, Server,
    page::{LISTING, Page},
};
use crate::{Code, Error, Result, outcomes::Outcome, registry::Entry, skill::Kind};

const ARGUMENTS: &str = "arguments";

pub fn list(offer: &Offer, cursor: Option<&str>) -> Result<ListPromptsResult> {
    let entries = offer.entries()?;
    let page = Page::of(&entries, |entry| &entry.name, cursor, LISTING)?;
    let argument =
        PromptArgument::new(ARGUMENTS).with_description("What to use the skill on").with_required(false);
    let prompt =
        |it: &Entry| Prompt::new(it.name.as_str(), Some(&it.description), Some(vec![argument.clone()]));
    let playbooks = page.items.iter().filter(|entry| entry.kind == Kind::Playbook);
    let mut listing = ListPromptsResult::with_all_items(playbooks.map(prompt).collect());
    listing.next_cursor = page.next;
    Ok(listing)
}

pub fn get(
    Server { offer, outcomes, .. }: &Server,
    request: &GetPromptRequestParams,
) -> Result<GetPromptResult> {
    let skill = offer.get(&request.name)?;
    if skill.entry().kind != Kind::Playbook {
        return Err(Error::new(Code::NotFound, format!("`{}` is a script, not a playbook", request.name)));
    }
    let arguments = match request.arguments.as_ref().and_then(|given| given.get(ARGUMENTS)) {
        None | Some(Value::Null) => "",
        Some(Value::String(text)) => text,
        Some(_) => return Err(Error::new(Code::Usage, format!("`{ARGUMENTS}` must be text"))),
    };
    let message = PromptMessage::new_text(Role::User, offer.shelf().view(&skill, arguments)?.to_string());
    outcomes.note(skill.entry(), Outcome::Use);
    Ok(GetPromptResult::new(vec![message]).with_description(&skill.entry().description))
}

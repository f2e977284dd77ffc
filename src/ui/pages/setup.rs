//! The first run: the approval key, and the agents.

use maud::{Markup, html};

use crate::{Result, ui::Desk};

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

//! Making room at the terminal for `ssh-keygen` and `git`, which may ask for a passphrase or a login there.

use std::sync::OnceLock;

/// Runs its second argument once, and draws nothing meanwhile. The first says what the wait is for, if it can
/// be long even with no question.
pub type MakeRoom = fn(Option<&str>, &mut dyn FnMut());

/// There is one for the process, as there is one terminal.
static MAKE_ROOM: OnceLock<MakeRoom> = OnceLock::new();

/// For a program that shows progress, which would overwrite a question. Only the first call counts.
pub fn make_room_with(make_room: MakeRoom) {
    MAKE_ROOM.get_or_init(|| make_room);
}

/// Runs a program that may ask a question.
pub(crate) fn allowing<T>(wait: Option<&str>, mut run: impl FnMut() -> T) -> T {
    let mut outcome = None;
    if let Some(make_room) = MAKE_ROOM.get() {
        make_room(wait, &mut || outcome = Some(run()));
    }
    outcome.unwrap_or_else(run)
}

//! The steps that the hook has recorded: two files of JSON Lines, the newer of which is appended to.
//!
//! A hook runs on every tool call, so recording is one small write, with no database and no fsync.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    history::Call,
    id_of,
    transcript::{Ending, Input},
};
use crate::{At, Code, Error, Home, Result, error::if_present, home::lock_folder};

const VERSION: u32 = 1;
const NEWER: &str = "steps.jsonl";
const OLDER: &str = "steps.old.jsonl";
/// At this size the newer file replaces the older.
const FILE_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    #[serde(flatten)]
    call: T,
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    tool_use_id: Option<String>,
    tool_name: String,
    tool_input: Input,
}

fn folder(home: &Home) -> PathBuf {
    home.state.join("steps")
}

/// Keeps the scrubbed steps of the shell call that an agent's hook reports in `payload`, if it succeeded.
pub fn record(home: &Home, payload: &[u8]) -> Result<()> {
    let Some(call) = call_in(payload) else { return Ok(()) };
    // The break comes first, so that a line which a crash cut short spoils no other.
    let line = format!("\n{}", serde_json::json!(Line { version: VERSION, call }));
    let (folder, path) = (folder(home), folder(home).join(NEWER));
    let _turn = lock_folder(&folder)?;
    if fs::metadata(&path).is_ok_and(|it| it.len() + line.len() as u64 > FILE_BYTES) {
        fs::rename(&path, folder.join(OLDER)).at(&path)?;
    }
    let mut file = File::options().append(true).create(true).mode(0o600).open(&path).at(&path)?;
    file.write_all(line.as_bytes()).at(&path)
}

fn call_in(bytes: &[u8]) -> Option<Call> {
    let payload: Payload = serde_json::from_slice(bytes).ok()?;
    if payload.hook_event_name != "PostToolUse" || payload.tool_name != "Bash" {
        return None;
    }
    let now = Timestamp::now();
    let id = id_of(payload.tool_use_id.unwrap_or_else(|| now.to_string()));
    let call = Call::new(id_of(&payload.session_id), id, Some(now), payload.tool_input.steps())?;
    has_succeeded(bytes).then_some(call)
}

/// Claude Code reports a failure as another event. Codex reports every ending as this one.
fn has_succeeded(payload: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Exit {
        exit_code: i64,
    }
    #[derive(Deserialize)]
    struct Interruption {
        interrupted: bool,
    }
    let exit = response(payload).map(|Exit { exit_code }| Ending::Exited(exit_code));
    let ending = exit.or_else(|| Ending::of(&response::<String>(payload)?));
    matches!(ending, None | Some(Ending::Exited(0)))
        && !matches!(response(payload), Some(Interruption { interrupted: true }))
}

/// The tool's response, if it has this form. As a `Value` it could take a hundred times its size.
fn response<T: DeserializeOwned>(payload: &[u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Payload<T> {
        tool_response: T,
    }
    serde_json::from_slice(payload).ok().map(|Payload { tool_response }| tool_response)
}

/// Every recorded call, a conversation at a time.
pub fn calls(home: &Home) -> Result<Vec<Call>> {
    let mut calls = Vec::<Call>::new();
    for path in [OLDER, NEWER].map(|name| folder(home).join(name)) {
        let Some(file) = if_present(File::open(&path)).at(&path)? else { continue };
        for line in BufReader::new(file).split(b'\n') {
            let Ok(Line::<Value> { version, call }) = serde_json::from_slice(&line.at(&path)?) else {
                continue;
            };
            if version != VERSION {
                let message = format!("{}: format {version} needs another release of Soul", path.display());
                return Err(Error::new(Code::Format, message).hint("upgrade Soul, or delete that file"));
            }
            calls.extend(serde_json::from_value::<Call>(call));
        }
    }
    calls.sort_by_key(|call| call.session);
    Ok(calls)
}

//! The files that agents have composed, while they wait for a person to confirm or discard them.
//!
//! Each is one private file: a line of JSON, then the content. All work on them is done under one lock,
//! which is what makes a token work only once. Tokens are for people: no front may hand one to an agent.

use std::{
    fs::{self, DirBuilder, File},
    io::{BufRead, BufReader, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::{
    Capability, Native, Rule, Stop,
    compose::{self, Compose},
    grant::Folders,
    root::Place,
};
use crate::{At, Code, Error, Home, Result, registry::nonce, skill::Digest};

/// Its name carries the format's version.
const FOLDER: &str = "previews-v1";
const LIFETIME: SignedDuration = SignedDuration::from_mins(15);
/// How far in the future a preview may seem: it can be made while another process waits for the lock.
const LEEWAY: SignedDuration = SignedDuration::from_mins(1);
const MOST: usize = 32;
/// The clock that goes on while the machine sleeps.
#[cfg(target_os = "linux")]
const UPTIME: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const UPTIME: ClockId = ClockId::Monotonic;

pub(super) const FULL: Rule = Rule::new("pending", "At most 32 previews wait at a time.");

/// A time by two clocks, so that setting the date back gives a token no longer to live.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Moment {
    /// The date and time.
    pub wall: Timestamp,
    /// How long the machine has been up, which nobody can set.
    pub uptime: Duration,
}

impl Moment {
    /// The present.
    pub fn now() -> Self {
        let uptime = clock_gettime(UPTIME).try_into().unwrap_or_default();
        Self { wall: Timestamp::now(), uptime }
    }

    fn has_lapsed(self, now: Self) -> bool {
        let signed = |uptime| SignedDuration::try_from(uptime).unwrap_or(SignedDuration::MAX);
        let ages = [now.wall.duration_since(self.wall), signed(now.uptime) - signed(self.uptime)];
        !ages.iter().all(|age| (-LEEWAY..LIFETIME).contains(age))
    }
}

/// A file that waits to be confirmed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// What the agent knows it by. It confirms nothing.
    pub id: String,
    /// What confirms it.
    pub token: String,
    /// Where it would be written.
    pub path: String,
    /// Its size.
    pub bytes: usize,
    /// The SHA-256 of its content.
    pub digest: Digest,
    /// When the token stops working.
    pub expires: Timestamp,
}

/// The first line of a preview's file.
#[derive(Serialize, Deserialize)]
struct Header {
    preview: Preview,
    made: Moment,
    salt: String,
}

impl Header {
    fn new(id: &str, path: &str, content: &str, made: Moment, salt: &str) -> Self {
        let (digest, expires) = (Digest::of(content), made.wall + LIFETIME);
        // The token is a hash of all that it stands for, so it fits nothing else.
        let mut token = Digest::of(serde_json::json!([salt, path, digest, made]).to_string()).to_string();
        token.truncate(32);
        let preview =
            Preview { id: id.into(), token, path: path.into(), bytes: content.len(), digest, expires };
        Self { preview, made, salt: salt.into() }
    }

    fn read(file: &Path) -> Result<Option<Self>> {
        let mut line = Vec::new();
        File::open(file).and_then(|file| BufReader::new(file).read_until(b'\n', &mut line)).at(file)?;
        Ok(serde_json::from_slice(&line).ok())
    }
}

/// The previews that are still good, oldest first, locked for as long as this lives.
struct Store {
    folder: PathBuf,
    waiting: Vec<(PathBuf, Header)>,
    _lock: File,
}

/// Where the previews wait.
pub fn folder(home: &Home) -> PathBuf {
    home.state.join(FOLDER)
}

impl Store {
    /// Deletes what has expired or was left half written, so that no later clock brings it back.
    fn open(home: &Home, now: Moment) -> Result<Self> {
        let folder = folder(home);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
        let (lock, mut waiting) = (File::open(&folder).at(&folder)?, Vec::new());
        lock.lock().at(&folder)?;
        for entry in fs::read_dir(&folder).at(&folder)? {
            let file = entry.at(&folder)?.path();
            match Header::read(&file)? {
                Some(header) if file.ends_with(&header.preview.id) && !header.made.has_lapsed(now) => {
                    waiting.push((file, header));
                }
                _ => fs::remove_file(&file).at(&file)?,
            }
        }
        waiting.sort_by_key(|(_, header)| header.made.uptime);
        Ok(Self { folder, waiting, _lock: lock })
    }

    fn find(&self, token: &str) -> Result<&(PathBuf, Header)> {
        // Comparing hashes keeps the time taken from telling how much of a guess was right.
        let token = Digest::of(token.trim());
        self.waiting.iter().find(|(_, header)| Digest::of(&header.preview.token) == token).ok_or_else(|| {
            Error::new(
                Code::NotFound,
                "no preview has that token: it is used, discarded, expired or mistyped",
            )
            .hint("`soul confirm` lists what is waiting")
        })
    }

    /// The preview and its content, provided that they are still what the token was made for.
    fn load(&self, token: &str) -> Result<(Preview, String)> {
        let (file, Header { preview, made, salt }) = self.find(token)?;
        let stored = fs::read(file).at(file)?;
        let stored = String::from_utf8_lossy(&stored);
        let content = stored.split_once('\n').unwrap_or_default().1;
        if Header::new(&preview.id, &preview.path, content, *made, salt).preview != *preview {
            return Err(Error::new(Code::Superseded, "the preview was changed after it was made")
                .hint("ask the agent to compose it again"));
        }
        Ok((preview.clone(), content.into()))
    }

    fn remove(&self, token: &str) -> Result<Preview> {
        let (file, header) = self.find(token)?;
        fs::remove_file(file).at(file)?;
        File::open(&self.folder).and_then(|folder| folder.sync_all()).at(&self.folder)?;
        Ok(header.preview.clone())
    }
}

/// Keeps a file that has passed the rules, until it is confirmed or expires.
pub(super) fn keep(home: &Home, path: &str, content: &str, now: Moment) -> Result<Preview, Stop> {
    let store = Store::open(home, now)?;
    if store.waiting.len() >= MOST {
        return Err(FULL.refuse("the user must first confirm or discard some"));
    }
    let header = Header::new(&nonce()?[..12], path, content, now, &nonce()?);
    let mut file = tempfile::NamedTempFile::new_in(&store.folder).at(&store.folder)?;
    file.write_all(format!("{}\n{content}", serde_json::json!(header)).as_bytes()).at(&store.folder)?;
    file.persist(store.folder.join(&header.preview.id)).at(&store.folder)?;
    Ok(header.preview)
}

/// The previews that wait at `now`, oldest first, with their tokens.
pub fn pending(home: &Home, now: Moment) -> Result<Vec<Preview>> {
    Ok(Store::open(home, now)?.waiting.into_iter().map(|(_, header)| header.preview).collect())
}

/// What [`confirm`] would write, or its refusal. Show the text through [`crate::skill::visible`].
pub fn preview(home: &Home, token: &str, now: Moment) -> Result<(Preview, String)> {
    let (preview, content) = Store::open(home, now)?.load(token)?;
    place(home, &preview, &content).map(|_| (preview, content))
}

/// Writes the file that `token` stands for, and uses the token up. After a refusal the preview still waits.
pub fn confirm(home: &Home, token: &str, now: Moment) -> Result<Preview> {
    let store = Store::open(home, now)?;
    let (preview, content) = store.load(token)?;
    compose::write(&place(home, &preview, &content)?, &content).map_err(refusal)?;
    store.remove(token)
}

/// Drops a preview, and writes nothing.
pub fn discard(home: &Home, token: &str, now: Moment) -> Result<Preview> {
    Store::open(home, now)?.remove(token)
}

/// Where the file would go, if every rule still allows it.
fn place(home: &Home, preview: &Preview, content: &str) -> Result<Place> {
    compose::checked(&preview.path, content, &grant(home)?, home).map_err(refusal)
}

/// The grant as it is now, which may be less than it was at the preview.
fn grant(home: &Home) -> Result<Folders> {
    let (settings, id) = (home.settings()?, Compose::CONTRACT.id);
    let inactive = |why| Error::new(Code::Inactive, format!("`{id}` {why}"));
    if settings.disabled.contains_key(id) {
        return Err(inactive("is disabled".into()).hint(format!("`soul enable {id}` turns it on")));
    }
    let stored = Native::require(id)?.granted(&settings).map_err(inactive)?;
    Folders::deserialize(stored).map_err(|cause| inactive(cause.to_string()))
}

fn refusal(stop: Stop) -> Error {
    let code = match stop {
        Stop::Refused { rule, .. } if rule == compose::NO_OVERWRITE => Code::Exists,
        Stop::Refused { .. } => Code::Blocked,
        Stop::Failed(_) => Code::Io,
    };
    Error::new(code, stop.to_string()).hint("mend that and confirm again, or add --discard to drop it")
}

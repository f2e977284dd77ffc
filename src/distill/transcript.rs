//! Reading the shell calls that succeeded out of Claude Code's and Codex's transcripts.
//!
//! Both are JSON Lines in formats that change, so a line that is not understood is skipped.

use std::{
    collections::VecDeque,
    fmt,
    io::{self, BufRead, Read},
    marker::PhantomData,
};

use jiff::Timestamp;
use memchr::memmem::Finder;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};

use super::{history::Call, id_of, step::Step};

/// A longer line is skipped.
const LINE_BYTES: u64 = 8 << 20;
/// How many calls may wait for their results, and how many items of a list are read.
const AT_ONCE: usize = 64;

/// A field that is text in one release or tool and a list in another. It takes bounded memory.
#[derive(Default)]
enum Loose<T> {
    Text(String),
    List(Vec<T>),
    #[default]
    Other,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(LooseVisitor(PhantomData))
    }
}

struct LooseVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for LooseVisitor<T> {
    type Value = Loose<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text, a list or an object")
    }

    fn visit_str<E>(self, text: &str) -> Result<Loose<T>, E> {
        Ok(Loose::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Loose<T>, A::Error> {
        let first = std::iter::from_fn(|| items.next_element().transpose()).take(AT_ONCE);
        let list = first.collect::<Result<_, _>>()?;
        IgnoredAny.visit_seq(items).map(|_| Loose::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Loose<T>, A::Error> {
        IgnoredAny.visit_map(fields).map(|_| Loose::Other)
    }
}

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(rename = "sessionId")]
    session: Option<String>,
    timestamp: Option<String>,
    message: Option<Message>,
    payload: Option<Item>,
}

#[derive(Deserialize)]
struct Message {
    content: Loose<Item>,
}

/// A block of a Claude Code message, or the payload of a Codex line.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    #[serde(alias = "tool_use_id")]
    call_id: Option<String>,
    name: String,
    input: Option<Input>,
    arguments: String,
    is_error: Option<bool>,
    output: Option<Loose<IgnoredAny>>,
}

/// The arguments of a tool call.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    #[serde(alias = "cmd")]
    command: Option<Loose<String>>,
}

impl Input {
    pub fn steps(&self) -> Vec<Step> {
        match &self.command {
            Some(Loose::Text(script)) => Step::all_in(script),
            Some(Loose::List(words)) => match &words[..] {
                [_, flag, script] if flag == "-lc" || flag == "-c" => Step::all_in(script),
                _ => Step::all_in(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()),
            },
            _ => Vec::new(),
        }
    }
}

/// What Codex says of a command, apart from what the command printed.
pub enum Ending {
    Exited(i64),
    /// It goes on, as the process with this number.
    Running(u64),
}

impl Ending {
    pub fn of(output: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Wrapped {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            exit_code: i64,
        }
        if let Ok(Wrapped { metadata }) = serde_json::from_str(output) {
            return Some(Self::Exited(metadata.exit_code));
        }
        output.lines().take(8).take_while(|line| *line != "Output:").find_map(|line| {
            match line.rsplit_once(' ')? {
                ("Exit code:" | "Process exited with code", code) => code.parse().ok().map(Self::Exited),
                ("Process running with session ID", number) => number.parse().ok().map(Self::Running),
                _ => None,
            }
        })
    }
}

/// Pairs calls with their results.
struct Reader {
    session: u64,
    /// Each call, behind the id that its result will have.
    waiting: VecDeque<(u64, Call)>,
}

/// Gives `take` each successful call in `input`, and `progress` the length of each line.
///
/// `session` stands for the conversation until the transcript names one. It returns how many lines were too long.
pub fn read(
    mut input: impl BufRead,
    session: u64,
    mut take: impl FnMut(Call) -> io::Result<()>,
    mut progress: impl FnMut(usize),
) -> io::Result<usize> {
    let marks = ["tool_use", "function_call", "session_meta"].map(Finder::new);
    let (mut reader, mut bytes, mut skipped) = (Reader { session, waiting: VecDeque::new() }, Vec::new(), 0);
    while input.by_ref().take(LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        progress(bytes.len());
        if bytes.len() as u64 == LINE_BYTES && !bytes.ends_with(b"\n") {
            progress(input.skip_until(b'\n')?);
            skipped += 1;
        } else if marks.iter().any(|mark| mark.find(&bytes).is_some())
            && let Ok(line) =
                serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        {
            reader.line(line).into_iter().try_for_each(&mut take)?;
        }
        bytes.clear();
    }
    Ok(skipped)
}

impl Reader {
    fn line(&mut self, Line { kind, session, timestamp, message, payload }: Line) -> Vec<Call> {
        let named = payload.as_ref().filter(|_| kind.as_deref() == Some("session_meta"));
        self.session = session.as_ref().or(named.and_then(|it| it.id.as_ref())).map_or(self.session, id_of);
        let time = timestamp.and_then(|it| it.parse().ok());
        let items = match message {
            Some(Message { content: Loose::List(blocks) }) => blocks,
            _ => Vec::from_iter(payload),
        };
        items.into_iter().filter_map(|item| self.item(item, time)).collect()
    }

    /// The call that `item` shows to have succeeded.
    fn item(&mut self, item: Item, time: Option<Timestamp>) -> Option<Call> {
        #[derive(Deserialize)]
        struct Poll {
            session_id: u64,
        }
        let id = id_of(item.call_id.or(item.id)?);
        let process = |number: u64| id_of(format!("process {number}"));
        match (item.kind.as_str(), item.name.as_str()) {
            ("tool_use", "Bash") => self.start(id, &item.input?, time),
            ("tool_result", _) => return self.claim(id).filter(|_| item.is_error != Some(true)),
            ("function_call", "write_stdin") => {
                let Poll { session_id } = serde_json::from_str(&item.arguments).ok()?;
                let call = self.claim(process(session_id))?;
                self.wait(id, call);
            }
            ("function_call", "shell" | "shell_command" | "exec_command" | "container.exec") => {
                self.start(id, &serde_json::from_str(&item.arguments).ok()?, time);
            }
            ("function_call_output", _) => {
                let (call, Loose::Text(output)) = (self.claim(id)?, item.output?) else { return None };
                match Ending::of(&output)? {
                    Ending::Exited(code) => return (code == 0).then_some(call),
                    Ending::Running(number) => self.wait(process(number), call),
                }
            }
            _ => {}
        }
        None
    }

    fn start(&mut self, id: u64, input: &Input, time: Option<Timestamp>) {
        if let Some(call) = Call::new(self.session, id, time, input.steps()) {
            self.wait(id, call);
        }
    }

    fn wait(&mut self, id: u64, call: Call) {
        if self.waiting.len() == AT_ONCE {
            self.waiting.pop_front();
        }
        self.waiting.push_back((id, call));
    }

    fn claim(&mut self, id: u64) -> Option<Call> {
        let at = self.waiting.iter().rposition(|it| it.0 == id)?;
        self.waiting.remove(at).map(|(_, call)| call)
    }
}

//! All the steps that were read, in bounded memory: twenty bytes for each, and its text in a temporary file.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{id_of, step::Step};

/// How many steps one pass takes in. The rest are counted and left out.
pub const MOST_STEPS: usize = 4_000_000;
/// How many sessions and first calls are remembered, in order to tell which sessions are one conversation.
const MOST_ALIASES: usize = 400_000;
/// The size of the filter of calls that were seen. When the history is full, it errs once in 30,000 times.
const SEEN_BITS: usize = 1 << 27;
const SEEN_PROBES: u64 = 6;

/// A tool call that succeeded.
#[derive(Serialize, Deserialize)]
pub struct Call {
    pub session: u64,
    id: u64,
    time: Option<Timestamp>,
    steps: Vec<Step>,
}

impl Call {
    /// None if there is no step in it.
    pub fn new(session: u64, id: u64, time: Option<Timestamp>, steps: Vec<Step>) -> Option<Self> {
        // Some models number their calls from 1 in every conversation.
        let id = id ^ id_of(&steps.first()?.command);
        Some(Self { session, id, time, steps })
    }
}

/// Where and when a step was taken.
#[derive(Clone, Copy)]
pub struct Mark {
    pub conversation: u32,
    /// Seconds since 1970, or 0 if the transcript did not say.
    pub time: u32,
    offset: u32,
}

/// Steps in the order of their reading.
pub struct History {
    /// The hash of each step's action.
    pub actions: Vec<u64>,
    pub marks: Vec<Mark>,
    pub conversations: u32,
    pub left_out: usize,
    texts: BufWriter<File>,
    written: u32,
    seen: Vec<u8>,
    aliases: HashMap<u64, u32>,
    /// The latest session, and its conversation.
    current: Option<(u64, u32)>,
    latest: Option<Step>,
}

impl History {
    /// `texts` is an empty file.
    pub fn new(texts: File) -> Self {
        Self {
            actions: Vec::new(),
            marks: Vec::new(),
            conversations: 0,
            left_out: 0,
            texts: BufWriter::new(texts),
            written: 0,
            seen: vec![0; SEEN_BITS / 8],
            aliases: HashMap::new(),
            current: None,
            latest: None,
        }
    }

    pub fn add(&mut self, call: Call) -> io::Result<()> {
        if self.marks.len() >= MOST_STEPS {
            self.left_out += call.steps.len();
            return Ok(());
        }
        let conversation = self.conversation_of(&call);
        if !self.is_new(call.id) {
            return Ok(());
        }
        let time = call.time.and_then(|it| it.as_second().try_into().ok()).unwrap_or_default();
        for step in call.steps {
            // Running the very same thing again is not a further step.
            if self.latest.as_ref() == Some(&step) {
                continue;
            }
            let text = format!("{}\t{}\n", step.action, step.command);
            self.texts.write_all(text.as_bytes())?;
            self.actions.push(id_of(&step.action));
            self.marks.push(Mark { conversation, time, offset: self.written });
            self.written += text.len() as u32;
            self.latest = Some(step);
        }
        Ok(())
    }

    /// A resumed conversation has a new session that starts with the same call. A subagent shares the session.
    fn conversation_of(&mut self, call: &Call) -> u32 {
        if let Some((_, conversation)) = self.current.filter(|it| it.0 == call.session) {
            return conversation;
        }
        let names = [call.session, call.id];
        let conversation = names.iter().find_map(|it| self.aliases.get(it).copied()).unwrap_or_else(|| {
            self.conversations += 1;
            self.conversations
        });
        if self.aliases.len() >= MOST_ALIASES {
            self.aliases.clear();
        }
        self.aliases.extend(names.map(|name| (name, conversation)));
        (self.current, self.latest) = (Some((call.session, conversation)), None);
        conversation
    }

    /// Puts a call in the Bloom filter, and says whether that changed it.
    fn is_new(&mut self, id: u64) -> bool {
        (0..SEEN_PROBES).fold(false, |is_new, probe| {
            let bit = id.wrapping_add(probe * (id >> 32 | 1)) as usize % SEEN_BITS;
            let before = self.seen[bit / 8];
            self.seen[bit / 8] |= 1 << (bit % 8);
            is_new || before != self.seen[bit / 8]
        })
    }

    /// Frees what only adding needs, and gives the actions away.
    pub fn finish(&mut self) -> io::Result<Vec<u64>> {
        (self.seen, self.aliases) = Default::default();
        self.texts.flush().map(|()| std::mem::take(&mut self.actions))
    }

    /// The step at `place`, once the history is finished.
    pub fn step(&self, place: u32) -> io::Result<Step> {
        let (mut file, mut line) = (self.texts.get_ref(), String::new());
        file.seek(SeekFrom::Start(self.marks[place as usize].offset.into()))?;
        BufReader::with_capacity(512, file).read_line(&mut line)?;
        let (action, command) = line.trim_end().split_once('\t').ok_or(io::ErrorKind::InvalidData)?;
        Ok(Step { action: action.into(), command: command.into() })
    }
}

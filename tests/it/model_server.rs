//! An OpenAI-compatible endpoint on loopback, which gives set answers and remembers what it was asked.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

const STREAM: &str = "content-type: text/event-stream\r\n";

/// What the server does with one request.
pub struct Answer {
    response: String,
    /// Whether it then keeps the connection open until the client leaves.
    stalls: bool,
    first: Box<dyn FnOnce() + Send>,
}

impl Answer {
    /// `headers` are whole lines.
    pub fn status(status: u16, headers: &str, body: &str) -> Self {
        let response = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}");
        Self { response, stalls: false, first: Box::new(|| {}) }
    }

    /// Streams `text` a few characters at a time. With no `finish`, the stream just ends.
    pub fn stream(text: &str, finish: Option<&str>) -> Self {
        let event = |choice: Value| format!("data: {}\r\n\r\n", json!({ "choices": [choice] }));
        let piece = |chars: &[char]| event(json!({ "delta": { "content": String::from_iter(chars) } }));
        let pieces: String = Vec::from_iter(text.chars()).chunks(40).map(piece).collect();
        let end = finish.map(|why| event(json!({ "delta": {}, "finish_reason": why })) + "data: [DONE]\n\n");
        Self::status(200, STREAM, &format!(": ping\n\n{pieces}{}", end.unwrap_or_default()))
    }

    pub fn json(reply: &Value) -> Self {
        Self::stream(&reply.to_string(), Some("stop"))
    }

    pub fn silence() -> Self {
        Self { response: String::new(), ..Self::stream("", None).stalling() }
    }

    pub fn stalling(self) -> Self {
        Self { stalls: true, ..self }
    }

    /// Runs `work` while the client waits.
    pub fn after(self, work: impl FnOnce() + Send + 'static) -> Self {
        Self { first: Box::new(work), ..self }
    }
}

/// One request that arrived.
#[derive(Clone)]
pub struct Asked {
    pub head: String,
    pub body: Value,
}

pub struct ModelServer {
    pub url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl ModelServer {
    /// Gives each answer once, in order, and status 500 after that.
    pub fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), asked: Arc::default() };
        let (asked, mut answers) = (server.asked.clone(), Vec::from_iter(answers).into_iter());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let request = read(&stream);
                asked.lock().unwrap().push(request);
                let answer = answers.next().unwrap_or_else(|| Answer::status(500, "", "no answer is left"));
                (answer.first)();
                // A client may leave in the middle of an answer that it refuses.
                if stream.write_all(answer.response.as_bytes()).is_ok() && answer.stalls {
                    stream.read_to_end(&mut Vec::new()).ok();
                }
            }
        });
        server
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Asked {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    Asked { body: serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default(), head }
}

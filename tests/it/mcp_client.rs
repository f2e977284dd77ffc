//! A small MCP client for a server on stdio. The benchmark uses it too, so it knows nothing of worlds.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A running program and the JSON lines that it prints. Dropping it ends the program.
pub struct Client {
    child: Child,
    lines: Receiver<String>,
    notices: Vec<Value>,
    last_id: u64,
}

impl Client {
    /// Starts a server, and says nothing to it yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, notices: Vec::new(), last_id: 0 }
    }

    /// Starts a server, and opens a session with it.
    pub fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.ask("initialize", hello("2025-11-25"));
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn send(&mut self, message: &Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// The next line of stdout, which must be JSON.
    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap()
    }

    /// A request's result, or its error.
    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        self.last_id += 1;
        self.send(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        loop {
            let mut message = self.receive();
            if message.get("method").is_none() {
                assert_eq!(message["id"], self.last_id, "{message}");
                return message.get_mut("result").map(Value::take).ok_or_else(|| message["error"].take());
            }
            self.notices.push(message);
        }
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params).unwrap()
    }

    /// The result of a tool that must succeed.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert_ne!(result["isError"], true, "{result}");
        result
    }

    /// The code, message and hint of a tool that must refuse.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert_eq!(result["isError"], true, "{result}");
        result["structuredContent"]["error"].take()
    }

    /// The items on all pages of `skills`, `resources`, `prompts` or `tools`.
    pub fn list(&mut self, kind: &str) -> Vec<Value> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        loop {
            let mut page = self.ask(&format!("{kind}/list"), params);
            items.append(page[kind].as_array_mut().unwrap());
            let Some(cursor) = page.get("nextCursor") else { return items };
            params = json!({ "cursor": cursor });
        }
    }

    /// Waits for `notifications/<what>`.
    pub fn notice(&mut self, what: &str) {
        let method = format!("notifications/{what}");
        loop {
            if let Some(at) = self.notices.iter().position(|notice| notice["method"] == method) {
                self.notices.remove(at);
                return;
            }
            let message = self.receive();
            self.notices.push(message);
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// The parameters of `initialize`.
pub fn hello(revision: &str) -> Value {
    json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

//! A running dashboard, and plain HTTP to it. The benchmark uses it too, so it knows nothing of worlds.

use std::{
    collections::BTreeMap,
    io::{BufReader, Read, Write},
    net::TcpStream,
    process::Command,
};

use crate::mcp_client::{Client, PATIENCE};

pub struct Browser {
    pub server: Client,
    pub address: String,
    /// The path and query of the link that was printed.
    pub invitation: String,
    pub cookie: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

impl Browser {
    /// Starts a program that prints a dashboard's link as JSON, and follows the link.
    pub fn start(command: &mut Command) -> Self {
        let mut server = Client::spawn(command);
        let line = std::iter::repeat_with(|| server.receive()).find(|it| it["event"] == "dashboard").unwrap();
        let link = line["url"].as_str().unwrap().strip_prefix("http://").unwrap();
        let (address, invitation) = link.split_at(link.find('/').unwrap());
        let (address, invitation) = (address.into(), invitation.into());
        let mut browser = Self { server, address, invitation, cookie: String::new() };
        let welcome = browser.get(&browser.invitation);
        browser.cookie = welcome.header("set-cookie").unwrap().split(';').next().unwrap().into();
        browser
    }

    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path, &[], "")
    }

    /// A request as the dashboard's own pages make it, but for `headers`. An empty value leaves one out.
    pub fn request(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let mut text = String::new();
        // A server that refuses a request may hang up before it has read it all.
        self.open(method, path, headers, body).read_to_string(&mut text).ok();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    /// The response as it arrives. HTTP/1.0 spares the reader from chunks.
    pub fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> BufReader<TcpStream> {
        let (origin, length) = (format!("http://{}", self.address), body.len().to_string());
        let mut all = BTreeMap::from([
            ("Host", &*self.address),
            ("Cookie", &self.cookie),
            ("Origin", &origin),
            ("Content-Type", "application/x-www-form-urlencoded"),
            ("Content-Length", &length),
        ]);
        all.extend(headers.iter().copied());
        all.retain(|_, value| !value.is_empty());
        let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).ok();
        BufReader::new(stream)
    }
}

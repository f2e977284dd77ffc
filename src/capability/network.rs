//! `network.diagnose`: one small question about the network, answered within seconds.

use std::{
    fs,
    io::{Read, Seek},
    net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs},
    num::NonZeroU16,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Capability, Contract, Grant, Rule, Stop};
use crate::{At, Code, Error, Home, Result, registry::Risk};

/// How long each of resolving and connecting may take.
const PATIENCE: Duration = Duration::from_secs(3);
/// The most addresses or routes in an answer.
const LISTED: usize = 100;
/// How many calls may leave this machine in a minute.
const CALLS_A_MINUTE: usize = 10;
/// A name that IANA keeps for no use but examples, and keeps reachable.
const PROBE: &str = "example.com:443";

const ONE_TARGET: Rule =
    Rule::new("one-target", "A call names one host and one port: no list, range or network.")
        .asked_by(&["hosts", "ports", "targets", "range", "cidr", "scan"]);
const HOST: Rule = Rule::new("host", "A host is a plain name or an address, not a URL.").asked_by(&["url"]);
const OPTION: Rule =
    Rule::new("option", "No value looks like a command's option.").asked_by(&["options", "args"]);
const NO_MONITORING: Rule =
    Rule::new("no-monitoring", "Nothing repeats, and at most 10 calls a minute leave this machine.")
        .asked_by(&["count", "repeat", "interval", "duration", "watch", "monitor"]);
const READ_ONLY: Rule = Rule::new("read-only", "It sends no payload, and changes no setting.").asked_by(&[
    "payload",
    "data",
    "send",
    "set",
    "add",
    "delete",
    "flush",
    "restart",
    "configure",
]);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diagnose {
    /// `local`: this machine's addresses and routes. `resolve`: the addresses of `host`. `probe`: whether
    /// the one address that the user set can be reached. `connect`: whether `host` accepts TCP on `port`.
    action: Action,
    /// One name or IP address.
    host: Option<String>,
    /// One TCP port.
    #[schemars(with = "Option<NonZeroU16>")]
    port: Option<Value>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Local,
    Resolve,
    Probe,
    Connect,
}

/// Where `probe` connects to.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    probe: String,
}

impl Probe {
    fn target(&self) -> Result<(&str, u16), Stop> {
        let (host, port) = self.probe.rsplit_once(':').ok_or_else(|| HOST.refuse("the probe has no port"))?;
        Ok((checked_host(host)?, checked_port(&port.into())?))
    }
}

impl Grant for Probe {
    const USAGE: &str = "[PROBE_HOST:PORT]";

    fn widened(earlier: Option<Self>, words: &[String]) -> Result<Self> {
        let grant = match words {
            [] => earlier.unwrap_or(Self { probe: PROBE.into() }),
            [probe] => Self { probe: probe.clone() },
            _ => return Err(Error::new(Code::Usage, "there is only one probe")),
        };
        grant.target().map_err(|stop| Error::new(Code::Usage, stop.to_string()))?;
        Ok(grant)
    }
}

impl Capability for Diagnose {
    const CONTRACT: Contract = Contract {
        id: "network.diagnose",
        description: "Answers one question about the network within seconds: this machine's addresses and \
            routes, the addresses of one name, whether a fixed address can be reached, or whether one TCP \
            port accepts a connection.",
        risk: Risk::Medium,
        writes: false,
        uses_network: true,
        result: "`local` gives `addresses` and `routes`, at most 100 of each. `resolve` gives `addresses`. \
            `probe` and `connect` give `reachable`, the `address` that answered, and `milliseconds`. A name \
            or a port that does not answer is a result too, with the cause in `error`.",
        rules: &[ONE_TARGET, HOST, OPTION, NO_MONITORING, READ_ONLY],
        example: r#"{"action": "connect", "host": "localhost", "port": 5432}"#,
    };
    type Grant = Probe;

    fn call(self, grant: Probe, home: &Home) -> Result<impl Serialize, Stop> {
        let host = self.host.as_deref().map(checked_host).transpose()?;
        let port = self.port.as_ref().map(checked_port).transpose()?;
        let (host, port) = match (self.action, host, port) {
            (Action::Local, None, None) => return local(),
            (Action::Resolve, Some(host), None) => (host, None),
            (Action::Probe, None, None) => grant.target().map(|(host, port)| (host, Some(port)))?,
            (Action::Connect, Some(host), Some(port)) => (host, Some(port)),
            _ => {
                let usage = "`resolve` takes a host, `connect` a host and a port, and the others neither";
                return Err(Rule::INPUT.refuse(usage));
            }
        };
        take_turn(home)?;
        let (started, addresses) = (Instant::now(), resolve(host));
        let Some(port) = port else {
            let error = addresses.as_ref().err().cloned();
            return Ok(json!({ "host": host, "addresses": addresses.unwrap_or_default(), "error": error }));
        };
        let answer = addresses.and_then(|addresses| connect(&addresses, port));
        Ok(json!({
            "host": host, "port": port, "reachable": answer.is_ok(), "address": answer.as_ref().ok(),
            "milliseconds": started.elapsed().as_millis(), "error": answer.as_ref().err(),
        }))
    }
}

fn checked_host(host: &str) -> Result<&str, Stop> {
    let bare = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
    if bare.parse::<IpAddr>().is_ok() {
        return Ok(bare);
    }
    let starts_as_address = |mark| host.split_once(mark).is_some_and(|(it, _)| it.parse::<IpAddr>().is_ok());
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    // A resolver reads `127.1` and `0x7f000001` as addresses.
    let ends_in_number =
        name.rsplit('.').next().is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    let rule = if host.split_whitespace().any(|word| word.starts_with('-')) {
        OPTION
    } else if host.contains([',', ';', ' ', '\n', '\t', '*', '{'])
        || starts_as_address('/')
        || starts_as_address('-')
    {
        ONE_TARGET
    } else if name.len() > 253 || !name.split('.').all(is_label) || ends_in_number {
        HOST
    } else {
        return Ok(host);
    };
    Err(rule.refuse(format_args!("`{host}` is not one host")))
}

/// Models often quote a number.
fn checked_port(port: &Value) -> Result<u16, Stop> {
    let text = port.as_str().map_or_else(|| port.to_string(), String::from);
    text.parse::<NonZeroU16>().map(u16::from).map_err(|_| {
        let rule = if port.is_string() && text.starts_with('-') { OPTION } else { ONE_TARGET };
        rule.refuse(format_args!("`{text}` is not one port from 1 to 65535"))
    })
}

/// Counts this call among those of all the user's processes, so that a loop is no way to scan or to monitor.
fn take_turn(home: &Home) -> Result<(), Stop> {
    let path = home.state.join("network-calls-v1.json");
    fs::create_dir_all(&home.state).at(&home.state)?;
    let mut file =
        fs::File::options().read(true).write(true).create(true).truncate(false).open(&path).at(&path)?;
    let mut stored = Vec::new();
    file.lock().and_then(|()| file.read_to_end(&mut stored)).at(&path)?;
    let (now, mut calls) =
        (Timestamp::now().as_second(), serde_json::from_slice::<Vec<i64>>(&stored).unwrap_or_default());
    calls.retain(|call| now.abs_diff(*call) < 60);
    if calls.len() >= CALLS_A_MINUTE {
        return Err(
            NO_MONITORING.refuse(format_args!("there were {CALLS_A_MINUTE} calls in the last minute"))
        );
    }
    calls.push(now);
    file.set_len(0).and_then(|()| file.rewind()).at(&path)?;
    Ok(serde_json::to_writer(&file, &calls).at(&path)?)
}

fn local() -> Result<Value, Stop> {
    let addresses = if_addrs::get_if_addrs().map_err(Stop::failed)?;
    let routes = netroute::list_routes().map_err(Stop::failed)?;
    let address =
        |it: &if_addrs::Interface| json!({ "interface": it.name, "address": it.ip(), "up": it.is_oper_up() });
    let route = |netroute::RouteEntry { destination, gateway, ifname, .. }: &_| json!({ "destination": destination.to_string(), "gateway": gateway, "interface": ifname });
    Ok(json!({
        "addresses": addresses.iter().take(LISTED).map(address).collect::<Vec<_>>(),
        "routes": routes.iter().take(LISTED).map(route).collect::<Vec<_>>(),
        "truncated": addresses.len().max(routes.len()) > LISTED,
    }))
}

/// The addresses of `host`. The system's resolver has no time limit, so it gets a thread to be abandoned in.
pub(super) fn resolve(host: &str) -> Result<Vec<IpAddr>, String> {
    let ((answer, answered), name) = (mpsc::channel(), host.to_owned());
    thread::spawn(move || answer.send((name, 0).to_socket_addrs()));
    let found = answered.recv_timeout(PATIENCE).map_err(|_| "the name was not resolved in time")?;
    Ok(found.map_err(|cause| cause.to_string())?.map(|it| it.ip()).take(LISTED).collect())
}

/// Connects and hangs up. A name often has an address of each family, of which only one works.
fn connect(addresses: &[IpAddr], port: u16) -> Result<IpAddr, String> {
    let first = addresses.first().ok_or("the name has no address")?;
    let other = addresses.iter().find(|it| it.is_ipv4() != first.is_ipv4());
    let attempt =
        |ip: &IpAddr| TcpStream::connect_timeout(&SocketAddr::new(*ip, port), PATIENCE / 2).map(|_| *ip);
    attempt(first).or_else(|cause| other.map_or(Err(cause), attempt)).map_err(|cause| cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule<T>(checked: Result<T, Stop>) -> Option<&'static str> {
        match checked {
            Err(Stop::Refused { rule, .. }) => Some(rule.name),
            _ => None,
        }
    }

    #[test]
    fn a_host_is_one_plain_name_or_address() {
        for (expected, hosts) in [
            (None, &["db", "a-b.example.", "_sip.example", "192.0.2.1", "::1", "[2001:db8::1]"][..]),
            (
                Some("one-target"),
                &["192.0.2.0/24", "192.0.2.1-9", "192.0.2.*", "a,b", "a b", "2001:db8::/32"],
            ),
            (
                Some("host"),
                &["https://a.example", "a.example/x", "a:80", "u@a", "", "a..b", "127.1", "0x7f", "$(x)"],
            ),
            (Some("option"), &["-c", "--help", "a -f"]),
        ] {
            hosts.iter().for_each(|host| assert_eq!(rule(checked_host(host)), expected, "{host}"));
        }
    }

    #[test]
    fn a_port_is_one_number() {
        assert_eq!([json!(80), json!("80")].map(|port| checked_port(&port).unwrap()), [80, 80]);
        for port in [json!(0), json!(65536), json!("1-1024"), json!([1, 2]), json!("1,2"), json!(-1)] {
            assert_eq!(rule(checked_port(&port)), Some("one-target"), "{port}");
        }
        assert_eq!(rule(checked_port(&json!("-p"))), Some("option"));
    }
}

//! The file that has systemd or launchd run a registry's watcher. Starting it is left to the user.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use crate::{
    At, Code, Error, Registry, Result,
    skill::{Digest, Name},
};

/// What starts a user's services.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Manager {
    /// A user unit, for Linux
    Systemd,
    /// An agent, for macOS
    Launchd,
}

impl Manager {
    /// The one that this platform has.
    pub const USUAL: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

/// One registry's service.
#[derive(Clone, Debug)]
pub struct Service {
    /// What the manager calls it. It differs for each registry.
    pub name: String,
    /// Where the manager looks for it.
    pub path: PathBuf,
    /// The file.
    pub text: String,
}

impl Service {
    /// The service that runs `soul watch` with `options`, and finds the folders and programs that this process does.
    pub fn new(manager: Manager, registry: &Registry, options: &[String]) -> Result<Self> {
        let user = env::home_dir()
            .ok_or_else(|| Error::new(Code::Usage, "there is no home folder").hint("set HOME"))?;
        let root = plain(registry.root())?;
        let folder = registry.root().file_name().and_then(|it| Name::slug(it.to_str()?));
        let name =
            format!("soul-{}-{}", folder.as_deref().unwrap_or("registry"), &Digest::of(&root).short()[..8]);
        let mut command = vec![plain(&registry.home().worker)?, "-C".into(), root, "watch".into()];
        command.extend_from_slice(options);
        let variables = variables(registry).map(|(name, value)| Ok((name, plain(value)?)));
        let variables = variables.collect::<Result<Vec<_>>>()?;

        let (path, text) = match manager {
            Manager::Systemd => {
                let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
                let path =
                    config.unwrap_or(user.join(".config")).join(format!("systemd/user/{name}.service"));
                (path, unit(&command, &variables)?)
            }
            Manager::Launchd => {
                let log = plain(user.join(format!("Library/Logs/{name}.log")))?;
                (
                    user.join(format!("Library/LaunchAgents/{name}.plist")),
                    agent(&name, &command, &variables, &log),
                )
            }
        };
        Ok(Self { name, path, text })
    }

    /// Writes the file. An earlier one that differs may hold the user's edits, so it stays beside it as `.old`.
    pub fn install(&self) -> Result<()> {
        if fs::read(&self.path).is_ok_and(|earlier| earlier != self.text.as_bytes()) {
            let aside = self.path.with_added_extension("old");
            fs::copy(&self.path, &aside).at(&aside)?;
            tracing::warn!("the earlier service differs, and is kept as {}", aside.display());
        }
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).and_then(|()| fs::write(&self.path, &self.text)).at(&self.path)
    }
}

/// What a manager would not pass on: the way to git, and to the user's folders. None of it is secret.
fn variables(registry: &Registry) -> impl Iterator<Item = (&'static str, OsString)> {
    let given = |name| env::var_os(name).filter(|value| !value.is_empty());
    let path = given("PATH")
        .and_then(|it| env::join_paths(env::split_paths(&it).filter(|it| it.is_absolute())).ok());
    let home = given("SOUL_HOME").map(|_| registry.home().config.clone().into());
    let xdg =
        ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"].map(|it| (it, given(it)));
    [("PATH", path), ("SOUL_HOME", home)]
        .into_iter()
        .chain(xdg)
        .filter_map(|(name, value)| Some((name, value?)))
}

/// Text that both formats can hold.
fn plain(text: impl AsRef<OsStr>) -> Result<String> {
    let path = Path::new(&text);
    let plain = path.to_str().filter(|it| !it.contains(char::is_control)).map(String::from);
    plain.ok_or_else(|| {
        Error::new(Code::Usage, format!("a service cannot name {path:?}: it is not plain text"))
    })
}

fn unit(command: &[String], variables: &[(&str, String)]) -> Result<String> {
    let quote =
        |word: &str| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    let program = &command[0];
    if program.contains(['"', '\'', '\\']) {
        return Err(Error::new(Code::Usage, format!("systemd does not run {program}"))
            .hint("move it to a path with no quote or backslash"));
    }
    // systemd expands variables in the arguments only.
    let arguments: Vec<_> = command[1..].iter().map(|word| quote(&word.replace('$', "$$"))).collect();
    let (program, arguments) = (quote(program), arguments.join(" "));
    let setting =
        |(name, value): &(&str, String)| format!("Environment={}\n", quote(&format!("{name}={value}")));
    let environment: String = variables.iter().map(setting).collect();
    Ok(format!(
        "[Unit]
Description=Soul's watcher

[Service]
ExecStart={program} {arguments}
{environment}Restart=on-failure
RestartSec=10
# The watcher finishes the work in hand, and needs its children for that.
KillMode=mixed

[Install]
WantedBy=default.target
"
    ))
}

fn agent(name: &str, command: &[String], variables: &[(&str, String)], log: &str) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let command: String = command.iter().map(|word| format!("    {}\n", string(word))).collect();
    let environment: String =
        variables.iter().map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value))).collect();
    let (name, log) = (string(name), string(log));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>{name}
  <key>ProgramArguments</key>
  <array>
{command}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key>{log}
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    )
}

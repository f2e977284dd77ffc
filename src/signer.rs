//! Making keys and signatures. `ssh-keygen` does both, so agents, passphrases and hardware keys work,
//! and Soul never holds a decrypted key.

use std::{
    env, fmt, fs,
    io::{self, IsTerminal, Read, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use ssh_key::PrivateKey;

use crate::{
    At, Code, Error, Home, Result, skill,
    trust::{Key, NAMESPACE},
};

/// A key that can be asked to sign.
#[derive(Clone, Debug)]
pub struct Signer {
    path: PathBuf,
    key: Key,
    passphrase: Option<Passphrase>,
}

/// A passphrase from somewhere other than the terminal.
///
/// `ssh-keygen` asks a helper program for it. The helper is Soul itself, and reads it from a pipe, so it is
/// in no file, argument or environment variable.
#[derive(Clone)]
pub struct Passphrase {
    text: String,
    helper: PathBuf,
}

impl Passphrase {
    const VARIABLE: &str = "SOUL_IS_ASKPASS";
    /// What `ssh-keygen` reads at most, and well within what a pipe holds.
    const BYTES: usize = 1000;

    /// Takes one line of text.
    pub fn new(text: &str, home: &Home) -> Result<Self> {
        if text.len() > Self::BYTES || text.contains(['\n', '\r', '\0']) {
            return Err(Error::new(
                Code::Usage,
                format!("a passphrase is one line of at most {} bytes", Self::BYTES),
            ));
        }
        Ok(Self { text: text.into(), helper: home.worker.clone() })
    }

    /// If `ssh-keygen` started this process as its helper, gives it one line and says so.
    pub fn relay_if_asked() -> bool {
        let is_asked = env::var_os(Self::VARIABLE).is_some();
        // Unbuffered, since the next line is for the next helper.
        if is_asked && let Ok(pipe) = io::stdin().as_fd().try_clone_to_owned() {
            #[expect(clippy::unbuffered_bytes)]
            let line = fs::File::from(pipe).bytes().map_while(Result::ok).take_while(|&byte| byte != b'\n');
            io::stdout().write_all(&line.chain([b'\n']).collect::<Vec<_>>()).ok();
        }
        is_asked
    }

    fn offer_to(&self, keygen: &mut Command) -> io::Result<()> {
        let (reader, mut writer) = io::pipe()?;
        // A new key's is asked for twice.
        writeln!(writer, "{0}\n{0}", self.text)?;
        keygen.stdin(reader).stderr(Stdio::piped()).env("SSH_ASKPASS", &self.helper);
        keygen.env("SSH_ASKPASS_REQUIRE", "force").env(Self::VARIABLE, "1");
        Ok(())
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Passphrase").finish_non_exhaustive()
    }
}

/// Where a new key's passphrase comes from.
#[derive(Clone, Debug)]
pub enum Protection {
    /// It has none, so any program of the user's can sign with it.
    None,
    /// `ssh-keygen` asks at the terminal.
    Asked,
    /// The user has typed it already.
    Given(Passphrase),
}

impl Signer {
    /// The key at `path`: a private key, or the public half of one that `ssh-agent` holds.
    pub fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).at(path)?;
        let text = read_key_file(&path)?;
        let key = match PrivateKey::from_openssh(&text) {
            Ok(private) => Key::from_data(private.public_key().key_data()).ok_or_else(|| unusable(&path))?,
            // Older formats keep the public half only in the file beside them.
            Err(_) if text.contains("PRIVATE KEY") => read_public_key(&path.with_added_extension("pub"))?,
            Err(_) => read_public_key(&path)?,
        };
        Ok(Self { path, key, passphrase: None })
    }

    /// Signs with this passphrase, and never asks at the terminal.
    #[must_use]
    pub fn with_passphrase(self, passphrase: Passphrase) -> Self {
        Self { passphrase: Some(passphrase), ..self }
    }

    /// The key that was asked for, else the one in the user's settings, if any.
    pub fn configured(asked: Option<&Path>, home: &Home) -> Result<Option<Self>> {
        match asked {
            Some(path) => Self::open(path).map(Some),
            None => home.settings()?.key.map(|path| Self::open(&home.expand(&path))).transpose(),
        }
    }

    /// As [`Signer::configured`], where there must be one.
    pub fn require(asked: Option<&Path>, home: &Home) -> Result<Self> {
        Self::configured(asked, home)?.ok_or_else(|| {
            Error::new(Code::NoKey, "there is no approval key")
                .hint("make one with `soul key new`, or name yours with --key")
        })
    }

    /// Makes an Ed25519 key at `path`. The signer that it returns does not hold the passphrase.
    pub fn generate(path: &Path, protection: &Protection) -> Result<Self> {
        let wants_passphrase = !matches!(protection, Protection::None);
        let given = if let Protection::Given(given) = protection { Some(given) } else { None };
        let without = "`soul key new --no-passphrase` makes a key that any program of yours can sign with";
        let path = std::path::absolute(path).at(path)?;
        let public = path.with_added_extension("pub");
        if let Some(taken) = [&path, &public].into_iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Error::new(Code::Exists, format!("{} exists", taken.display()))
                .hint("see it with `soul key show`"));
        }
        if matches!(protection, Protection::Asked) && !io::stdin().is_terminal() {
            return Err(Error::new(Code::Unconfirmed, "there is no terminal to ask for a passphrase at")
                .hint(without));
        }
        fs::create_dir_all(path.parent().unwrap_or(&path)).at(&path)?;
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-t", "ed25519", "-C", "soul", "-f"]).arg(&path);
        if !wants_passphrase {
            keygen.args(["-N", ""]);
        }
        run(&mut keygen, given)?;
        if wants_passphrase
            && !PrivateKey::from_openssh(read_key_file(&path)?).is_ok_and(|key| key.is_encrypted())
        {
            fs::remove_file(&path).and_then(|()| fs::remove_file(&public)).at(&path)?;
            return Err(
                Error::new(Code::Unconfirmed, "the passphrase was empty, so no key was kept").hint(without)
            );
        }
        Self::open(&path)
    }

    /// The key file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The public key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// False if the file alone is enough to sign with.
    pub fn is_protected(&self) -> Result<bool> {
        let text = read_key_file(&self.path)?;
        Ok(!text.contains("PRIVATE KEY")
            || self.key.as_str().starts_with("sk-")
            || self.needs_passphrase()?)
    }

    /// Whether the key file is encrypted. An agent may hold the key all the same.
    pub fn needs_passphrase(&self) -> Result<bool> {
        let text = read_key_file(&self.path)?;
        Ok(PrivateKey::from_openssh(&text).map_or(text.contains("ENCRYPTED"), |key| key.is_encrypted()))
    }

    /// Signs `text`, and returns the SSHSIG as one line of base64.
    pub(crate) fn sign(&self, text: &str) -> Result<String> {
        // The text goes in a file, so that standard input stays free for the passphrase.
        let folder = tempfile::tempdir().at(env::temp_dir())?;
        let (message, signature) = (folder.path().join("approval"), folder.path().join("approval.sig"));
        fs::write(&message, text).at(&message)?;
        run(
            Command::new("ssh-keygen")
                .args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"])
                .arg(&self.path)
                .arg(&message),
            self.passphrase.as_ref(),
        )?;
        Ok(fs::read_to_string(&signature)
            .at(&signature)?
            .lines()
            .filter(|line| !line.starts_with("-----"))
            .collect())
    }
}

/// Reads a `.pub` file.
pub fn read_public_key(path: &Path) -> Result<Key> {
    let named = |error: Error| Error { message: format!("{}: {error}", path.display()), ..error };
    read_key_file(path)?.parse().map_err(named)
}

fn read_key_file(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs::File::open(path).and_then(|file| file.take(64 << 10).read_to_end(&mut bytes)).at(path)?;
    skill::decode(&bytes).map(String::from).ok_or_else(|| unusable(path))
}

fn unusable(path: &Path) -> Error {
    Error::new(Code::Usage, format!("{} is not an SSH key", path.display()))
}

fn run(keygen: &mut Command, passphrase: Option<&Passphrase>) -> Result<()> {
    // At a terminal the user must see prompts such as "Confirm user presence".
    let stderr = if io::stderr().is_terminal() { Stdio::inherit() } else { Stdio::piped() };
    keygen.stdin(Stdio::inherit()).stderr(stderr);
    passphrase.map(|it| it.offer_to(keygen)).transpose().at("a pipe to ssh-keygen")?;
    let output = crate::prompts::allowing(None, || keygen.output()).map_err(|error| {
        Error::new(Code::Signing, format!("cannot run ssh-keygen: {error}"))
            .hint("install OpenSSH 8.2 or later")
    })?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    if passphrase.is_some() && said.contains("incorrect passphrase") {
        return Err(Error::new(Code::Signing, "that is not the key's passphrase"));
    }
    Err(Error::new(Code::Signing, format!("ssh-keygen failed ({}) {}", output.status, said.trim()))
        .hint("a key with a passphrase needs a terminal, or `ssh-add`"))
}

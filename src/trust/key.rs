//! Public keys, and checking an SSH signature against one.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use ssh_key::{
    Algorithm, HashAlg, PublicKey, SshSig,
    encoding::{Decode, Decoder},
    public::KeyData,
};

use super::NAMESPACE;
use crate::{Code, Error};

/// An SSH public key as `TYPE BASE64`, with no comment, so that equal keys are equal text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

impl Key {
    pub(crate) fn from_data(data: &KeyData) -> Option<Self> {
        PublicKey::from(data.clone()).to_openssh().ok().map(Self)
    }

    /// Takes back text that [`Key::as_str`] gave, without decoding it again.
    pub(crate) fn from_stored(text: String) -> Self {
        Self(text)
    }

    /// The key as it stands in a policy or an `allowed_signers` file.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The fingerprint that `ssh-keygen -l` prints.
    pub fn fingerprint(&self) -> String {
        PublicKey::from_openssh(&self.0)
            .map(|key| key.fingerprint(HashAlg::Sha256).to_string())
            .unwrap_or_default()
    }

    /// The key that made `signature` (a base64 SSHSIG) over `text`, if it is a good one.
    pub(super) fn that_signed(text: &str, signature: &str) -> Option<Self> {
        let mut decoder = Decoder::from_base64(signature).ok()?;
        let signature = SshSig::decode(&mut decoder).ok().filter(|_| decoder.is_finished())?;
        PublicKey::from(signature.public_key().clone())
            .verify(NAMESPACE, text.as_bytes(), &signature)
            .ok()?;
        was_touched(&signature).then(|| Self::from_data(signature.public_key()))?
    }
}

/// A hardware key can sign with nobody present, and says so in a flag that `ssh-keygen` ignores.
fn was_touched(signature: &SshSig) -> bool {
    const USER_PRESENT: u8 = 1;
    match (signature.algorithm(), signature.signature_bytes()) {
        (Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256, [.., flags, _, _, _, _]) => {
            flags & USER_PRESENT != 0
        }
        _ => true,
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::new(Code::Usage, format!("not a usable SSH public key: {why}"));
        let text = text.trim();
        if text.contains("PRIVATE KEY") {
            return Err(refuse("it is a private key").hint("give the `.pub` file beside it"));
        }
        if text.lines().count() != 1 {
            return Err(refuse("expected one line, such as `ssh-ed25519 AAAA…`"));
        }
        let key = PublicKey::from_openssh(text).map_err(|error| refuse(&error.to_string()))?;
        if matches!(key.algorithm(), Algorithm::Dsa | Algorithm::Other(_)) {
            return Err(refuse(&format!("{} signatures cannot be checked", key.algorithm())));
        }
        Self::from_data(key.key_data()).ok_or_else(|| refuse("it cannot be encoded"))
    }
}

impl TryFrom<String> for Key {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use ssh_key::{Signature, SigningKey, private::Ed25519Keypair, public::SkEd25519};

    use super::*;
    use crate::skill::Digest;

    /// `ssh-key` exports its signing trait only as this bound.
    fn sign(key: &impl SigningKey, bytes: &[u8]) -> Signature {
        key.sign(bytes)
    }

    /// Signs as an authenticator does: over the application, the flags, a counter and the message.
    fn hardware_signature(text: &str, flags: u8) -> (Key, String) {
        let hash = |bytes: &[u8]| hex::decode(Digest::of(bytes).to_string()).unwrap();
        let (pair, tail) = (Ed25519Keypair::from_seed(&[7; 32]), [flags, 0, 0, 0, 2]);
        let message = SshSig::signed_data(NAMESPACE, HashAlg::Sha512, text.as_bytes()).unwrap();
        let plain = sign(
            &ssh_key::PrivateKey::from(pair.clone()),
            &[hash(b"ssh:"), tail.into(), hash(&message)].concat(),
        );
        let signature = Signature::new(Algorithm::SkEd25519, [plain.as_bytes(), &tail].concat()).unwrap();
        let public = KeyData::SkEd25519(SkEd25519::new(pair.public, "ssh:"));
        let signature = SshSig::new(public.clone(), NAMESPACE, HashAlg::Sha512, signature).unwrap();
        let armoured = signature.to_pem(ssh_key::LineEnding::LF).unwrap();
        (Key::from_data(&public).unwrap(), armoured.lines().filter(|line| !line.starts_with('-')).collect())
    }

    #[test]
    fn a_hardware_signature_counts_only_with_a_touch() {
        for (flags, touched) in [(0b001, true), (0b101, true), (0b000, false), (0b100, false)] {
            let (key, signature) = hardware_signature("text", flags);
            assert_eq!(Key::that_signed("text", &signature), touched.then_some(key), "flags {flags}");
            assert_eq!(Key::that_signed("other text", &signature), None);
        }
    }
}

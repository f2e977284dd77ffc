//! Telling credentials by their name or their content, so that no capability shows or writes one.

use super::{Rule, Stop};
use crate::skill;

pub(super) const NAME: Rule =
    Rule::new("secret-name", "No name below the granted folder is one that credentials are kept under.");
pub(super) const CONTENT: Rule =
    Rule::new("secret-content", "The text holds nothing that looks like a credential.");

/// Whether credentials are commonly kept under this file name. Source code about secrets is not.
pub(super) fn is_secret_shaped(name: &str) -> bool {
    /// What a name's last word before any dot may be, as in `db_password.txt` or `prod.secrets.yaml`.
    const WORDS: &str = "secret secrets credential credentials creds password passwords passwd token apikey";
    /// What any extension may be, as in `server.key.bak`.
    const EXTENSIONS: &str = "env envrc pem key p8 p12 pfx jks keystore keytab kdbx ppk ovpn tfstate tfvars \
        netrc npmrc pypirc pgpass htpasswd dockercfg kubeconfig";
    const STARTS: &str = "id_rsa id_dsa id_ecdsa id_ed25519 client_secret service_account api_key \
        private_key approval_key kubeconfig _netrc";
    const CODE: &str = "c cc cpp cs css go h hpp java js jsx kt php py rb rs swift ts tsx";
    let among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let plain = name.trim_end_matches('~').to_lowercase().replace(['-', ' '], "_");
    let is_code = plain.rsplit_once('.').is_some_and(|(_, extension)| among(CODE, extension));
    let is_named_so = plain.split('.').skip(1).any(|extension| among(EXTENSIONS, extension))
        || plain.split('.').filter_map(|part| part.rsplit('_').next()).any(|word| among(WORDS, word))
        || STARTS.split(' ').any(|start| plain.starts_with(start));
    is_named_so && !is_code || !skill::find_secrets(name.as_bytes()).is_empty()
}

/// Refuses text that holds a credential, and says only of what kind.
pub(super) fn check_text(text: &str) -> Result<(), Stop> {
    let Some(secret) = skill::find_secrets(text.as_bytes()).into_iter().next() else { return Ok(()) };
    let line = text[..secret.range.start].split('\n').count();
    Err(CONTENT.refuse(format_args!("line {line} holds a credential ({})", secret.kind)))
}

#[cfg(test)]
mod tests {
    use super::is_secret_shaped;

    #[test]
    fn names_of_credentials_are_told_from_names_about_them() {
        let secret = ".env .env.local prod.env id_rsa id_ed25519.bak Server.KEY tls.pem~ a.key.old secrets \
            prod.secrets.yaml db-password.txt credentials.json .git-credentials .npmrc client_secret_1.json";
        secret.split(' ').for_each(|name| assert!(is_secret_shaped(name), "{name}"));
        let plain = "README.md secret.rs token.ts secret-santa.md keyboard.md key.md env environment.yml";
        plain.split(' ').for_each(|name| assert!(!is_secret_shaped(name), "{name}"));
    }
}

//! Encrypts what the database must not give away, with a key that it never holds.

use chacha20poly1305::aead::{Aead, Generate, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// As long as 16 random bytes are in hexadecimal.
const SHORTEST_KEY: usize = 32;
/// What is stored in the clear is JSON, which cannot start with this.
const ENCRYPTED: u8 = 0;
pub const HOW_TO_SET_A_KEY: &str = "give every scheduler the same --secrets-key-file or WEIR_SECRETS_KEY, such as the output of `openssl rand -hex 32`";

#[derive(Clone)]
pub struct SecretsKey {
    cipher: XChaCha20Poly1305,
    /// Tells keys apart, and says nothing of them.
    fingerprint: String,
}

impl SecretsKey {
    /// From random text. Whitespace around it does not count.
    pub fn new(text: &str) -> Result<Self, String> {
        if text.trim().len() < SHORTEST_KEY {
            return Err(format!(
                "a key is at least {SHORTEST_KEY} random characters; `openssl rand -hex 32` makes one"
            ));
        }
        let derive = |purpose: &[u8]| {
            let mac = Hmac::<Sha256>::new_from_slice(text.trim().as_bytes()).expect("HMAC takes a key of any length");
            mac.chain_update(purpose).finalize().into_bytes()
        };
        let fingerprint = hex::encode(&derive(b"weir fingerprint")[..8]);
        Ok(Self { cipher: XChaCha20Poly1305::new(&derive(b"weir encryption")), fingerprint })
    }

    /// The text of a new key.
    pub fn generate() -> String {
        hex::encode(<[u8; 32]>::generate())
    }
}

#[derive(Default)]
pub struct KeySettings {
    pub key: Option<SecretsKey>,
    /// What this key has encrypted is moved to `key`.
    pub previous: Option<SecretsKey>,
    /// The fingerprint of a key that is lost. What it has encrypted is removed.
    pub lost: Option<String>,
}

/// Where a value is stored. It cannot be decrypted as that of any other place.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    Secret { project_id: i32, name: &'a str },
    Webhook { project_id: Option<i32> },
    Delivery { key: &'a str },
}

impl Place<'_> {
    fn label(self) -> String {
        match self {
            Self::Secret { project_id, name } => format!("secret {project_id} {name}"),
            Self::Webhook { project_id: Some(project_id) } => format!("webhook {project_id}"),
            Self::Webhook { project_id: None } => "webhook".into(),
            Self::Delivery { key } => format!("delivery {key}"),
        }
    }
}

/// With no key, it leaves values as they are.
#[derive(Clone)]
pub struct Vault(pub Option<SecretsKey>);

impl Vault {
    pub fn fingerprint(&self) -> Option<&str> {
        self.0.as_ref().map(|key| key.fingerprint.as_str())
    }

    pub fn seal(&self, place: Place<'_>, value: &[u8]) -> Vec<u8> {
        let Some(key) = &self.0 else { return value.into() };
        let nonce = XNonce::generate();
        let encrypted = key.cipher.encrypt(&nonce, Payload { msg: value, aad: place.label().as_bytes() });
        [&[ENCRYPTED], &nonce[..], &encrypted.expect("the cipher takes up to 256 GiB")].concat()
    }

    /// `None` if it was encrypted with another key or for another place, or has been changed since.
    pub fn open(&self, place: Place<'_>, stored: &[u8]) -> Option<Vec<u8>> {
        let [ENCRYPTED, rest @ ..] = stored else {
            return (!matches!(place, Place::Secret { .. })).then(|| stored.into());
        };
        let (nonce, msg) = rest.split_first_chunk::<24>()?;
        self.0.as_ref()?.cipher.decrypt(nonce.into(), Payload { msg, aad: place.label().as_bytes() }).ok()
    }

    /// Whether a scheduler with this vault may work on a database that has recorded the fingerprint `stored`.
    pub fn check(&self, stored: Option<&str>, is_anything_encrypted: bool) -> Result<(), String> {
        let has = match (self.fingerprint(), stored) {
            (own, stored) if own == stored => return Ok(()),
            (None, _) if !is_anything_encrypted => return Ok(()),
            (None, _) => "none".into(),
            (Some(own), _) => format!("another, {own}"),
        };
        let Some(stored) = stored else { return Err("the database's secrets key has been given up; restart".into()) };
        Err(format!(
            "the database's secrets key has the fingerprint {stored}, and this scheduler has {has}. \
             Give it that key with --secrets-key-file or WEIR_SECRETS_KEY, or as --previous-secrets-key-file to change keys. \
             If the key is lost for good, --lost-secrets-key {stored} removes the secrets, webhooks and unsent alerts \
             that it encrypted"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vault() -> Vault {
        Vault(SecretsKey::new(&SecretsKey::generate()).ok())
    }

    #[test]
    fn a_value_opens_only_unchanged_with_its_key_and_in_its_place() {
        let (own, place) = (vault(), Place::Secret { project_id: 1, name: "A" });
        let sealed = own.seal(place, b"value");
        assert_eq!(own.open(place, &sealed).unwrap(), b"value");
        assert_ne!(own.seal(place, b"value"), sealed);
        assert_eq!((vault().open(place, &sealed), Vault(None).open(place, &sealed)), (None, None));
        for (project_id, name) in [(2, "A"), (1, "B")] {
            assert_eq!(own.open(Place::Secret { project_id, name }, &sealed), None);
        }
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert_eq!((own.open(place, &changed), own.open(place, &sealed[..at])), (None, None));
        }
    }

    #[test]
    fn a_key_is_its_text_without_the_whitespace_around_it() {
        let text = SecretsKey::generate();
        let fingerprint = |text: &str| SecretsKey::new(text).map(|key| key.fingerprint);
        assert_eq!(fingerprint(&format!("{text}\r\n")), Ok(fingerprint(&text).unwrap()));
        assert!(fingerprint(&text[..31]).is_err());
    }
}

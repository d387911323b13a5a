//! The client's side of SASL PLAIN (RFC 4616) and SCRAM (RFC 5802).

use std::num::NonZeroU32;

use anyhow::Context;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_STANDARD, Engine};
use strum::VariantNames;

use crate::kafka::config::SaslSettings;
use crate::util::scalar::Secret;

/// Kafka allows 16,384. A server must not be able to keep the agent's thread busy.
const MAX_ITERATIONS: u32 = 65_536;

#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum Mechanism {
    #[strum(serialize = "PLAIN")]
    Plain,
    #[strum(serialize = "SCRAM-SHA-256")]
    Scram256,
    #[strum(serialize = "SCRAM-SHA-512")]
    Scram512,
}

pub struct Login {
    pub mechanism: Mechanism,
    username: Secret,
    password: Secret,
}

/// The client's proof, and the last message of a server that knows the password too.
pub struct ScramAnswer {
    pub message: String,
    pub expected: String,
}

impl Login {
    pub fn new(settings: &SaslSettings) -> anyhow::Result<Login> {
        let unknown = || format!("`sasl.mechanism` must be one of {}", Mechanism::VARIANTS.join(", "));
        let secret = |key: &str, found: Option<Secret>| {
            found.with_context(|| format!("`sasl.{key}` or `sasl.{key}_file` is needed"))
        };
        Ok(Login {
            mechanism: settings.mechanism.parse().ok().with_context(unknown)?,
            username: secret("username", Secret::stated(&settings.username, &settings.username_file)?)?,
            password: secret("password", Secret::stated(&settings.password, &settings.password_file)?)?,
        })
    }

    pub fn first_message(&self, nonce: &str) -> String {
        match self.mechanism {
            Mechanism::Plain => format!("\0{}\0{}", self.username.expose(), self.password.expose()),
            _ => format!("n,,{}", self.greeting(nonce)),
        }
    }

    fn greeting(&self, nonce: &str) -> String {
        format!("n={},r={nonce}", self.username.expose().replace('=', "=3D").replace(',', "=2C"))
    }

    /// `None` if the challenge is none of SCRAM's.
    pub fn answer(&self, nonce: &str, challenge: &str) -> Option<ScramAnswer> {
        let (derivation, signing) = match self.mechanism {
            Mechanism::Plain => return None,
            Mechanism::Scram256 => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            Mechanism::Scram512 => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        let field = |key: &str| challenge.split(',').find_map(|field| field.strip_prefix(key));
        let joint_nonce = field("r=").filter(|joint| joint.starts_with(nonce))?;
        let salt = BASE64_STANDARD.decode(field("s=")?).ok()?;
        let iterations = field("i=")?.parse().ok().filter(|count: &NonZeroU32| count.get() <= MAX_ITERATIONS)?;

        let hash = signing.digest_algorithm();
        let sign = |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(signing, key), text.as_bytes());
        let mut salted = vec![0; hash.output_len()];
        pbkdf2::derive(derivation, iterations, &salt, self.password.expose().as_bytes(), &mut salted);
        let unproven = format!("c=biws,r={joint_nonce}");
        let exchange = format!("{},{challenge},{unproven}", self.greeting(nonce));
        let client_key = sign(&salted, "Client Key");
        let signature = sign(digest::digest(hash, client_key.as_ref()).as_ref(), &exchange);
        let proof: Vec<u8> = client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        Some(ScramAnswer {
            message: format!("{unproven},p={}", BASE64_STANDARD.encode(proof)),
            expected: format!("v={}", BASE64_STANDARD.encode(sign(sign(&salted, "Server Key").as_ref(), &exchange))),
        })
    }
}

pub fn new_nonce() -> Option<String> {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).ok().map(|()| BASE64_STANDARD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::tests::{captured, replayed};
    use crate::kafka::wire::{SaslAuthenticate, SaslHandshake};

    fn login(mechanism: &str, username: &str, password: &str) -> Login {
        let settings = serde_json::json!({"mechanism": mechanism, "username": username, "password": password});
        Login::new(&serde_json::from_value(settings).unwrap()).unwrap()
    }

    #[test]
    fn scram_gives_the_example_of_rfc_7677_and_refuses_a_bad_challenge() {
        let (user, nonce) = (login("SCRAM-SHA-256", "user", "pencil"), "rOprNGfwEbeRWgbNEkqO");
        let challenge = format!("r={nonce}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");
        let answer = user.answer(nonce, &challenge).unwrap();
        assert!(answer.message.ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(answer.expected, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        for (good, bad) in [("r=r", "r=x"), ("4096", "0"), ("4096", "4000000000"), ("s=W", "s=!")] {
            assert!(user.answer(nonce, &challenge.replace(good, bad)).is_none(), "{bad}");
        }
        assert_eq!(login("scram-sha-512", "a=b,c", "p").first_message("n"), "n,,n=a=3Db=2Cc,r=n");
    }

    #[test]
    #[ignore = "needs the full captures"]
    fn shared_scram_agrees_with_a_real_broker() {
        for name in ["acl-none", "acl-group-only", "acl-describe", "acl-read"] {
            let (frames, user) = (captured(name), login("SCRAM-SHA-512", "mon", "example"));
            replayed(SaslHandshake { mechanism: user.mechanism.into() }, &frames[0]).unwrap();
            let challenge = replayed(SaslAuthenticate(user.first_message("probenonce")), &frames[1]).unwrap();
            let answer = user.answer("probenonce", &challenge).unwrap();
            assert_eq!(replayed(SaslAuthenticate(answer.message), &frames[2]), Ok(answer.expected));
        }
    }
}

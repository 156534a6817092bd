//! Checks JSON Web Tokens, and picks their permissions.

use std::sync::Arc;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use serde_json::Value;

use tokio::sync::watch;

use super::audience::{self, Audience};
use super::jwks::{KeySet, SigningKey};
use super::rate::Limiter;
use super::{AuthError, Purpose};
use crate::config::{self, SettingsError};
use crate::model::{Caller, Role};
use crate::outbound::OwnGateway;

const MAX_SUBJECT: usize = 256;
/// A token is good for the whole of the second that its `exp` names. In milliseconds.
const LAST_SECOND: u64 = 1000;

struct Verified {
    claims: Value,
    signer: Arc<str>,
}

pub struct Tokens {
    pub settings: config::Jwt,
    keys: KeySet,
    /// One for each grant, and the last for tokens that match none.
    limiters: Vec<Limiter>,
}

impl Tokens {
    /// `changes` is notified when the issuer's keys change.
    pub fn new(settings: config::Jwt, changes: watch::Sender<()>) -> Result<Self, SettingsError> {
        let grants = settings.grants.iter().map(Some).chain([None]);
        let limiters = grants.map(|grant| Limiter::new(settings.rate_under(grant))).collect();
        Ok(Self { keys: KeySet::new(&settings, changes)?, limiters, settings })
    }

    pub fn jwks_error(&self) -> Option<String> {
        self.keys.error()
    }

    pub async fn identify(&self, token: &str, purpose: Purpose) -> Result<Caller, AuthError> {
        let Verified { claims, signer } = self.verify(token, purpose).await?;
        let subject = claims["sub"].as_str().filter(|subject| (1..=MAX_SUBJECT).contains(&subject.len()));
        let id = format!(
            "jwt:{}",
            subject.ok_or(AuthError::Invalid("the token's `sub` must be 1 to 256 bytes of text"))?
        );
        let audience = audience::read(&claims["aud"], &self.settings.audience, OwnGateway::path_of);
        let audience = audience.ok_or(AuthError::Invalid(
            "the token is for another audience; add its `aud` to `audience` in [auth.jwt], or set `public_url`",
        ))?;
        let grants = &self.settings.grants;
        let matched = grants
            .iter()
            .position(|grant| grant.claim.iter().all(|(name, wanted)| has(&claims, name, wanted)));
        let exp_millis = (claims["exp"].as_f64().unwrap_or(0.0) * 1000.0) as u64;
        let expires_at = Some(exp_millis.saturating_add(LAST_SECOND));
        let mut caller = Caller {
            expires_at,
            signer: Some(signer),
            ..self.settings.caller(&id, matched.map(|index| &grants[index]))
        };
        if let Audience::Agents(agents) = audience {
            let allowed = agents.iter().filter(|agent| caller.may_call(agent));
            let agents = allowed.map(|agent| wildmatch::WildMatch::new(agent)).collect();
            caller = Caller {
                role: Role::Caller,
                agents,
                is_confined: true,
                deploy: false,
                publish: Vec::new(),
                subscribe: Vec::new(),
                ..caller
            };
        }
        if purpose == Purpose::NewRequest {
            self.limiters[matched.unwrap_or(grants.len())].count(&caller.id)?;
        }
        Ok(caller)
    }

    /// Drops idle rate counters, and refreshes the signing keys if due. Returns the keys' fingerprints.
    pub async fn maintain(&self) -> Vec<Arc<str>> {
        self.limiters.iter().for_each(Limiter::forget_idle);
        self.keys.refresh_if_due().await;
        self.keys.current().iter().map(|key| key.fingerprint.clone()).collect()
    }

    async fn verify(&self, token: &str, purpose: Purpose) -> Result<Verified, AuthError> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| AuthError::Invalid("the token is not a signed JWT"))?;
        // With a shared secret, anyone who can read the public keys could sign.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(AuthError::Invalid(
                "the token's algorithm is not accepted; use RS*, PS*, ES* or EdDSA",
            ));
        }
        if let Some(verdict) = self.check(token, &header, &self.keys.current(), purpose) {
            return verdict;
        }
        // The issuer may have rotated its keys.
        let keys = match purpose {
            Purpose::NewRequest => self.keys.refresh().await,
            Purpose::OpenRequest => self.keys.current_or_first().await,
        };
        match self.check(token, &header, &keys, purpose) {
            Some(verdict) => verdict,
            None if keys.is_empty() => Err(AuthError::NoSigningKeys),
            None => Err(AuthError::Invalid("the token is not signed by any of the issuer's keys")),
        }
    }

    /// `None` if none of `keys` signed the token.
    fn check(
        &self,
        token: &str,
        header: &Header,
        keys: &[SigningKey],
        purpose: Purpose,
    ) -> Option<Result<Verified, AuthError>> {
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.settings.issuer]);
        // `identify` checks the audience, since the audience decides what the token may do.
        rules.validate_aud = false;
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.validate_nbf = true;
        rules.validate_exp = purpose == Purpose::NewRequest;
        // The leeway is for an issuer whose clock is ahead. An expiry gets none.
        rules.reject_tokens_expiring_in_less_than = rules.leeway;
        keys.iter().filter(|key| key.suits(header)).find_map(|key| {
            match jsonwebtoken::decode(token, &key.key, &rules) {
                Ok(token) => Some(Ok(Verified { claims: token.claims, signer: key.fingerprint.clone() })),
                Err(error) => Some(Err(AuthError::Invalid(match error.kind() {
                    ErrorKind::ExpiredSignature => "the token has expired",
                    ErrorKind::ImmatureSignature => "the token is not valid yet",
                    ErrorKind::InvalidIssuer => "the token is from another issuer",

                    ErrorKind::MissingRequiredClaim(_)
                    | ErrorKind::InvalidClaimFormat(_)
                    | ErrorKind::Json(_) => {
                        "the token needs well-formed claims `iss`, `aud`, `sub` and `exp`"
                    }
                    _ => return None,
                }))),
            }
        })
    }
}

/// Whether a claim equals `wanted` or contains it: as an array item, a word of `scope`, or a nested claim.
fn has(claims: &Value, name: &str, wanted: &Value) -> bool {
    match (claims.get(name), wanted) {
        (Some(nested), Value::Object(wanted)) => {
            !wanted.is_empty() && wanted.iter().all(|(name, wanted)| has(nested, name, wanted))
        }
        (Some(Value::Array(_)), Value::Array(all)) => {
            !all.is_empty() && all.iter().all(|wanted| has(claims, name, wanted))
        }
        (Some(Value::Array(items)), _) => items.contains(wanted),
        (Some(Value::String(words)), Value::String(word)) if matches!(name, "scope" | "scp") => {
            words == word || words.split(' ').any(|each| each == word)
        }
        (claim, _) => claim == Some(wanted),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_matches_whole_values_only() {
        let claims = json!({ "groups": ["a", "b"], "scope": "read write", "team": "x y", "realm": { "roles": ["r"] }, "on": true });
        let hits = json!([["groups", "b"], ["groups", ["b", "a"]], ["scope", "write"], ["realm", { "roles": "r" }], ["on", true]]);
        let misses = json!([
            ["groups", "ab"],
            ["groups", []],
            ["scope", "wri"],
            ["team", "x"],
            ["realm", {}],
            ["on", "true"],
            ["no", "a"]
        ]);
        for (cases, expected) in [(hits, true), (misses, false)] {
            for case in cases.as_array().unwrap() {
                assert_eq!(has(&claims, case[0].as_str().unwrap(), &case[1]), expected, "{case}");
            }
        }
    }
}

//! Posting a notification as Standard Webhooks describes.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use homing_runtime::feed::Undelivered;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Url};
use sha2::Sha256;
use tokio::sync::OnceCell;

/// The least that the standard allows.
const MIN_KEY_BYTES: usize = 24;

pub(super) struct Webhook {
    url: Url,
    signer: Option<Hmac<Sha256>>,
    client: OnceCell<Client>,
}

/// Why a webhook cannot be signed. It is then not sent.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadSecret {
    #[error("{0} is not set")]
    Unset(String),
    #[error(
        "{0} must hold `whsec_` and {MIN_KEY_BYTES} bytes or more in base64; make it with `echo whsec_$(openssl rand -base64 32)`"
    )]
    Malformed(String),
}

fn signer(variable: &str) -> Result<Hmac<Sha256>, BadSecret> {
    let secret = std::env::var(variable).ok().filter(|secret| !secret.trim().is_empty());
    let secret = secret.ok_or_else(|| BadSecret::Unset(variable.to_owned()))?;
    let key = STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok();
    let key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
    let signer = key.and_then(|key| Hmac::new_from_slice(&key).ok());
    signer.ok_or_else(|| BadSecret::Malformed(variable.to_owned()))
}

impl Webhook {
    pub(super) fn new(url: &Url, secret_variable: Option<&str>) -> Result<Self, BadSecret> {
        let signer = secret_variable.map(signer).transpose()?;
        Ok(Self { url: url.clone(), signer, client: OnceCell::new() })
    }

    pub(super) async fn post(&self, id: &str, body: String) -> Result<(), Undelivered> {
        let client = self.client.get_or_try_init(|| connect(&self.url)).await?;
        // The time of this try, since a receiver refuses an old one as a replay.
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let mut request = (client.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds);
        if let Some(signer) = self.signer.clone() {
            let signature = signer.chain_update(format!("{id}.{seconds}.{body}")).finalize();
            let signature = STANDARD.encode(signature.into_bytes());
            request = request.header("webhook-signature", format!("v1,{signature}"));
        }
        let response = request.body(body).send().await.map_err(without_url)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let advice = if status.is_redirection() { ", and redirects are not followed" } else { "" };
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let retry_after = seconds.map(Duration::from_secs);
        Err(Undelivered { cause: format!("it answered {status}{advice}"), retry_after })
    }
}

/// A client for this address, built off the runtime's threads.
pub(crate) async fn connect(url: &Url) -> Result<Client, Undelivered> {
    let url = url.clone();
    let built = tokio::task::spawn_blocking(move || homing_providers::http_client(&url)).await?;
    built.map_err(without_url)
}

/// The innermost cause, which says the most and does not name the address.
fn without_url(error: reqwest::Error) -> Undelivered {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    Undelivered::because(causes.last().map(ToString::to_string).unwrap_or_default())
}

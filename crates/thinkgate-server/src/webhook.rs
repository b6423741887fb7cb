//! Review events, signed as Standard Webhooks and sent at least once.

use std::time::Duration;

use base64::prelude::*;
use jiff::Timestamp;
use serde_json::json;
use thinkgate::store::{Delivery, Status, StoreError};
use url::Url;

use crate::{AppState, Secrets, StartError, access};

const TIME_TO_ANSWER: Duration = Duration::from_secs(10);
/// After a crash, another replica takes a delivery over when this has passed.
const LEASE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_secs(1);
const LONGEST_WAIT_SECONDS: u64 = 3600;
/// About a day's worth.
const MOST_ATTEMPTS: i64 = 36;

pub(crate) struct Webhook {
    url: Url,
    secret: Vec<u8>,
    client: reqwest::Client,
}

impl Webhook {
    pub fn new(url: Url, secrets: &Secrets) -> Result<Self, StartError> {
        let unusable = |cause: &str| StartError::Webhook(cause.to_owned());
        if !matches!(url.scheme(), "http" | "https") {
            return Err(unusable("the URL must begin with `https://` or `http://`"));
        }
        let secret = secrets.webhook.as_deref().ok_or_else(|| unusable("set THINKGATE_WEBHOOK_SECRET"))?;
        let secret = match secret.strip_prefix("whsec_") {
            Some(encoded) => {
                BASE64_STANDARD.decode(encoded).map_err(|_| unusable("base64 must follow `whsec_`"))?
            }
            None => secret.into(),
        };
        let client = thinkgate::judge::http_client().redirect(reqwest::redirect::Policy::none());
        let client = client.timeout(TIME_TO_ANSWER).build().map_err(|error| unusable(&error.to_string()))?;
        Ok(Self { url, secret, client })
    }

    pub async fn run(self, state: AppState) {
        let mut changes = state.service.store().review_changes();
        loop {
            match self.send_due(&state).await {
                Ok(1..) => continue,
                Ok(0) => {}
                Err(error) => tracing::warn!(%error, "webhooks are waiting for the store"),
            }
            let _ = tokio::time::timeout(POLL, changes.changed()).await;
        }
    }

    async fn send_due(&self, state: &AppState) -> Result<usize, StoreError> {
        let due = state.service.store().lease_deliveries(LEASE).await?;
        let deliveries: Vec<_> = due.iter().map(|delivery| self.deliver(state, delivery)).collect();
        futures::future::try_join_all(deliveries).await?;
        Ok(due.len())
    }

    async fn deliver(&self, state: &AppState, delivery: &Delivery) -> Result<(), StoreError> {
        let failure = self.send(state, delivery).await.err();
        let retry = failure.is_some() && delivery.attempt < MOST_ATTEMPTS;
        let result = if retry {
            "retried"
        } else if failure.is_some() {
            "dropped"
        } else {
            "ok"
        };
        state.metrics.count_webhook(result);
        if let Some(cause) = failure {
            tracing::warn!(
                review = delivery.review.id,
                attempt = delivery.attempt,
                "a webhook is {result}: {cause}"
            );
        }
        let wait = Duration::from_secs(LONGEST_WAIT_SECONDS.min(1 << (delivery.attempt - 1).clamp(0, 20)));
        state.service.store().settle_delivery(&delivery.id, retry.then_some(wait)).await
    }

    async fn send(
        &self,
        state: &AppState,
        Delivery { id, review, event, .. }: &Delivery,
    ) -> Result<(), String> {
        let happening = if review.status == Status::Pending { "opened" } else { review.status.name() };
        let body = json!({
            "type": format!("review.{happening}"),
            "timestamp": event.at,
            "data": state.service.redacted_view(review),
            "url": format!("{}/reviews/{}", state.base_url.origin().ascii_serialization(), review.id),
        });
        let (body, now) = (body.to_string(), Timestamp::now().as_second());
        let request = (self.client.post(self.url.clone()))
            .header(http::header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", self.signature(id, now, &body));
        // The URL is left out of the log, since many services put a secret in it.
        let status =
            request.body(body).send().await.map_err(|error| error.without_url().to_string())?.status();
        if status.is_success() { Ok(()) } else { Err(format!("the receiver answered {status}")) }
    }

    fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        format!(
            "v1,{}",
            BASE64_STANDARD.encode(access::sign(&self.secret, &format!("{id}.{timestamp}.{body}")))
        )
    }
}

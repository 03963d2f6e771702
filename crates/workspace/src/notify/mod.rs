//! Telling webhooks and commands of outcomes, requests and pauses.

mod config;
pub(crate) mod webhook;

use async_trait::async_trait;
use homing_runtime::Homing;
use homing_runtime::feed::{Feed, FeedEntry, Sink, Subscription, Undelivered};
use homing_tools::Tools;

pub(crate) use self::config::NotifyConfig;
use self::config::Target;
use self::webhook::Webhook;

struct Notifier {
    config: NotifyConfig,
    channel: Channel,
}

enum Channel {
    Webhook(Box<Webhook>),
    Command(Vec<String>, Tools),
}

/// Why this process will not notify a place. One that has the secret sends what it has missed.
pub(crate) fn warning(config: &NotifyConfig) -> Option<String> {
    let Target::Webhook { url, .. } = &config.target else { return None };
    let fault = Webhook::new(url, config.secret_variable()).err()?;
    Some(format!("this process cannot notify {}: {fault}", config.label()))
}

/// Starts to notify each of these places, and the collector of traces if there is one.
pub(crate) async fn start(
    homing: &Homing,
    configs: &[NotifyConfig],
    tools: &Tools,
) -> Vec<Subscription> {
    let feed = Feed::new(homing);
    let mut subscriptions = Vec::new();
    for config in configs {
        let channel = match &config.target {
            Target::Command(argv) => Channel::Command(argv.clone(), tools.clone()),
            Target::Webhook { url, .. } => match Webhook::new(url, config.secret_variable()) {
                Ok(webhook) => Channel::Webhook(Box::new(webhook)),
                Err(_) => {
                    feed.register(&config.identity()).await;
                    continue;
                }
            },
        };
        subscriptions.push(feed.subscribe(Notifier { config: config.clone(), channel }).await);
    }
    #[cfg(feature = "otel")]
    if let Some(collector) = crate::traces::Collector::from_environment() {
        subscriptions.push(feed.subscribe(collector).await);
    }
    subscriptions
}

#[async_trait]
impl Sink for Notifier {
    fn identity(&self) -> String {
        self.config.identity()
    }

    fn label(&self) -> String {
        self.config.label()
    }

    fn wants(&self, entry: &FeedEntry) -> bool {
        self.config.on.as_ref().is_none_or(|kinds| kinds.contains(&entry.notification_kind()))
    }

    async fn deliver(&self, feed: &Feed, entry: &FeedEntry) -> Result<(), Undelivered> {
        let Some(notification) = feed.notification(entry).await? else { return Ok(()) };
        let body = serde_json::to_string(&notification)?;
        match &self.channel {
            Channel::Webhook(webhook) => webhook.post(&notification.id, body).await,
            Channel::Command(argv, tools) => {
                let output = tools.run_unattached(argv.clone(), (body + "\n").as_bytes()).await?;
                let failure = format!("it {} {}", output.exit, output.stderr.trim());
                output.success().then_some(()).ok_or_else(|| Undelivered::because(failure.trim()))
            }
        }
    }
}

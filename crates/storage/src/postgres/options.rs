//! A worker's settings, from code and from its address.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::setting_error::SettingError;
use super::settings::Settings;

const LEASE: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(3600);
const CONNECTIONS: RangeInclusive<usize> = 1..=1024;

/// What an address may say to Homing itself. libpq has no name with this prefix.
pub(super) const SETTINGS: [&str; 5] = [
    "homing_connections",
    "homing_host",
    "homing_lease",
    "homing_poll_only",
    "homing_shared_workspace",
];

/// How a [`PostgresStore`] works with its database.
///
/// An address overrides these with its settings `homing_lease`, `homing_poll_only`,
/// `homing_connections`, `homing_host` and `homing_shared_workspace`.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresOptions {
    pub(super) lease: Duration,
    pub(super) poll_interval: Duration,
    pub(super) poll_only: bool,
    pub(super) connections: usize,
    pub(super) host: Option<String>,
    pub(super) shared_workspace: bool,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(10),
            poll_interval: Duration::from_secs(1),
            poll_only: false,
            connections: 8,
            host: None,
            shared_workspace: false,
        }
    }
}

impl PostgresOptions {
    /// How long a silent worker keeps its trees: 10 s by default, from 100 ms to an hour.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease.clamp(*LEASE.start(), *LEASE.end());
        self
    }

    /// How often to look for mail, deadlines and expired leases: 1 s by default, from 10 ms to an hour.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval.clamp(Duration::from_millis(10), Duration::from_secs(3600));
        self
    }

    /// Does without `LISTEN` and `NOTIFY`, as PgBouncer's transaction mode requires.
    pub fn poll_only(mut self, poll_only: bool) -> Self {
        self.poll_only = poll_only;
        self
    }

    /// The size of the pool, 8 by default. Commits, leases and each watch have one more apiece.
    pub fn connections(mut self, connections: usize) -> Self {
        self.connections = connections.clamp(*CONNECTIONS.start(), *CONNECTIONS.end());
        self
    }

    /// The name to which trees that use local files or processes are pinned. By default, the host name.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.host = Some(name.into());
        self
    }

    /// Declares that every worker sees the same workspace, so that this one sets and heeds no pin.
    pub fn shared_workspace(mut self, shared: bool) -> Self {
        self.shared_workspace = shared;
        self
    }

    /// Applies an address's [`SETTINGS`]. An error repeats no value, which may be part of a password.
    pub(super) fn with_settings(self, settings: &Settings) -> Result<Self, SettingError> {
        let lease = |text: &str| humantime::parse_duration(text).ok().filter(|d| LEASE.contains(d));
        let count = |text: &str| text.parse().ok().filter(|count| CONNECTIONS.contains(count));
        let flag = |name| read(settings, name, "true or false", |text| text.parse().ok());
        Ok(Self {
            lease: read(settings, "homing_lease", "a time from 100ms to 1h, such as 30s", lease)?
                .unwrap_or(self.lease),
            connections: read(settings, "homing_connections", "a number from 1 to 1024", count)?
                .unwrap_or(self.connections),
            poll_only: flag("homing_poll_only")?.unwrap_or(self.poll_only),
            shared_workspace: flag("homing_shared_workspace")?.unwrap_or(self.shared_workspace),
            host: settings.get("homing_host").cloned().or(self.host),
            poll_interval: self.poll_interval,
        })
    }
}

fn read<T>(
    settings: &Settings,
    name: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, SettingError> {
    let parse = |text: &String| parse(text).ok_or(SettingError::Unexpected { name, expected });
    settings.get(name).map(parse).transpose()
}

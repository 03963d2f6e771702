//! Connection strings, as libpq reads them.
//!
//! The driver's own parser knows neither the `PG*` variables nor certificate settings. No message
//! here repeats any of the input: in a mistyped string, any part may be a piece of the password.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::setting_error::SettingError;
use super::settings::{DRIVER, OWN, Settings, from_pairs, from_url, unescape_until};
use super::{PostgresOptions, libpq, options, tls};
use crate::{Result, StoreError};

pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// For messages. Holds no password.
    pub place: String,
}

impl Address {
    /// Also gives `options` as the address changes them.
    pub(super) fn parse(text: &str, options: PostgresOptions) -> Result<(Self, PostgresOptions)> {
        let settings = settings(text).map_err(SettingError::with_advice)?;
        let mut config = driver_config(&settings).map_err(SettingError::with_advice)?;
        let options = options.with_settings(&settings).map_err(SettingError::with_advice)?;
        let get = |key| settings.get(key).map_or("", String::as_str);
        let user = settings.get("user").map_or(String::new(), |user| format!("{user}@"));
        let host = settings.get("host").map_or(get("hostaddr"), String::as_str);
        let place = format!("postgres://{user}{host}:{}/{}", get("port"), get("dbname"));
        let (mode, tls) = tls::configure(&settings).map_err(|cause| StoreError::Unusable {
            place: place.clone(),
            cause: cause.to_string(),
            advice: "correct the TLS settings in its address",
        })?;
        config.ssl_mode(mode);
        Ok((Self { config, tls, place }, options))
    }
}

/// What the text says, then the environment, then the defaults.
pub(super) fn settings(text: &str) -> Result<Settings, SettingError> {
    let url = ["postgres://", "postgresql://"].iter().find_map(|scheme| text.strip_prefix(scheme));
    let mut settings =
        url.map_or_else(|| from_pairs(text), from_url).map_err(SettingError::Syntax)?;
    libpq::translate(&mut settings)?;
    let known = || DRIVER.iter().chain(&OWN);
    let names: Vec<_> = known().map(|(name, _)| *name).chain(options::SETTINGS).collect();
    if settings.keys().any(|key| !names.contains(&key.as_str())) {
        return Err(SettingError::Unknown { known: names });
    }
    settings.retain(|_, value| !value.is_empty());
    for (key, variable) in known().filter(|(_, variable)| !variable.is_empty()) {
        if let Some(value) = env::var(variable).ok().filter(|value| !value.is_empty()) {
            settings.entry((*key).into()).or_insert(value);
        }
    }
    libpq::translate_session_attrs(&mut settings)?;
    if !settings.contains_key("host") && !settings.contains_key("hostaddr") {
        let sockets = Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir());
        settings.insert("host".into(), sockets.unwrap_or("/tmp").into());
    }
    let name = settings.remove("fallback_application_name");
    let name = name.as_deref().unwrap_or("homing");
    for (key, value) in [("port", "5432"), ("application_name", name)] {
        settings.entry(key.into()).or_insert_with(|| value.into());
    }
    if !settings.contains_key("password") {
        settings.extend(filed_password(&settings).map(|password| ("password".into(), password)));
    }
    Ok(settings)
}

fn driver_config(settings: &Settings) -> Result<Config, SettingError> {
    let mut all = String::new();
    for (key, value) in DRIVER.iter().filter_map(|(key, _)| settings.get_key_value(*key)) {
        let pair = format!("{key}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        pair.parse::<Config>().map_err(|_| SettingError::Invalid(key.clone()))?;
        all.push_str(&pair);
    }
    let mut config: Config = all.parse().map_err(|_| SettingError::Incompatible)?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    // The system's two hours would leave a listener deaf for that long after a silent cut.
    if !settings.contains_key("keepalives_idle") {
        config.keepalives_idle(Duration::from_secs(30));
    }
    Ok(config)
}

/// The first match in the password file, whose lines are `host:port:database:user:password`.
fn filed_password(settings: &Settings) -> Option<String> {
    let path = settings.get("passfile").map(PathBuf::from);
    let path = path.or_else(|| Some(env::home_dir()?.join(".pgpass")))?;
    if fs::metadata(&path).ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is ignored because others can read it; chmod it to 600", path.display());
        return None;
    }
    let first = |key| settings.get(key).and_then(|list| list.split(',').next());
    let host = first("host").or(first("hostaddr")).filter(|host| !host.starts_with('/'));
    let login = env::var("USER").ok();
    let user = first("user").or(login.as_deref());
    let wanted = [host.or(Some("localhost")), first("port"), first("dbname").or(user), user];
    fs::read_to_string(path).ok()?.lines().find_map(|mut line| {
        for wanted in wanted {
            let (field, rest) = unescape_until(line, |c| c == ':');
            line = rest.filter(|_| field == "*" || Some(field.as_str()) == wanted)?;
        }
        Some(unescape_until(line, |c| c == ':').0)
    })
}

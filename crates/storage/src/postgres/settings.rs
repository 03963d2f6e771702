//! The settings of a connection string, and its two spellings: a URL, and `key=value` pairs.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::Result;

/// The settings that the driver takes, each with its variable.
pub(super) const DRIVER: [(&str, &str); 18] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_retries", ""),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("tcp_user_timeout", ""),
    ("user", "PGUSER"),
];

/// The settings that Homing deals with itself.
pub(super) const OWN: [(&str, &str); 10] = [
    ("fallback_application_name", ""),
    ("passfile", "PGPASSFILE"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", ""),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
];

pub(super) type Settings = BTreeMap<String, String>;

pub(super) fn from_url(url: &str) -> Result<Settings, &'static str> {
    let (rest, query) = url.split_once('?').unwrap_or((url, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') {
        return Err("it has a `/` before its `@`");
    }
    let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let host = hosts.join(",");
    let port = ports.join(",");
    let mut pairs = vec![("user", user), ("password", password), ("dbname", dbname)];
    pairs.extend([("host", host.as_str()), ("port", port.as_str())]);
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').ok_or("a setting after its `?` has no value")?);
    }
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err("it has a `%` escape that is not UTF-8"),
    };
    pairs.into_iter().map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

pub(super) fn from_pairs(mut text: &str) -> Result<Settings, &'static str> {
    let mut settings = Settings::new();
    while !text.trim().is_empty() {
        let (key, rest) =
            text.split_once('=').ok_or("it is neither a URL nor key=value settings")?;
        let (value, rest) = match rest.trim_start().strip_prefix('\'') {
            Some(quoted) => match unescape_until(quoted, |c| c == '\'') {
                (_, None) => return Err("it has a quote that is not closed"),
                closed => closed,
            },
            None => unescape_until(rest.trim_start(), char::is_whitespace),
        };
        settings.insert(key.trim().into(), value);
        text = rest.unwrap_or_default();
    }
    Ok(settings)
}

/// The text before the first unescaped `end`, and what follows that, if there is one.
pub(super) fn unescape_until(text: &str, end: fn(char) -> bool) -> (String, Option<&str>) {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => value.extend(chars.next()),
            c if end(c) => return (value, Some(chars.as_str())),
            c => value.push(c),
        }
    }
    (value, None)
}

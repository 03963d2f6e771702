//! The settings of libpq that the driver lacks: which have an equivalent, which change nothing
//! here, and which ask for something that cannot be given.

use std::env;

use super::setting_error::SettingError;
use super::settings::Settings;

/// None of these makes a connection safer or leads it elsewhere. Text is always exchanged as UTF-8,
/// and `sslpassword` is of use only to an encrypted key, which is refused where it is read.
const NO_EFFECT: [&str; 8] = [
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
];

/// A setting that it would be unsafe to ignore.
struct Unsupported {
    name: &'static str,
    variable: &'static str,
    /// The values that ask for nothing.
    harmless: &'static [&'static str],
    /// What it needs.
    feature: &'static str,
}

const UNSUPPORTED: [Unsupported; 8] = [
    Unsupported {
        name: "gssencmode",
        variable: "PGGSSENCMODE",
        harmless: &["disable", "prefer"],
        feature: "GSSAPI encryption",
    },
    Unsupported {
        name: "min_protocol_version",
        variable: "PGMINPROTOCOLVERSION",
        harmless: &["3.0"],
        feature: "a protocol newer than 3.0",
    },
    Unsupported {
        name: "replication",
        variable: "",
        harmless: &["0", "false", "no", "off"],
        feature: "a replication connection",
    },
    Unsupported {
        name: "require_auth",
        variable: "PGREQUIREAUTH",
        harmless: &[],
        feature: "a check of the login method (channel_binding=require does insist on SCRAM)",
    },
    Unsupported {
        name: "requirepeer",
        variable: "PGREQUIREPEER",
        harmless: &[],
        feature: "a check of the server's user",
    },
    Unsupported {
        name: "service",
        variable: "PGSERVICE",
        harmless: &[],
        feature: "a service file",
    },
    Unsupported {
        name: "sslcrl",
        variable: "PGSSLCRL",
        harmless: &[],
        feature: "a revocation list",
    },
    Unsupported {
        name: "sslcrldir",
        variable: "PGSSLCRLDIR",
        harmless: &[],
        feature: "a revocation list",
    },
];

/// Replaces or removes such settings in what an address says.
pub(super) fn translate(settings: &mut Settings) -> Result<(), SettingError> {
    settings.retain(|name, _| !NO_EFFECT.contains(&name.as_str()));
    for Unsupported { name, variable, harmless, feature } in UNSUPPORTED {
        let asks = |value: &str| !value.is_empty() && !harmless.contains(&value);
        match settings.remove(name) {
            Some(value) if asks(&value) => return Err(SettingError::Unsupported { name, feature }),
            // The environment is shared with other programs, and may be meant for those.
            None if env::var(variable).is_ok_and(|value| asks(&value)) => {
                tracing::warn!("{variable} is ignored, as Homing does not support {feature}");
            }
            _ => {}
        }
    }
    if let Some(count) = settings.remove("keepalives_count") {
        settings.insert("keepalives_retries".into(), count);
    }
    for (name, on, off) in [("requiressl", "1", "0"), ("ssl", "true", "false")] {
        match settings.remove(name) {
            Some(value) if value == on => require_tls(settings),
            Some(value) if value != off => return Err(SettingError::Invalid(name.into())),
            _ => {}
        }
    }
    Ok(())
}

/// Raises `sslmode` to `require`. One that checks more stays, be it from the environment.
fn require_tls(settings: &mut Settings) {
    let given = settings.get("sslmode").filter(|mode| !mode.is_empty()).cloned();
    let mode = given.or_else(|| env::var("PGSSLMODE").ok()).unwrap_or_default();
    // That root certificate makes `verify-full` the default.
    let is_system = settings.get("sslrootcert").is_some_and(|root| root == "system");
    if matches!(mode.as_str(), "disable" | "allow" | "prefer") || (mode.is_empty() && !is_system) {
        settings.insert("sslmode".into(), "require".into());
    }
}

/// The driver chooses among hosts only by whether they take writes, and a store needs one that does.
pub(super) fn translate_session_attrs(settings: &mut Settings) -> Result<(), SettingError> {
    let name = "target_session_attrs";
    match settings.get(name).map(String::as_str) {
        Some("primary" | "prefer-standby") => {
            settings.insert(name.into(), "read-write".into());
            Ok(())
        }
        Some("standby") => Err(SettingError::Unexpected {
            name,
            expected: "one that allows writing, as `primary`",
        }),
        _ => Ok(()),
    }
}

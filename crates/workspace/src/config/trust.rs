//! The record of what the user has trusted in a workspace.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{fmt, fs};

use serde::Serialize;

use homing_domain::sha256;

use super::{ConfigError, Paths, printable};

/// A part of a workspace's own files that does not take effect until it is trusted.
#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    /// Relative to the workspace.
    pub(super) file: String,
    pub(super) line: Option<usize>,
    pub(super) key: String,
    /// Such as "starts a program".
    pub(super) effect: &'static str,
    /// What the file says.
    pub(super) value: String,
    /// What would take effect, which may be more: the user's config can supply other keys.
    #[serde(skip)]
    pub(super) content: String,
}

impl Claim {
    fn fingerprint(&self) -> String {
        sha256(format!("{}\0{}\0{}", self.file, self.key, self.content).as_bytes())
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, line, key, effect, value, .. } = self;
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        f.write_str(&printable(&format!("{file}{line}: {key} {effect}: {value}")))
    }
}

/// One fingerprint a line, in a file under the state folder.
pub struct TrustRecord(PathBuf);

impl TrustRecord {
    /// This workspace's record, which may not exist yet.
    pub fn of(paths: &Paths) -> Self {
        Self(paths.trust_record())
    }

    /// The claims that are not on record. A record that cannot be read trusts nothing.
    pub(super) fn missing(&self, claims: &[Claim]) -> Vec<Claim> {
        let record = fs::read_to_string(&self.0).unwrap_or_default();
        let trusted: std::collections::HashSet<&str> = record.lines().collect();
        claims.iter().filter(|claim| !trusted.contains(&*claim.fingerprint())).cloned().collect()
    }

    /// Replaces the record with exactly these claims.
    pub fn write(&self, claims: &[Claim]) -> Result<(), ConfigError> {
        let text: String = claims.iter().map(|claim| claim.fingerprint() + "\n").collect();
        self.replace(&text).map_err(ConfigError::io("write", &self.0))
    }

    /// Adds the claims that are not on record.
    pub fn add(&self, claims: &[Claim]) -> Result<(), ConfigError> {
        let mut text = fs::read_to_string(&self.0).unwrap_or_default();
        text.extend(self.missing(claims).iter().map(|claim| claim.fingerprint() + "\n"));
        self.replace(&text).map_err(ConfigError::io("write", &self.0))
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        let folder = self.0.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&self.0)?;
        fs::File::open(folder)?.sync_all()
    }
}

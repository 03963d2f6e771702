//! The record of what the user has trusted in a workspace.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use super::claim::Claim;
use super::{ConfigError, Paths};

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

//! Telling one store from another without connecting.

use super::PostgresOptions;
use super::address::Address;

/// A name for the store at this address, with no password in it. `None` if the address is invalid.
///
/// Two stores never share a name, though one that is reached in two ways has two.
pub fn postgres_identity(address: &str) -> Option<String> {
    let (address, _) = Address::parse(address, PostgresOptions::default()).ok()?;
    // They may choose the schema, and may hold anything, so only their hash is shown.
    let Some(options) = address.config.get_options() else { return Some(address.place) };
    Some(format!("{} (options {:.12})", address.place, homing_domain::sha256(options.as_bytes())))
}

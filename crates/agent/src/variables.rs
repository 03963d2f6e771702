//! `${VAR}` and `${VAR:-default}` in configured text.

/// A variable that a text names, that is not set and that has no default.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not set")]
pub struct Unset(pub String);

/// Replaces each variable with what `lookup` gives. A default also stands for an empty value.
pub fn expand(text: &str, mut lookup: impl FnMut(&str) -> Option<String>) -> Result<String, Unset> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let Some((inside, after)) = after.split_once('}') else { break };
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                let value = lookup(name).filter(|value| !value.is_empty());
                value.unwrap_or_else(|| default.to_owned())
            }
            None => lookup(inside).ok_or_else(|| Unset(inside.to_owned()))?,
        };
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

/// The variables that [`expand`] would look up.
pub fn names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    // It cannot fail, since every lookup succeeds.
    let _ = expand(text, |name| {
        names.push(name.to_owned());
        Some(String::new())
    });
    names
}

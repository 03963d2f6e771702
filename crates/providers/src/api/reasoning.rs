//! The reasoning of a chat completion, which has to go back in the fields that it came in.

use serde_json::{Value, json};

use super::wire::list;
use crate::draft::Draft;
use crate::fault::Fault;
use crate::history::Fields;
use crate::json::text;

/// A server that sends this wants it back in every reply, even where it is empty.
pub(super) const CONTENT: &str = "reasoning_content";
/// Signed or encrypted entries, in which a router passes on another provider's reasoning.
const DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub(super) struct Reasoning {
    text: String,
    field: Option<&'static str>,
    details: Vec<Fields>,
}

impl Reasoning {
    pub(super) fn read(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let filled = [CONTENT, "reasoning"].into_iter().find(|key| !text(&delta[key]).is_empty());
        if let Some(field) = filled {
            if self.text.is_empty() {
                self.field = Some(field);
            }
            self.text += draft.tally(text(&delta[field]))?;
        } else if delta[CONTENT].is_string() {
            self.field.get_or_insert(CONTENT);
        }
        for piece in list(&delta[DETAILS]).iter().filter_map(Value::as_object) {
            self.add_detail(piece, draft)?;
        }
        Ok(())
    }

    /// An entry streams as many pieces, and its signature holds only for the whole.
    fn add_detail(&mut self, piece: &Fields, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let Some(entry) = self.details.last_mut().filter(|entry| continues(entry, piece)) else {
            draft.tally(&json!(piece).to_string())?;
            self.details.push(piece.clone());
            return Ok(());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !is_blank(value)) {
            match entry.get_mut(key) {
                Some(Value::String(so_far)) if key == "text" || key == "summary" => {
                    so_far.push_str(draft.tally(text(value))?);
                }
                Some(known) if !is_blank(known) => {}
                _ => {
                    draft.tally(key)?;
                    draft.tally(&value.to_string())?;
                    entry.insert(key.clone(), value.clone());
                }
            }
        }
        Ok(())
    }

    /// The fields to add to the reply when it is sent back.
    pub(super) fn into_fields(self) -> Fields {
        let mut fields = Fields::new();
        if let Some(field) = self.field {
            fields.insert(field.to_owned(), self.text.into());
        }
        if !self.details.is_empty() {
            fields.insert(DETAILS.to_owned(), self.details.into());
        }
        fields
    }
}

fn continues(entry: &Fields, piece: &Fields) -> bool {
    let agrees = |key: &str| match (given(entry, key), given(piece, key)) {
        (Some(old), Some(new)) => old == new,
        _ => true,
    };
    // Encrypted entries arrive whole, and a signature ends a text.
    let is_whole = entry.contains_key("data") || piece.contains_key("data");
    let is_ended = given(entry, "signature").is_some() && given(piece, "text").is_some();
    !is_whole && !is_ended && ["type", "index", "id", "signature"].into_iter().all(agrees)
}

fn given<'a>(fields: &'a Fields, key: &str) -> Option<&'a Value> {
    fields.get(key).filter(|value| !is_blank(value))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

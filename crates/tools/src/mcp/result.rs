//! A tool's result, as text for a model.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::error::CallError;
use crate::text::{self, MAX_RESULT};

pub(super) fn render(result: &CallToolResult) -> Result<String, CallError> {
    let blocks: Vec<String> = result.content.iter().map(render_block).collect();
    let words = text::lossy(blocks.join("\n").as_bytes());
    let data = result.structured_content.as_ref().filter(|data| !is_repeated(data, &blocks));
    let text = match data.map(Value::to_string) {
        None if words.is_empty() => "[no output]".to_owned(),
        None => text::clip(&words, MAX_RESULT),
        Some(data) if words.is_empty() => text::clip(&data, MAX_RESULT),
        Some(data) => {
            // Each has half of the room, and whatever the other leaves.
            let words = text::clip(&words, MAX_RESULT - data.len().min(MAX_RESULT / 2));
            let data = text::clip(&data, MAX_RESULT.saturating_sub(words.len()));
            format!("{words}\n{data}")
        }
    };
    if result.is_error == Some(true) { Err(CallError::Reported(text)) } else { Ok(text) }
}

fn render_block(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(it) => it.text.clone(),
        ContentBlock::Image(it) => format!("[an image ({}), not shown]", it.mime_type),
        ContentBlock::Audio(it) => format!("[audio ({}), not shown]", it.mime_type),
        ContentBlock::ResourceLink(it) => format!("[resource {}]", it.uri),
        ContentBlock::Resource(it) => match &it.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            ResourceContents::BlobResourceContents { uri, mime_type, .. } => {
                let kind = mime_type.as_deref().unwrap_or("binary");
                format!("[resource {uri} ({kind}), not shown]")
            }
            _ => "[a resource of an unknown kind, not shown]".to_owned(),
        },
        _ => "[content of an unknown kind, not shown]".to_owned(),
    }
}

/// Whether the blocks already say all that the structured content does.
fn is_repeated(data: &Value, blocks: &[String]) -> bool {
    // SDKs wrap a value that is no object in one, under a single key, and give a block to each
    // item of a list.
    let is_wrapper_of_blocks = match data.as_object().filter(|fields| fields.len() == 1) {
        Some(fields) => fields.values().all(|inner| are_same(inner, blocks)),
        None => false,
    };
    is_wrapper_of_blocks || are_same(data, blocks)
}

fn are_same(data: &Value, blocks: &[String]) -> bool {
    let is_item_by_item = data.as_array().is_some_and(|items| {
        !items.is_empty()
            && items.len() == blocks.len()
            && items.iter().zip(blocks).all(|(item, block)| spells(block, item))
    });
    is_item_by_item || blocks.iter().any(|block| spells(block, data))
}

fn spells(text: &str, value: &Value) -> bool {
    value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
}

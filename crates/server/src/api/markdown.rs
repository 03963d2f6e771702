//! Parses Markdown for the page, which builds its own elements from the pieces. No HTML is made.

use axum::Json;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::extract::Body;
use crate::problem::{Problem, Result};

/// It changes nothing, and is a POST only because of its length.
pub(crate) const PATH: &str = "/review/markdown";

const MAX_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Piece {
    /// The name of an element, which lasts until its `End`.
    Start(&'static str),
    /// A link or an image, which is shown as a link.
    Link(String),
    /// A numbered list that begins with this number.
    Numbered(u64),
    End,
    Text(String),
}

pub(super) async fn parse(Body(Source { text }): Body<Source>) -> Result<Json<Vec<Piece>>> {
    if text.len() > MAX_BYTES {
        return Err(Problem::invalid("the text is over 1 MiB, and is shown as it is"));
    }
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let parse = move || Parser::new_ext(&text, options).flat_map(pieces).collect();
    Ok(Json(tokio::task::spawn_blocking(parse).await.map_err(Problem::invalid)?))
}

fn pieces(event: Event<'_>) -> Vec<Piece> {
    match event {
        Event::Start(tag) => vec![start(tag)],
        Event::End(_) => vec![Piece::End],
        Event::Code(code) => {
            vec![Piece::Start("code"), Piece::Text(code.into_string()), Piece::End]
        }
        Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
            vec![Piece::Text(text.into_string())]
        }
        // Agents break lines where they mean to.
        Event::SoftBreak | Event::HardBreak => vec![Piece::Text("\n".to_owned())],
        Event::Rule => vec![Piece::Start("hr"), Piece::End],
        // The others need options that are off.
        _ => Vec::new(),
    }
}

fn start(tag: Tag<'_>) -> Piece {
    Piece::Start(match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            return Piece::Link(dest_url.into_string());
        }
        Tag::List(Some(first)) => return Piece::Numbered(first),
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Heading { .. } => "h3",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::Table(_) => "table",
        Tag::TableHead => "thead",
        Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "p",
    })
}

//! `read_file`.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use homing_agent::tool::{Access, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::abandon::UntilAbandoned;
use super::encoding::text_reader;
use super::{MAX_FILE, Root};
use crate::built_in::BuiltIn;
use crate::error::{Context, for_model};
use crate::text::{self, MAX_RESULT};
use crate::workspace::seen::Shown;

const DEFAULT_LINES: usize = 2000;
const MAX_LINE: usize = 8 * 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadFile {
    /// Relative to the workspace
    path: String,
    /// The first line to read, counted from 1
    offset: Option<usize>,
    #[schemars(description = format!("How many lines; {DEFAULT_LINES} by default"))]
    limit: Option<usize>,
}

impl BuiltIn for ReadFile {
    const NAME: &str = "read_file";
    const ACCESS: Access = Access::Read;
    const DESCRIPTION: &str = "Read a text file. Each line comes after its number and a tab.";
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("{0} is a binary file, and read_file shows only text")]
    Binary(String),
    #[error("offset {offset} is past the last line, {lines}")]
    PastTheEnd { offset: usize, lines: usize },
}

/// Reads a line without its end, keeping little more than `limit` bytes. False at the end.
pub(super) fn next_line(
    reader: &mut impl BufRead,
    line: &mut Vec<u8>,
    limit: usize,
) -> io::Result<bool> {
    line.clear();
    if reader.by_ref().take(limit as u64 + 4).read_until(b'\n', line)? == 0 {
        return Ok(false);
    }
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    } else {
        reader.skip_until(b'\n')?;
    }
    Ok(true)
}

/// Numbered lines.
#[derive(Default)]
struct Page {
    text: String,
    /// Those that were not cut.
    whole_lines: Vec<Range<usize>>,
}

impl Page {
    fn add_whole(&mut self, lines: Range<usize>) {
        match self.whole_lines.last_mut() {
            Some(last) if last.end == lines.start => last.end = lines.end,
            _ => self.whole_lines.push(lines),
        }
    }
}

impl ReadFile {
    /// Gives the text for the model and, unless the file is too large to be changed, what that
    /// shows of it. It blocks, and gives up once `abandoned` is cancelled.
    pub(crate) fn read(
        self,
        root: &Root,
        abandoned: &CancellationToken,
    ) -> Result<(String, Option<Shown>), ToolError> {
        let path = root.locate(&self.path)?;
        let inner = root.file(&path).cannot("read", &self.path)?;
        let mut file = UntilAbandoned { inner, abandoned };
        // The hash and the page come from the same bytes, even if someone is saving the file now.
        let mut start = Vec::new();
        let most = MAX_FILE as u64 + 1;
        Read::by_ref(&mut file).take(most).read_to_end(&mut start).cannot("read", &self.path)?;
        let reader = text_reader(start.as_slice().chain(file)).cannot("read", &self.path)?;
        let reader = reader.ok_or_else(|| for_model(ReadError::Binary(self.path.clone())))?;
        let page = self.page(reader)?;
        let shown = (start.len() <= MAX_FILE && !abandoned.is_cancelled()).then(|| Shown {
            path,
            hash: homing_domain::sha256(&start),
            lines: page.whole_lines,
        });
        Ok((page.text, shown))
    }

    fn page(&self, mut reader: impl BufRead) -> Result<Page, ToolError> {
        let first = self.offset.unwrap_or(1).max(1);
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES);
        let end = first.saturating_add(limit);
        let mut page = Page::default();
        let mut line = Vec::new();
        let mut number = 0;
        while next_line(&mut reader, &mut line, MAX_LINE).cannot("read", &self.path)? {
            number += 1;
            if number < first {
                continue;
            }
            let line = text::lossy(&line);
            let shown = format!("{number}\t{}\n", text::clip(&line, MAX_LINE));
            if number >= end || page.text.len() + shown.len() > MAX_RESULT {
                page.text.push_str(&format!("[there is more: continue with offset {number}]"));
                return Ok(page);
            }
            page.text.push_str(&shown);
            if line.len() <= MAX_LINE {
                page.add_whole(number..number + 1);
            }
        }
        if number == 0 {
            page.text.push_str("[the file is empty]");
        } else if page.text.is_empty() {
            return Err(for_model(ReadError::PastTheEnd { offset: first, lines: number }));
        }
        page.add_whole(number + 1..usize::MAX);
        Ok(page)
    }
}

//! `read_file`.

use std::io::{self, BufRead, BufReader, Read};

use homing_agent::tool::{Access, CallResult};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Reader, Root, is_binary};
use crate::built_in::BuiltIn;
use crate::error::{Context, for_model};
use crate::text::{self, MAX_RESULT};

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

impl Reader for ReadFile {
    fn read(self, root: &Root, abandoned: &CancellationToken) -> CallResult {
        let Self { path, offset, limit } = self;
        let mut reader = BufReader::new(root.file(&root.locate(&path)?).cannot("read", &path)?);
        if is_binary(reader.fill_buf().cannot("read", &path)?) {
            return Err(for_model(ReadError::Binary(path)));
        }
        let first = offset.unwrap_or(1).max(1);
        let end = first.saturating_add(limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES));
        let mut page = String::new();
        let mut line = Vec::new();
        let mut number = 0;
        while !abandoned.is_cancelled()
            && next_line(&mut reader, &mut line, MAX_LINE).cannot("read", &path)?
        {
            number += 1;
            if number < first {
                continue;
            }
            let shown = format!("{number}\t{}\n", text::clip(&text::lossy(&line), MAX_LINE));
            if number >= end || page.len() + shown.len() > MAX_RESULT {
                return Ok(format!("{page}[there is more: continue with offset {number}]"));
            }
            page.push_str(&shown);
        }
        match number {
            0 => Ok("[the file is empty]".to_owned()),
            _ if page.is_empty() => {
                Err(for_model(ReadError::PastTheEnd { offset: first, lines: number }))
            }
            _ => Ok(page),
        }
    }
}

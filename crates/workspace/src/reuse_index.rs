//! The files that list the trees which did one piece of work.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// The index, within the state folder.
pub(crate) const REUSE_FOLDER: &str = "reuse";

/// A line that another process adds at this moment may be lost, which costs one repeated run.
pub(crate) fn remove_from_index(index_file: &Path, incarnation: &str) -> io::Result<()> {
    let index = match fs::read_to_string(index_file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read?,
    };
    let kept: Vec<&str> = index.lines().filter(|line| !line.ends_with(incarnation)).collect();
    if kept.is_empty() { fs::remove_file(index_file) } else { write_index(index_file, kept) }
}

pub(crate) fn write_index<'a>(
    index_file: &Path,
    lines: impl IntoIterator<Item = &'a str>,
) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(index_file.with_file_name(""))?;
    for line in lines {
        writeln!(file, "{line}")?;
    }
    file.persist(index_file)?;
    Ok(())
}

//! A merge as people read it.

use homing_workspace::{Landed, Merge, MergeProgress, printable};

use super::{format, note};

/// Prints a line for each step.
pub(crate) fn narrator(dry_run: bool) -> impl FnMut(MergeProgress<'_>) + Send {
    let mut done = 0;
    let mut total = 0;
    move |progress| match progress {
        MergeProgress::Began(count) => total = count,
        MergeProgress::HandingBack(landed) => {
            let item = format::item(&landed.item);
            note(format_args!("{item} goes back to its child: {}", cause(landed)));
        }
        MergeProgress::Done(landed) => {
            done += 1;
            let result = match landed.result {
                "merged" if dry_run => "would merge".to_owned(),
                result => result.replace('_', " "),
            };
            note(format_args!("[{done}/{total}] {result}: {}", format::item(&landed.item)));
        }
    }
}

/// A check mostly prints what matters last.
fn cause(landed: &Landed) -> String {
    let mut lines = landed.error.as_deref().unwrap_or_default().lines();
    let first = format::one_line(lines.next().unwrap_or_default(), 160);
    match lines.last() {
        Some(last) => format!("{first}: {}", format::one_line(last, 120)),
        None => first,
    }
}

/// The table of what was left out, if anything was.
pub(crate) fn left_out(merge: &Merge) -> Option<String> {
    let left_out = merge.items.iter().filter(|landed| landed.error.is_some());
    let rows: Vec<_> = left_out.map(|it| vec![format::item(&it.item), cause(it)]).collect();
    (!rows.is_empty()).then(|| format::table_under(&["LEFT OUT", "CAUSE"], rows).join("\n"))
}

pub(crate) fn summary(merge: &Merge) -> String {
    let dry_run = merge.dry_run;
    let count = |result| merge.items.iter().filter(|item| item.result == result).count();
    let left_out = merge.items.iter().filter(|item| item.error.is_some()).count();
    let verb = if dry_run { "would land" } else { "landed" };
    let mut parts = vec![format!("{} {verb} on {}", count("merged"), printable(&merge.branch))];
    let others = [
        (count("merged_before"), "had landed before"),
        (count("no_changes"), "had nothing to add"),
        (left_out, if dry_run { "would be left out" } else { "left out" }),
    ];
    parts.extend(others.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")));
    parts.join(", ") + "."
}

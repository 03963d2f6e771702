//! The least that the fan-out can cost with a journal for each tree: its writes and syncs alone.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Measured, workload};

static TREES: AtomicUsize = AtomicUsize::new(0);

/// Makes and marks a journal, and syncs four commits: the start, the spawns, the results and the end.
fn tree(children: usize) -> io::Result<()> {
    let name = TREES.fetch_add(1, Ordering::Relaxed);
    let (journal, mark) = (format!("trees/{name}"), format!("active/{name}"));
    let mut file = File::create(&journal)?;
    fs::hard_link(&journal, &mark)?;
    File::open("active")?.sync_all()?;
    File::open("trees")?.sync_all()?;
    for bytes in [400, 300 * children, 1400 * children, 300] {
        file.write_all(&vec![b'x'; bytes])?;
        file.sync_data()?;
    }
    fs::remove_file(mark)
}

pub(crate) async fn run(size: [usize; 3]) -> Measured {
    ["trees", "active"].into_iter().try_for_each(fs::create_dir)?;
    let parent = |task: String| async move {
        let children = task.parse()?;
        tokio::task::spawn_blocking(move || tree(children)).await??;
        Ok(Some(task))
    };
    let mut line = workload::measure(size, parent).await?;
    line["peer"] = "bare writes and syncs".into();
    Ok(line)
}

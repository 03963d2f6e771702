//! The rows that run the fan-out workload in one process, on files.

use std::fs;

use homing::{Homing, SessionStore};
use serde_json::json;

use crate::process::{self, median, number, run_afresh};
use crate::workload::{self, Failure, Fanout};
use crate::{Measured, peers};

const STRACE: [&str; 7] =
    ["strace", "-f", "--seccomp-bpf", "-qq", "--trace=fsync,fdatasync", "-o", "syncs"];
pub(crate) const RATE: &str = "children_per_s";

pub(crate) async fn open(store: impl SessionStore) -> Result<Homing, Failure> {
    Ok(Homing::builder(Fanout).limits(workload::limits()).open(store).await?)
}

pub(crate) async fn embedded(store: impl SessionStore, size: [usize; 3]) -> Measured {
    let homing = open(store).await?;
    let line = workload::measure(size, |task| workload::parent(homing.clone(), task)).await;
    homing.shutdown().await;
    line
}

/// Homing and the floor, after the words that choose a disk.
fn with_floor(disk: &[&str], size: [&str; 3], field: &str) -> Measured {
    let run = |part: &str| median(field, || run_afresh(&[], &[disk, &[part], &size].concat()));
    Ok(json!({"homing": run("fanout")?, "floor": run("floor")?}))
}

pub(crate) fn beside(peer: &str, size: [&str; 3], field: &str) -> Measured {
    let mut line = with_floor(&[], size, field)?;
    line[peer] = peers::measure(peer, size, field)?;
    Ok(line)
}

pub(crate) fn on_slow_disk() -> Measured {
    Ok(json!({
        "throughput": with_floor(&["slow-disk"], ["20", "50", "1"], RATE)?,
        "latency": with_floor(&["slow-disk"], ["1", "1", "20"], "p50_ms")?,
    }))
}

/// Counts every sync of the process, those of opening the store and of the warm-up included.
pub(crate) fn syncs() -> Measured {
    median("syncs_per_child", || {
        let folder = process::scratch()?;
        process::run(folder.path(), &STRACE, &["fanout", "20", "50", "1"])?;
        let syncs = fs::read_to_string(folder.path().join("syncs"))?.matches("sync(").count();
        let journals = fs::read_dir(folder.path().join("store/trees"))?;
        let bytes =
            journals.map(|entry| Ok(entry?.metadata()?.len())).sum::<Result<u64, Failure>>()?;
        Ok(json!({"syncs_per_child": syncs as f64 / 1000.0, "bytes_per_child": bytes / 1000}))
    })
}

pub(crate) fn wide() -> Measured {
    let one = |children: &str| {
        let line = median(RATE, || run_afresh(&[], &["fanout", "1", children, "1"]))?;
        Ok(
            json!({"children": line["children"], "us_per_child": 1e6 / number(&line, RATE), "peak_mib": line["peak_mib"]}),
        )
    };
    ["1000", "10000", "100000"].into_iter().map(one).collect()
}

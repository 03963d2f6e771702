//! Homing's benchmarks. `scripts/bench [ROW...]` builds and runs them; Linux only.
//!
//! Each row prints a line of JSON. Whatever it measures runs in a process of its own, on an empty
//! store, so that one row's memory and caches are not another's.

mod big_tree;
mod each;
mod fanout;
mod feed;
mod floor;
mod install;
mod long;
mod many;
mod peers;
mod process;
mod python;
mod rate_limit;
mod service;
mod slow_disk;
mod streams;
mod table;
#[path = "../../../examples/fanout/workload.rs"]
mod workload;
mod writers;

use serde_json::{Value, json};
use workload::Failure;

type Measured = Result<Value, Failure>;
type Row = (&'static str, fn() -> Measured);

const ROWS: &[Row] = &[
    ("throughput", || fanout::beside("restate", ["20", "50", "1"], "children_per_s")),
    ("latency", || fanout::beside("langgraph", ["1", "1", "100"], "p50_ms")),
    ("http", service::over_http),
    ("postgres", service::on_postgres),
    ("python", python::row),
    ("syncs", fanout::syncs),
    ("slow-disk", fanout::on_slow_disk),
    ("wide", fanout::wide),
    ("big-tree", big_tree::row),
    ("table", table::row),
    ("writers", writers::row),
    ("long", long::row),
    ("streams", streams::row),
    ("rate-limit", rate_limit::row),
    ("each", each::row),
    ("idle", many::idle),
    ("timers", many::timers),
    ("finished", many::finished),
    ("feed", feed::row),
    ("install", install::row),
];

/// What a row runs in another process.
async fn part(arguments: &[&str]) -> Measured {
    let size =
        |size: &[&str; 3]| Ok::<_, Failure>([size[0].parse()?, size[1].parse()?, size[2].parse()?]);
    let arguments = match arguments {
        ["slow-disk", rest @ ..] => {
            slow_disk::slow_down();
            rest
        }
        all => all,
    };
    let mut line = match *arguments {
        ["fanout", p, c, rounds] => {
            fanout::embedded(homing::FileStore::open("store").await?, size(&[p, c, rounds])?).await
        }
        ["postgres", url, p, c, rounds] => {
            fanout::embedded(homing::PostgresStore::connect(url).await?, size(&[p, c, rounds])?)
                .await
        }
        ["floor", p, c, rounds] => floor::run(size(&[p, c, rounds])?).await,
        ["serve"] => service::serve().await,
        ["long", kind] => long::take_turns(kind).await,
        ["grow-big-tree"] => big_tree::grow().await,
        ["read-big-tree"] => big_tree::read().await,
        ["queued", agent, slots] => writers::run(agent, slots.parse()?).await,
        ["reopen"] => long::reopen().await,
        ["fill", kind] => many::fill(kind).await,
        ["fill-feed", trees] => feed::fill(trees.parse()?).await,
        ["read-feed"] => feed::read().await,
        ["rest"] => many::rest().await,
        ["accept"] => many::accept().await,
        _ => Err(format!("there is no part {arguments:?}").into()),
    }?;
    line["peak_mib"] = json!(process::mebibytes(std::process::id(), "VmHWM")?);
    Ok(line)
}

fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if let ["--part", rest @ ..] = &arguments[..] {
        println!("{}", tokio::runtime::Runtime::new()?.block_on(part(rest))?);
        return Ok(());
    }
    // The stores go on the disk that holds the build.
    std::env::set_current_dir(std::env::current_exe()?.with_file_name(".."))?;
    let names: Vec<&str> = ROWS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = arguments.iter().find(|name| !names.contains(name)) {
        return Err(format!("there is no row {unknown}; the rows are {}", names.join(", ")).into());
    }
    for (name, row) in
        ROWS.iter().filter(|(name, _)| arguments.is_empty() || arguments.contains(name))
    {
        println!("{name} {}", row()?);
    }
    Ok(())
}

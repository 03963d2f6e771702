#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

mod costly_cleanups;
mod deleting;
mod delivery;
mod ending;
mod feed;
mod formats;
mod guardian;
mod harness;
mod jobs;
mod large_trees;
mod limits;
mod observing;
mod recovery;
mod runners;
mod scheduling;
mod sharing;
mod timers;
mod trouble;
mod waits;

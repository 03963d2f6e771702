#![allow(clippy::unwrap_used, missing_docs, unreachable_pub)]

#[macro_use]
mod bookmarks;
#[macro_use]
mod conformance;
mod crashes;
mod damage;
mod files;
mod mutations;
mod postgres;
mod repairs;
mod support;

mod memory {
    conformance!(crate::support::memory());
    bookmarks!(crate::support::memory());
}

mod file {
    conformance!(crate::support::file());
    bookmarks!(crate::support::file());
}

mod large_file {
    conformance!(crate::support::large_file(), "multi_thread";
        a_tree_without_a_commit_is_missing,
        pages_list_each_tree_once_newest_first,
    );
}

mod sim {
    conformance!(crate::support::sim(), "current_thread");
}

mod sim_database {
    conformance!(crate::support::sim_database(), "current_thread");
}

//! A database, and the commands that share it.

use std::process::Command;

use homing_testdb::{Cluster, PASSWORD};
use homing_testkit::MockModel;
use serde_json::Value;

use crate::support::{Machine, Ran, Started, eventually};

/// One workspace and one database. Each process may add settings to the address.
pub struct Fleet<'c> {
    pub cluster: &'c Cluster,
    pub machine: Machine,
    pub url: String,
}

impl<'c> Fleet<'c> {
    pub fn new(cluster: &'c Cluster, mock: &MockModel, config: &str) -> Self {
        Self { cluster, machine: Machine::with_model(mock, config), url: cluster.database() }
    }

    pub fn command(&self, settings: &str, args: &[&str]) -> Command {
        let mut command = self.machine.command(args);
        command.env("HOMING_STORE", format!("{}?{settings}", self.url));
        command
    }

    pub fn start(&self, settings: &str, args: &[&str]) -> Started {
        Started::new(&mut self.command(settings, args))
    }

    #[track_caller]
    pub fn homing(&self, settings: &str, args: &[&str]) -> Ran {
        self.start(settings, args).wait().omits(PASSWORD)
    }

    pub fn sql(&self, sql: &str) -> String {
        self.cluster.sql(&self.url, sql)
    }

    /// How many trees meet a condition on their row.
    pub fn count(&self, condition: &str) -> usize {
        self.sql(&format!("SELECT count(*) FROM homing_trees WHERE {condition}")).parse().unwrap()
    }

    #[track_caller]
    pub fn wait_until_all_released(&self) {
        let is_over = || (self.count("unfinished OR owner IS NOT NULL") == 0).then_some(());
        eventually("every tree is released as finished", is_over);
    }

    /// What `homing tree --json` prints.
    #[track_caller]
    pub fn tree(&self, id: &str) -> Value {
        self.homing("", &["tree", id, "--json"]).exits(0).json()
    }

    #[track_caller]
    pub fn wait_until(&self, id: &str, status: &str) {
        let is_there = || (self.tree(id)["sessions"][0]["status"] == status).then_some(());
        eventually(&format!("{id} is {status}"), is_there);
    }
}

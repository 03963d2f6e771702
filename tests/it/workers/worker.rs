//! A `homing serve` process on a fleet's database.

use homing_testdb::PASSWORD;
use rustix::process::Signal;
use serde_json::json;

use super::Fleet;
use crate::service::Served;
use crate::support::{Ran, Started, eventually};

const TOKEN: &str = "a-token-for-the-tests";

impl Fleet<'_> {
    /// Starts a worker, and waits until it listens.
    pub fn serve(&self, settings: &str, flags: &[&str]) -> Served {
        let args = [&["serve", "--listen", "127.0.0.1:0"], flags].concat();
        let mut process = Started::new(self.command(settings, &args).env("HOMING_TOKEN", TOKEN));
        let url = eventually("the worker listens", || {
            assert!(process.is_running());
            let said = process.stdout();
            let (port, _) = said
                .split_once("http://127.0.0.1:")?
                .1
                .split_once(|c: char| !c.is_ascii_digit())?;
            Some(format!("http://127.0.0.1:{port}"))
        });
        Served { process, url, token: TOKEN.to_owned() }
    }
}

impl Served {
    /// Starts a job whose id is its task.
    #[track_caller]
    pub fn submit(&self, id: &str) {
        self.post("/v1/jobs", json!({"id": id, "task": id, "background": true}));
    }

    /// Waits for a job's output.
    #[track_caller]
    pub fn output(&self, id: &str) -> String {
        let job = self.finished(id);
        assert_eq!(job["status"], "completed", "{job}");
        job["output"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn terminate(self) -> Ran {
        self.process.signal(Signal::TERM);
        self.process.wait().exits(0).omits(PASSWORD)
    }
}

//! One workspace, used through one door.

use homing_testdb::Cluster;
use homing_testkit::{MockModel, json};
use serde_json::Value;

use super::library::Library;
use super::python::PythonApp;
use crate::service::{Editor, Served};
use crate::support::{Machine, Ran, Started, eventually, python_program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// The command, which runs the tree itself.
    Foreground,
    /// The command with `--detach`.
    Detached,
    /// `homing serve` on files.
    Http,
    /// `homing mcp`. What a model may not do is done with the command that it is told to advise.
    Mcp,
    /// `homing serve` on PostgreSQL.
    Postgres,
    /// A Rust program with `homing::agent`. The command does not see its trees.
    Library,
    /// A Python program inside `async with app`.
    Python,
}

impl Door {
    pub fn is_installed(self) -> bool {
        match self {
            Self::Postgres => Cluster::shared().is_some(),
            Self::Python => python_program().is_some(),
            _ => true,
        }
    }
}

/// A limit that is given for one tree.
#[derive(Clone, Copy)]
pub enum Cap {
    Tokens(u64),
    Dollars(f64),
    Seconds(u64),
}

impl Cap {
    fn flag(self) -> String {
        match self {
            Self::Tokens(tokens) => format!("--max-tokens={tokens}"),
            Self::Dollars(dollars) => format!("--max-cost={dollars}"),
            Self::Seconds(seconds) => format!("--timeout={seconds}s"),
        }
    }

    fn add_to(self, body: &mut Value) {
        match self {
            Self::Tokens(tokens) => body["max_tokens"] = json!(tokens),
            Self::Dollars(dollars) => body["max_cost_usd"] = json!(dollars),
            Self::Seconds(seconds) => body["timeout_seconds"] = json!(seconds),
        }
    }
}

/// The door's long-lived process starts at its first use, so that a scenario can prepare a tree
/// which nothing runs yet.
pub struct Site {
    door: Door,
    foreground: Option<Started>,
    server: Option<Served>,
    editor: Option<Editor>,
    library: Option<Library>,
    app: Option<PythonApp>,
    /// The flags that name the store.
    store: Vec<String>,
    // Last, so that its folders outlive the processes.
    pub machine: Machine,
}

impl Site {
    pub fn new(door: Door, mock: &MockModel, config: &str) -> Self {
        let store = match door {
            Door::Postgres => vec!["--store".to_owned(), Cluster::shared().unwrap().database()],
            _ => Vec::new(),
        };
        let machine = Machine::with_model(mock, config);
        let library = (door == Door::Library).then(|| Library::new(mock, &machine.path("work")));
        Self {
            door,
            foreground: None,
            server: None,
            editor: None,
            library,
            app: None,
            store,
            machine,
        }
    }

    /// Starts the command on this site's store, whatever the door.
    pub fn command(&self, stdin: &str, args: &[&str]) -> Started {
        let mut all: Vec<&str> = self.store.iter().map(String::as_str).collect();
        all.extend(args);
        self.machine.start_reading(stdin, &all)
    }

    #[track_caller]
    pub fn homing(&self, args: &[&str]) -> Ran {
        self.command("", args).wait()
    }

    fn server(&mut self) -> &Served {
        let flags: Vec<&str> = self.store.iter().map(String::as_str).collect();
        self.server.get_or_insert_with(|| Served::with(&self.machine, &flags))
    }

    fn editor(&mut self) -> &mut Editor {
        self.editor.get_or_insert_with(|| Editor::open(&self.machine))
    }

    fn app(&mut self) -> &mut PythonApp {
        self.app.get_or_insert_with(|| PythonApp::open(&self.machine))
    }

    fn library(&self) -> &Library {
        self.library.as_ref().unwrap()
    }

    /// Starts a tree whose id is its task.
    #[track_caller]
    pub fn start(&mut self, id: &str, cap: Option<Cap>) {
        let flag = cap.map(Cap::flag);
        let mut args = vec!["run", id, "--id", id];
        args.extend(flag.as_deref());
        let mut job = json!({"id": id, "task": id, "background": true});
        let mut limits = json!({});
        if let Some(cap) = cap {
            cap.add_to(&mut job);
            cap.add_to(&mut limits);
        }
        match self.door {
            Door::Foreground => self.foreground = Some(self.command("", &args)),
            Door::Detached => drop(self.detach(&args).exits(0)),
            Door::Http | Door::Postgres => drop(self.server().post("/v1/jobs", job)),
            Door::Mcp => {
                // The reply is an error if the run has failed already. Its id shows that it began.
                let result = self.editor().call("run_agent", job);
                assert_eq!(result["structuredContent"]["id"], id, "{result}");
            }
            Door::Library => self.library().start(id, cap),
            Door::Python => self.app().call("start", id, limits).unwrap(),
        }
    }

    fn detach(&self, args: &[&str]) -> Ran {
        self.homing(&[args, &["--detach"]].concat())
    }

    /// Gives a session a command, and has its tree go on. An error is the door's refusal.
    fn steer(&mut self, args: &[&str], body: Value) -> Result<(), String> {
        let (verb, session) = (args[0], args[1]);
        let ran = match self.door {
            Door::Foreground if verb == "resume" => self.homing(args),
            Door::Foreground => self.homing(&[args, &["--wait"]].concat()),
            Door::Detached | Door::Mcp => self.detach(args),
            Door::Http | Door::Postgres => {
                let path = format!("/v1/sessions/{session}/{verb}");
                let (status, response) = self.server().open("POST", &path, &body.to_string());
                let text = std::io::read_to_string(response).unwrap();
                return if status < 300 { Ok(()) } else { Err(text) };
            }
            Door::Python => return self.app().call(verb, session, body),
            Door::Library => unreachable!("the library takes no command line"),
        };
        const PAUSED: i32 = 3;
        if matches!(ran.code, 0 | PAUSED) { Ok(()) } else { Err(ran.stderr) }
    }

    #[track_caller]
    pub fn resume(&mut self, id: &str, cap: Option<Cap>) {
        if let Some(library) = &self.library {
            return library.resume(id, cap);
        }
        let flag = cap.map(Cap::flag);
        let mut args = vec!["resume", id];
        args.extend(flag.as_deref());
        let mut body = json!({});
        if let Some(cap) = cap {
            cap.add_to(&mut body);
        }
        self.steer(&args, body).unwrap();
    }

    pub fn retry(&mut self, session: &str) -> Result<(), String> {
        if let Some(library) = &self.library {
            return library.retry(session);
        }
        self.steer(&["resume", session, "--retry-failed"], json!({"retry_failed": true}))
    }

    /// `verb` is `approve` or `deny`.
    pub fn decide(&mut self, verb: &str, session: &str, request: u64) -> Result<(), String> {
        if let Some(library) = &self.library {
            return library.decide(verb, session, request);
        }
        self.steer(&[verb, session, &request.to_string()], json!({"request": request}))
    }

    /// Has the door's own process run a tree that another process left unfinished.
    #[track_caller]
    pub fn take_over(&mut self, id: &str) {
        match self.door {
            Door::Foreground | Door::Detached | Door::Library => self.resume(id, None),
            Door::Http | Door::Postgres => _ = self.server(),
            Door::Python => _ = self.app(),
            Door::Mcp => {
                drop(self.editor().tool("send_message", json!({"id": id, "text": "go on"})))
            }
        }
    }

    /// Deletes the finished trees. A server does that by itself, given `retain_completed`.
    #[track_caller]
    pub fn delete_finished(&mut self, id: &str) {
        if matches!(self.door, Door::Foreground | Door::Detached | Door::Python) {
            self.settled(id);
            // A tree is kept while the process that ran it still has it.
            eventually("the tree is deleted", || {
                self.homing(&["store", "gc", "--older-than", "0s"]);
                self.listed(id).is_none().then_some(())
            });
        }
        eventually("the tree is gone", || self.listed(id).is_none().then_some(()));
    }

    fn listed(&self, id: &str) -> Option<Value> {
        let list = self.homing(&["ls", "--json"]).exits(0).json();
        list["sessions"].as_array().unwrap().iter().find(|tree| tree["id"] == id).cloned()
    }

    /// Waits until the tree has ended or needs a person, and gives its status.
    #[track_caller]
    pub fn settled(&mut self, id: &str) -> String {
        if let Some(library) = &self.library {
            return library.settled(id);
        }
        if let Some(process) = self.foreground.take() {
            process.wait();
        }
        eventually(&format!("{id} has settled"), || {
            let status = self.listed(id)?["status"].as_str()?.to_owned();
            let is_busy = ["queued", "running", "waiting", "finalizing"].contains(&status.as_str());
            (!is_busy).then_some(status)
        })
    }
}

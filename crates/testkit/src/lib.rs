//! A mock model server that is as strict as the real APIs.
//!
//! A test scripts the model with a closure from a [`Request`] to a [`Reply`]. Deciding from the
//! conversation alone, as below, keeps a script right when a killed client repeats a call.
//!
//! ```
//! use homing_testkit::{Api, Gate, MockModel, Reply, json};
//!
//! let gate = Gate::new();
//! let mock = MockModel::start({
//!     let gate = gate.clone();
//!     move |request| match (request.task.as_str(), request.turn()) {
//!         ("audit", 0) => Reply::call("spawn_agent", json!({"task": "count"}))
//!             .and_call("wait_agents", json!({})),
//!         ("audit", _) => Reply::text(format!("heard {}", request.news())),
//!         _ => Reply::text("42").held(&gate),
//!     }
//! });
//! std::fs::write("homing.toml", mock.config(Api::Chat))?;
//! // Start `homing run audit` here.
//! mock.wait_for(|request| request.task == "count");
//! gate.open();
//! assert_eq!(mock.wait_for(|request| request.heard("42") > 0).heard("42"), 1);
//! mock.assert_no_violations();
//! ```

mod acp;
mod gate;
mod mock;
mod reply;
mod request;
mod rules;
mod server;
mod service;
mod shared;
mod violation;
mod wire;

pub use acp::AcpAgent;
pub use gate::Gate;
pub use mock::MockModel;
pub use reply::Reply;
pub use request::{Call, Request, Turn};
pub use serde_json::json;
pub use service::Service;
pub use violation::Violation;
pub use wire::Api;

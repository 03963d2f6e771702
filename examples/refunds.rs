//! A support desk on Homing's own agent loop: `refunds MODEL TICKET MESSAGE [URL]`.
//!
//! A parent has a child look each order up, and refunds nothing until you approve it. MODEL is such
//! as `sonnet`, with its key in the environment, or `local/qwen3` with the URL of a local server.
//! Stop it at any moment and run the same command again: it carries on, and never refunds twice.

use std::error::Error;
use std::io::Write;

use homing::agent::{Agent, Agents, Provider, Tool, ToolCall, ToolError};
use homing::{Decision, Homing, Outcome, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const STORE: &str = "refunds-state";

#[derive(Clone, Copy, Serialize)]
struct Order {
    id: &'static str,
    cents: u32,
    status: &'static str,
}

const ORDERS: [Order; 2] = [
    Order { id: "A-17", cents: 2500, status: "lost in the post" },
    Order { id: "B-42", cents: 900, status: "delivered" },
];

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    /// Such as A-17
    order: String,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    order: String,
    /// At most what the order cost
    cents: u32,
}

fn find(id: &str) -> Result<Order, ToolError> {
    let found = ORDERS.into_iter().find(|order| order.id == id);
    found.ok_or_else(|| format!("there is no order {id}").into())
}

async fn look_up(lookup: Lookup, _: ToolCall) -> Result<Order, ToolError> {
    find(&lookup.order)
}

async fn refund(refund: Refund, call: ToolCall) -> Result<String, ToolError> {
    let order = find(&refund.order)?;
    if refund.cents > order.cents {
        return Err(format!("{} cost only {} cents", order.id, order.cents).into());
    }
    // A payment service would take the key as its `Idempotency-Key`.
    println!("paying {} cents for {}, with the key {}", refund.cents, order.id, call.key());
    Ok("refunded".to_owned())
}

fn desk() -> Agent {
    let clerk = Agent::new("clerk", "Look the order up, and report its price and status.")
        .with_description("Finds out what happened to one order")
        .with_tool(Tool::new("look_up", "Gives an order's record.", look_up).read_only());
    Agent::new("desk", "Have a clerk check each order that is mentioned. Refund the lost ones.")
        .with_child(clerk)
        .with_tool(Tool::new("refund", "Pays money back.", refund).with_approval())
}

/// Asks at the terminal about each call that waits, until the ticket has its outcome.
async fn see_through(ticket: &Session) -> Result<Outcome, Box<dyn Error>> {
    loop {
        if let Some(outcome) = ticket.settled().await? {
            return Ok(outcome);
        }
        let tree = ticket.snapshot().await?;
        let Some(request) = tree.sessions().flat_map(|session| session.requests).next() else {
            let reasons: Vec<String> = tree.sessions().filter_map(|it| it.reason).collect();
            return Err(format!("the ticket is paused: {}", reasons.join("; ")).into());
        };
        print!("Allow {} {}? [y/N] ", request.tool, request.arguments);
        std::io::stdout().flush()?;
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await?;
        let answer = answer.ok_or("no answer was given; run it again to decide")??;
        let decision = match answer.trim() {
            "y" | "Y" => Decision::Approve,
            _ => Decision::Deny("It was not allowed.".to_owned()),
        };
        ticket.decide(Some(request.id), decision).await?;
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, id, message, url @ ..] = arguments.as_slice() else {
        return Err("usage: refunds MODEL TICKET MESSAGE [URL]".into());
    };
    let mut agents = Agents::new(model, desk());
    if let Some(url) = url.first() {
        agents = agents.with_provider(Provider::new("local", url));
    }
    let homing = Homing::open(STORE, agents.build()?).await?;
    let ticket = homing.start(id, message.as_str()).await?;
    if !ticket.is_new() {
        // An earlier run may have paused, as it does for a key that is refused.
        ticket.resume().await?;
    }
    let outcome = see_through(&ticket).await;
    homing.shutdown().await;
    let outcome = outcome?;
    println!("{}", outcome.error().or(outcome.output).unwrap_or_default());
    Ok(())
}

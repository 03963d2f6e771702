//! An exhaustive search of the real [`Decider`](homing_domain::Decider).
//!
//! Agents choose freely among the ordinary moves, every order of commits is tried, and a bounded
//! number of upsets may strike anywhere. Every commit is audited. The state graph must have no
//! cycle and end only in finished trees, so that every schedule, fair or not, gets there.

mod moves;
mod play;
mod scenario;
mod shape;
mod state;

pub use self::scenario::Scenario;

use std::collections::HashMap;
use std::sync::Mutex;

use homing_domain::Limits;
use stateright::{Checker, HasDiscoveries, Model, Property};

use self::moves::Move;
use self::state::{Search, State, Trail};
use crate::Failure;
use crate::workload::lock;

/// What a search covered.
#[derive(Clone, Debug)]
pub struct Searched {
    /// Distinct states.
    pub states: usize,
    /// Commits decided and audited.
    pub commits: usize,
    /// The kinds of event and the rarer turns of events that it came across.
    pub seen: Vec<&'static str>,
}

impl Model for Search {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![self.begin()]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        if state.fault.is_none() {
            self.offer(state, moves);
        }
    }

    fn next_state(&self, state: &State, chosen: Move) -> Option<State> {
        let (next, events) = self.play(state, chosen)?;
        let mut trail = lock(&self.trail);
        trail.edges.push((state.shape, next.shape));
        for sight in events.iter().filter_map(shape::sight) {
            if !trail.seen.contains(&sight) {
                trail.seen.push(sight);
            }
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        // Each is named for what its failure means.
        vec![
            Property::always("a promise is broken", |_, state: &State| state.fault.is_none()),
            Property::always("the tree is stuck", |search: &Self, state: &State| {
                state.fault.is_some() || state.tree.is_finished() || search.can_go_on(state)
            }),
        ]
    }
}

impl Scenario {
    /// Visits every state. An error tells the moves that lead to the fault.
    pub fn search(self) -> Result<Searched, Failure> {
        let mut limits = Limits::default();
        limits.max_recoveries = 1;
        if self.narrow {
            limits.max_admit_bytes = 1;
        }
        let search = Search { scenario: self, limits, trail: Mutex::default() };
        let checker = search.checker().finish_when(HasDiscoveries::Any).spawn_dfs().join();
        if let Some((property, path)) = checker.discoveries().into_iter().next() {
            let fault = path.last_state().fault.clone();
            let fault = fault.unwrap_or_else(|| property.to_owned());
            let moves = format!("{:?}", path.into_actions());
            return Err(Failure::BadState { scenario: self, fault, moves });
        }
        let Trail { edges, seen } = std::mem::take(&mut *lock(&checker.model().trail));
        let searched =
            Searched { states: checker.unique_state_count(), commits: edges.len(), seen };
        if has_cycle(edges) {
            return Err(Failure::Loop(self));
        }
        Ok(searched)
    }
}

/// Strips away states that nothing leads to, and says whether any are left.
fn has_cycle(mut edges: Vec<(u64, u64)>) -> bool {
    edges.sort_unstable();
    let mut inbound = HashMap::<u64, u32>::new();
    for (from, to) in &edges {
        inbound.entry(*from).or_default();
        *inbound.entry(*to).or_default() += 1;
    }
    let mut free: Vec<u64> = inbound.iter().filter(|(_, n)| **n == 0).map(|(s, _)| *s).collect();
    while let Some(state) = free.pop() {
        let first = edges.partition_point(|(from, _)| *from < state);
        for (_, to) in edges[first..].iter().take_while(|(from, _)| *from == state) {
            let count = inbound.entry(*to).or_default();
            *count -= 1;
            free.extend((*count == 0).then_some(*to));
        }
    }
    inbound.values().any(|count| *count > 0)
}

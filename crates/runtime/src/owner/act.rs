//! Acting on a commit that is durable: replies go out, and runs start and stop.

use homing_domain::{EnvelopeKind, RunId, Timestamp, TranscriptEntry};

use super::Owner;
use super::decide::{HeldReply, Round};
use crate::journal::{Loaded, Loader};
use crate::request::Reply;
use crate::run_messages::{FromRun, Update};
use crate::session::Report;
use crate::{Agent, Result, SessionView};

impl Owner {
    pub(super) async fn act(&mut self, mut round: Round) -> Result<()> {
        for answer in round.answers {
            match answer {
                HeldReply::Created(reply, result) => drop(reply.send(result.map(Some))),
                HeldReply::Command(reply, result) => drop(reply.send(result.map(Some))),
                HeldReply::Delete(reply, cutoff) => self.allow_deletion(reply, cutoff),
            }
        }
        // A run that the same commit started and then cancelled is launched only to be stopped.
        let started = round.starts.iter().map(|(run, _)| *run);
        round.steps.retain(|(run, ..)| self.tasks.is_running(*run));
        let runs: Vec<RunId> = round.steps.iter().map(|(run, ..)| *run).chain(started).collect();
        let mut updates = self.updates(&runs).await?.into_iter();
        for ((_, effects, reply), update) in round.steps.into_iter().zip(updates.by_ref()) {
            let _ = reply.send((effects, update));
        }
        for ((run, slot), update) in round.starts.into_iter().zip(updates) {
            self.tasks.launch(&self.shared, &self.tree, run, slot, update);
        }
        if self.is_ours() && !self.shared.is_stopping() {
            self.tasks.follow_agenda(&self.shared, &self.tree);
        }
        for query in round.queries {
            self.answer_query(query).await?;
        }
        self.tasks.review_holds(&self.tree);
        self.answer_waiters().await?;
        if !round.read_mail.is_empty() {
            self.journal.remove_mail(&round.read_mail).await?;
        }
        Ok(())
    }

    fn loader(&mut self) -> Loader<'_> {
        let max_outcome_bytes = self.shared.limits.max_outcome_bytes;
        Loader {
            tree: &self.tree,
            reader: &mut *self.journal,
            recent: &self.recent,
            max_outcome_bytes,
        }
    }

    /// What each run has not seen yet, fetched in one go.
    async fn updates(&mut self, runs: &[RunId]) -> Result<Vec<Update>> {
        let (mut entries, mut updates) =
            (Vec::<TranscriptEntry>::new(), Vec::with_capacity(runs.len()));
        let limits = self.tasks.limits.effective(&self.shared.limit_source, &self.tree);
        for run in runs {
            let session = &self.tree[run.session];
            let known = self.tasks.catch_up(run.session, session.transcript.len());
            let replace = known == 0 || session.summary.is_some_and(|summary| summary >= known);
            let before = entries.len();
            if replace {
                entries.extend(session.history());
            } else {
                entries.extend(&session.transcript[known..]);
            }
            if !session.children.is_empty()
                && !self.shared.runner.needs_outputs(&Agent(session.agent.clone()))
            {
                leave_out_outputs(&mut entries[before..]);
            }
            let update = Update {
                replace,
                entries: Vec::new(),
                calls: session.calls.clone(),
                labels: self.tree.labels.clone(),
                limits: self.tree.limits,
                max_cost_usd: limits.max_cost_usd,
                turns: session.turns,
                turns_left: session.turns_left(&limits),
                awaits_children: session.awaits_children(),
                awaits_timers: session.awaits_timers(),
                has_mail: session.inbox.open_to(run.number).next().is_some(),
                is_budget_spent: self.tree.has_spent_budget(&limits),
                retries: session.retries,
                tree_turn: session.tree_turn,
                over: !self.tree.is_current(*run),
            };
            updates.push((update, entries.len() - before));
        }
        let mut loaded = self.loader().entries(&entries).await?.into_iter();
        let fill =
            |(update, count)| Update { entries: loaded.by_ref().take(count).collect(), ..update };
        Ok(updates.into_iter().map(fill).collect())
    }

    async fn answer_query(&mut self, query: FromRun) -> Result<()> {
        match query {
            FromRun::Children(run, reply) => {
                let children = self.tree[run.session].children.iter();
                let _ = reply.send(children.map(|key| SessionView::of(&self.tree, *key)).collect());
            }
            FromRun::Outcome(run, name, reply) => {
                let _ = reply.send(
                    match self.tree.child(run.session, &name).map(|child| child.latest) {
                        Ok(Some(ending)) => Ok(Some(self.loader().outcome(ending).await?)),
                        Ok(None) => Ok(None),
                        Err(refusal) => Err(refusal.into()),
                    },
                );
            }
            FromRun::Pin(reply) => {
                self.journal.pin().await?;
                let _ = reply.send(());
            }
            FromRun::Envelopes(run, places, reply) => {
                let transcript = &self.tree[run.session].transcript;
                let entries: Vec<TranscriptEntry> =
                    places.iter().filter_map(|place| transcript.get(*place).copied()).collect();
                let mut envelopes = Vec::with_capacity(entries.len());
                for entry in self.loader().entries(&entries).await? {
                    if let Loaded::Envelope(envelope) = entry {
                        envelopes.push(envelope);
                    }
                }
                let _ = reply.send(envelopes);
            }
            FromRun::Mail(run, reply) => self.tasks.holds.listen(run, reply),
            FromRun::Hold(session, alive) => self.tasks.holds.add(session, alive),
            FromRun::Step(..) | FromRun::Wake(_) | FromRun::HoldDropped => {}
        }
        Ok(())
    }

    async fn answer_waiters(&mut self) -> Result<()> {
        let mut index = 0;
        while let Some((goal, reply)) = self.waiters.get(index) {
            let answer = match goal.reached(&self.tree).map(|session| session.map(|s| s.key)) {
                Ok(None) if !reply.is_closed() => {
                    index += 1;
                    continue;
                }
                Ok(Some(key)) => Ok(Some(Report::load(self.loader(), key).await?)),
                Ok(None) => Ok(None),
                Err(error) => Err(error),
            };
            let _ = self.waiters.swap_remove(index).1.send(answer);
        }
        Ok(())
    }

    fn allow_deletion(&mut self, reply: Reply<bool>, cutoff: Timestamp) {
        let old = self.tree.root().is_some_and(|root| root.changed <= cutoff);
        if old && self.tree.is_finished() && self.deletion.is_none() {
            self.deletion = Some(reply);
        } else {
            let _ = reply.send(Ok(Some(false)));
        }
    }
}

fn leave_out_outputs(entries: &mut [TranscriptEntry]) {
    for entry in entries {
        if let TranscriptEntry::Envelope(envelope) = entry
            && envelope.kind == EnvelopeKind::Outcome
        {
            envelope.text = None;
        }
    }
}

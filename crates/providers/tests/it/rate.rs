//! Calls that wait for their turn. How the rate is found is tested beside the controller.

use std::time::Duration;

use homing_agent::model::{ModelError, Reply as Answer};
use homing_testkit::{Api, Gate, MockModel, Reply};
use tokio::task::JoinHandle;

use crate::support::*;

type Asked = JoinHandle<Result<Answer, ModelError>>;

/// Starts a call, and lets it run until it waits.
async fn ask(client: &Client, task: &str) -> Asked {
    let client = client.clone();
    let task = user(task);
    let asked = tokio::spawn(async move { client.send(&[task]).await });
    tokio::task::yield_now().await;
    asked
}

fn tasks(mock: &MockModel) -> Vec<String> {
    mock.requests().iter().map(|request| request.task.clone()).collect()
}

async fn skip_time(duration: Duration) {
    tokio::time::pause();
    tokio::time::advance(duration).await;
    tokio::time::resume();
}

#[tokio::test]
async fn max_concurrent_holds_for_all_of_a_providers_models() {
    let gate = Gate::new();
    let mock = MockModel::replying([Reply::text("ok").paused(&gate)]);
    let all = providers(&(mock.provider("p", Api::Chat) + "max_concurrent = 3"), &[]);
    let mut asked = Vec::new();
    for n in 0..30 {
        asked.push(ask(&Client::of(&all, &format!("p/model-{n}")), "task").await);
    }
    mock.until_count(3, |_| true).await;
    gate.open();
    for call in asked {
        call.await.unwrap().unwrap();
    }
    assert_eq!((mock.requests().len(), mock.most_in_flight()), (30, 3));
}

#[tokio::test]
async fn calls_go_in_order_and_one_that_is_cancelled_gives_up_its_place() {
    let mock = MockModel::replying([Reply::silence(), Reply::text("ok")]);
    let client = Client::with(&mock, Api::Chat, "test", "max_concurrent = 1");
    let in_flight = ask(&client, "a").await;
    mock.until(|_| true).await;
    let at_the_front = ask(&client, "b").await;
    let third = ask(&client, "c").await;
    let in_the_middle = ask(&client, "d").await;
    let last = ask(&client, "e").await;
    for cancelled in [at_the_front, in_the_middle, in_flight] {
        cancelled.abort();
        assert!(cancelled.await.unwrap_err().is_cancelled());
    }
    third.await.unwrap().unwrap();
    last.await.unwrap().unwrap();
    assert_eq!(tasks(&mock), ["a", "c", "e"]);
}

#[tokio::test]
async fn the_wait_for_a_turn_counts_toward_no_timeout() {
    let mock = MockModel::replying([Reply::silence(), Reply::text("ok")]);
    let client = Client::with(&mock, Api::Chat, "test", "max_concurrent = 1");
    let in_flight = ask(&client, "a").await;
    mock.until(|_| true).await;
    let waiting = ask(&client, "b").await;
    skip_time(Duration::from_hours(24)).await;
    assert_error(in_flight.await.unwrap(), "Transient", "raise timeouts.");
    waiting.await.unwrap().unwrap();
}

#[tokio::test]
async fn the_queue_waits_out_a_short_cooldown_and_is_sent_to_sleep_by_a_long_one() {
    for (seconds, requests) in [(4, 2), (600, 1)] {
        let gate = Gate::new();
        let mock =
            MockModel::replying([Reply::rate_limited(seconds).held(&gate), Reply::text("ok")]);
        let client = Client::with(&mock, Api::Chat, "test", "max_concurrent = 1");
        let refused = ask(&client, "a").await;
        mock.until(|_| true).await;
        let waiting = ask(&client, "b").await;
        gate.open();
        assert_error(refused.await.unwrap(), "Transient", "rate limited");
        skip_time(Duration::from_secs(4)).await;
        match waiting.await.unwrap() {
            Ok(_) => assert_eq!(seconds, 4),
            slept => assert_error(slept, "CoolingDown", "rate limited"),
        }
        assert_eq!(mock.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_failure_that_is_not_about_the_rate_holds_nothing_back() {
    let too_large = Reply::error(429, "Request too large for this model");
    for failure in [Reply::error(500, "odd"), Reply::out_of_credit(), too_large] {
        let mock = MockModel::replying([failure, Reply::silence()]);
        let client = Client::new(&mock, Api::Chat);
        client.ask().await.unwrap_err();
        // While a blocking task runs, as it does in `until_count`, a paused clock stands still.
        tokio::time::pause();
        for _ in 0..20 {
            ask(&client, "task").await;
        }
        mock.until_count(21, |_| true).await;
        tokio::time::resume();
    }
}

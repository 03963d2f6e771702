//! Ids, times, usage, limits and JSON.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use homing_domain::*;
use serde_json::value::RawValue;

use crate::support::*;

#[test]
fn ids_are_names_joined_by_dots() {
    let id = |text: &str| text.parse::<SessionId>();
    for bad in ["", "a.", "A", "a/b", &"a".repeat(65)] {
        assert!(id(bad).unwrap_err().to_string().starts_with(&format!("{bad:?} is not")));
    }
    assert!("a.b".parse::<TreeId>().is_err() && serde_json::from_str::<TreeId>("\"A\"").is_err());
    let deep = id("a.b_1.c-2").unwrap();
    assert_eq!((deep.root().as_str(), deep.name(), deep.depth()), ("a", "c-2", 2));
    assert_eq!((deep.parent(), deep.root().parent()), (id("a.b_1").ok(), None));
    let within = ["a", "a.b_1.c-2", "a.b", "b"].map(|top| deep.is_within(&id(top).unwrap()));
    assert_eq!(within, [true, true, false, false]);
}

#[test]
fn slugs_and_digests_never_change() {
    assert_eq!([slug("a--b"), slug(" Read, Me! ")], ["a--b", "read-me"]);
    let slugs = ["día", "dúa", "日本", "!", &"x".repeat(65)].map(slug);
    assert_eq!(slugs.each_ref().map(String::len), [12, 12, 8, 8, 64]);
    assert!(slugs[0].starts_with("d-a-") && HashSet::from(slugs).len() == 5);
    let (session, op) = ("t".parse().unwrap(), Op::Send("hello".into()));
    assert_eq!(
        Command { id: None, incarnation: None, session, op, by: None }.digest(),
        "8b7b99ed313b6fee9feb54baa3c429fb"
    );
}

#[test]
fn time_rounds_up_and_saturates() {
    let time = Timestamp::from(SystemTime::UNIX_EPOCH + Duration::from_millis(1500));
    let later = time.after(Duration::from_nanos(1));
    assert_eq!(
        (later.as_millis(), later.since(time).as_millis(), time.since(later)),
        (1501, 1, secs(0))
    );
    assert_eq!(time.after(Duration::MAX).to_string(), "9999-12-31T23:59:59.999Z");
    assert_eq!(time.after(Duration::MAX).as_millis(), 253_402_300_799_999);
}

#[test]
fn a_sum_has_a_cost_only_if_every_part_has() {
    let mut sum = Usage::new(10, 5).with_cached(4).with_cost_usd(0.25);
    sum += sum;
    let shown = r#"{"input_tokens":20,"cached_tokens":8,"output_tokens":10,"cost_usd":0.5}"#;
    assert_eq!(serde_json::to_string(&sum).unwrap(), shown);
    sum += Usage::new(1, 1);
    assert_eq!((sum.total_tokens(), sum.cost_usd()), (32, None));
}

#[test]
fn limits_must_be_positive() {
    let parse = serde_json::from_str::<Limits>;
    let limits = parse(r#"{"max_running":2,"max_cost_usd":0.5}"#).unwrap();
    assert_eq!((limits.max_running, limits.max_cost_usd), (2, Some(0.5)));
    assert_eq!((limits.max_outcome_bytes, limits.max_admit_bytes), (16_384, 262_144));
    for bad in [r#"{"max_running":0}"#, r#"{"max_cost_usd":0}"#, r#"{"max_cost_usd":-1}"#] {
        assert!(parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn json_is_kept_byte_for_byte_on_one_line() {
    let raw = RawValue::from_string("[1.50,\n\"\\ud800\"]".into()).unwrap();
    assert_eq!(Json::of(&raw).unwrap().as_str(), "[1.50, \"\\ud800\"]");
    let hasher = RandomState::new();
    assert!(json(1) != json(2) && hasher.hash_one(json(1)) != hasher.hash_one(json(2)));
}

#[test]
fn a_status_is_shown_as_it_is_stored() {
    use Status::*;
    let all =
        [Queued, Running, Waiting, Paused, Finalizing, Completed, Failed, Cancelled, TimedOut];
    for (index, status) in all.into_iter().enumerate() {
        assert_eq!(serde_json::to_value(status).unwrap(), status.to_string());
        assert_eq!(status.is_finished(), index > 4);
    }
}

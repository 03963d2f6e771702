//! What a tree may spend.

use homing_testkit::{MockModel, Reply, json};

use super::{Cap, Door, Site};

through_every_door!(
    a_token_cap_holds_until_it_is_raised,
    a_dollar_cap_holds_until_it_is_raised,
    a_cap_from_a_named_config_stays_with_its_tree,
    a_cap_binds_only_its_own_tree,
    a_timeout_ends_the_tree,
);

through_the_library!(
    a_token_cap_holds_until_it_is_raised,
    a_dollar_cap_holds_until_it_is_raised,
    a_cap_binds_only_its_own_tree,
    a_timeout_ends_the_tree,
);

const TURNS: usize = 6;
/// Each turn costs ten cents.
const PRICES: &str = "price = { input = 1000, output = 1000 }";

/// Takes `TURNS` turns of 100 tokens each.
fn spender() -> MockModel {
    MockModel::start(|request| {
        let reply = match request.turn() + 1 {
            TURNS => Reply::text("done"),
            turn => Reply::call("glob", json!({"pattern": format!("*{turn}")})),
        };
        reply.usage(90, 10)
    })
}

/// The tree `t` has a cap that three turns pass.
#[track_caller]
fn assert_holds_until_raised(site: &mut Site, mock: &MockModel, raised: Cap) {
    assert_eq!(site.settled("t"), "paused");
    assert_eq!(mock.requests().len(), 3);

    site.resume("t", None);
    assert_eq!(site.settled("t"), "paused");
    assert_eq!(mock.requests().len(), 3);

    site.resume("t", Some(raised));
    assert_eq!(site.settled("t"), "completed");
    assert_eq!(mock.requests().len(), TURNS);
}

fn a_token_cap_holds_until_it_is_raised(door: Door) {
    let mock = spender();
    let mut site = Site::new(door, &mock, "");
    site.start("t", Some(Cap::Tokens(250)));
    assert_holds_until_raised(&mut site, &mock, Cap::Tokens(1000));
}

fn a_dollar_cap_holds_until_it_is_raised(door: Door) {
    let mock = spender();
    let mut site = Site::new(door, &mock, PRICES);
    site.start("t", Some(Cap::Dollars(0.25)));
    assert_holds_until_raised(&mut site, &mock, Cap::Dollars(1.0));
}

fn a_cap_from_a_named_config_stays_with_its_tree(door: Door) {
    let mock = spender();
    let mut site = Site::new(door, &mock, "");
    site.machine.write("capped.toml", "[limits]\nmax_tokens = 250");
    site.homing(&["--config", "../capped.toml", "run", "t", "--id", "t"]).exits(3);
    assert_holds_until_raised(&mut site, &mock, Cap::Tokens(1000));
}

fn a_cap_binds_only_its_own_tree(door: Door) {
    let mock = spender();
    let mut site = Site::new(door, &mock, "");
    site.start("capped", Some(Cap::Tokens(50)));
    assert_eq!(site.settled("capped"), "paused");
    site.start("free", None);
    assert_eq!(site.settled("free"), "completed");
    assert_eq!(mock.requests_for("capped").len(), 1);
}

fn a_timeout_ends_the_tree(door: Door) {
    let mock = MockModel::start(|_| Reply::silence());
    let mut site = Site::new(door, &mock, "");
    site.start("t", Some(Cap::Seconds(1)));
    assert_eq!(site.settled("t"), "timed_out");
}

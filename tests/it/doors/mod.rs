//! The rules that hold for a tree whichever way it came in, and whichever process runs it.
//!
//! A scenario is a function of a [`Door`]. To add a rule, write one and name it in
//! [`through_every_door`]. To add a door, give it a variant, a line in that macro, and its arms in
//! [`Site`].

/// Makes a test of each scenario for each door, named `scenario::door`.
macro_rules! through_every_door {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            through_every_door!(@door $scenario, foreground, Foreground);
            through_every_door!(@door $scenario, detached, Detached);
            through_every_door!(@door $scenario, http, Http);
            through_every_door!(@door $scenario, mcp, Mcp);
            through_every_door!(@door $scenario, postgres, Postgres);
            through_every_door!(@door $scenario, python, Python);
        }
    )+};
    (@door $scenario:ident, $test:ident, $door:ident) => {
        #[test]
        fn $test() {
            let door = crate::doors::Door::$door;
            if door.is_installed() {
                super::$scenario(door);
            }
        }
    };
}

/// Also runs scenarios through `homing::agent`, as `library::scenario`. They must need no workspace.
macro_rules! through_the_library {
    ($($scenario:ident),+ $(,)?) => {
        mod library {$(
            #[test]
            fn $scenario() {
                super::$scenario(crate::doors::Door::Library);
            }
        )+}
    };
}

mod approvals;
mod caps;
mod deletion;
mod library;
mod lists;
mod python;
mod retries;
mod rules;
mod site;
mod worktrees;

use self::site::{Cap, Door, Site};

//! An adjudication in the interactive session.

use std::sync::{Arc, Barrier};

use super::*;
use crate::interactive::open;

/// An agent that puts `case` to a panel, and then answers.
fn agent(
    case: Value,
    seat: impl Fn(Role, &Received) -> Response + Send + Sync + 'static,
) -> Server {
    Server::with(move |request| match role(request) {
        Some(role) => seat(role, request),
        None if request.tool_results().is_empty() => Response::call("adjudicate", case.clone()),
        None => Response::text("Keep it."),
    })
}

#[test]
fn each_seat_has_a_live_row_and_then_come_ruling_dissent_and_receipt() {
    let (scratch, seen) = (Scratch::new(), Arc::new(Barrier::new(2)));
    let held = Arc::clone(&seen);
    let server = agent(case(), move |role, request| match role {
        Role::Seat(2) => {
            held.wait();
            says(&honest(request, "replace"))
        }
        _ => usual(role, request),
    });
    let mut pty = open(&scratch, &server, &[]);
    pty.send("choose").shows("adjudicate Keep the cache?");
    pty.shows("✓ seat 1 angle 1  finds keep")
        .shows("✓ seat 3 angle 3  finds keep");
    pty.shows("seat 2 angle 2  reading")
        .keys("typing")
        .shows("› typing")
        .lacks("ruling");
    seen.wait();
    pty.shows("✓ seat 2 angle 2  finds replace")
        .shows("  ruling   keep\n           It follows from");
    pty.shows("  dissent  seat 2 found replace: It follows from E2.");
    pty.shows("  receipt  .omnius/adjudications/cache/")
        .shows("answered");
    assert_eq!(pty.lacks("[seat").text().matches("seat 1").count(), 1);
}

#[test]
fn a_held_case_shows_why_and_no_ruling() {
    let (scratch, server) = (
        Scratch::new(),
        agent(assigned(), |_, _| Response::text("{}")),
    );
    let mut pty = open(&scratch, &server, &[]);
    pty.send("choose")
        .shows("✗ adjudicate")
        .shows("✗ seat 1 angle 1  failed");
    pty.shows("  held  ").shows("  receipt  ").lacks("ruling");
}

use onepen_protocol::claim::LostClaim;

use super::*;

/// Claims on a clock that only the test moves.
struct World {
    claims: Claims,
    grantor: Grantor,
    now: Instant,
    tokens: u64,
}

fn path(name: &str) -> WorkspacePath {
    WorkspacePath::parse(name).unwrap()
}

impl World {
    fn new(trigger: Trigger) -> Self {
        let grantor = Grantor { epoch: 1, auto_renew: true };
        Self { claims: Claims::new(trigger), grantor, now: Instant::now(), tokens: 0 }
    }

    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    fn claim_in(&mut self, period: RunPeriod, name: &str, ttl_seconds: u64) -> bool {
        self.tokens += 1;
        let claims = vec![Fence { path: path(name), token: self.tokens }];
        let claimed = Claimed { claims, ttl_seconds, active: true };
        self.claims.granted(period, &claimed, self.grantor, self.now)
    }

    fn claim(&mut self, name: &str, ttl_seconds: u64) {
        assert!(self.claim_in(self.claims.period(), name, ttl_seconds));
    }

    fn first_batch(&mut self) -> Batch {
        assert!(self.claims.begin_round(Trigger::Timer, self.now));
        self.claims.next_batch().unwrap()
    }

    /// Runs a round in which every renewal succeeds, and returns the size of each call.
    fn round(&mut self, trigger: Trigger) -> Vec<usize> {
        let mut sizes = Vec::new();
        if self.claims.begin_round(trigger, self.now) {
            while let Some(batch) = self.claims.next_batch() {
                sizes.push(batch.claims.len());
                self.claims.renewed(&batch, Ok(Renewed { lost: Vec::new() }), self.now);
            }
        }
        sizes
    }

    fn renews(&mut self, trigger: Trigger) -> bool {
        !self.round(trigger).is_empty()
    }

    fn news(&mut self) -> String {
        self.claims.take_news(self.grantor.epoch, self.now).join("\n")
    }
}

fn all_lost(batch: &Batch) -> Result<Renewed, Refusal> {
    let lost =
        |claim: &Fence| LostClaim { claim: claim.clone(), code: Code::LeaseExpired, freed: false };
    Ok(Renewed { lost: batch.claims.iter().map(lost).collect() })
}

#[test]
fn renewal_comes_every_heartbeat_or_third_of_the_ttl_whichever_is_sooner() {
    for (ttl, interval) in [(120, 10), (3_600, 10), (9, 3)] {
        let mut world = World::new(Trigger::Timer);
        world.claim("a", ttl);
        for _ in 0..500 {
            assert_eq!(world.claims.next_round(), Some(world.now + Duration::from_secs(interval)));
            world.pass(interval - 1);
            assert!(!world.renews(Trigger::Timer));
            world.pass(1);
            assert!(world.renews(Trigger::Timer));
        }
        assert_eq!(world.news(), "");
    }
}

#[test]
fn each_claim_is_renewed_by_its_own_ttl() {
    let mut world = World::new(Trigger::Timer);
    world.claim("short", 6);
    world.claim("long", 120);
    world.pass(2);
    assert_eq!(world.round(Trigger::Timer), [1]);
    world.pass(8);
    assert_eq!(world.round(Trigger::Timer), [2]);
}

#[test]
fn one_call_renews_at_most_a_hundred_claims() {
    let mut world = World::new(Trigger::Timer);
    (0..250).for_each(|number| world.claim(&number.to_string(), 120));
    world.pass(10);
    assert_eq!(world.round(Trigger::Timer), [100, 100, 50]);
}

#[test]
fn no_round_begins_while_another_is_under_way() {
    let mut world = World::new(Trigger::Timer);
    world.claim("a", 120);
    world.pass(10);
    world.first_batch();
    world.pass(10);
    assert!(!world.claims.begin_round(Trigger::Timer, world.now));
    assert!(world.claims.next_batch().is_none());
    assert!(world.renews(Trigger::Timer));
}

#[test]
fn stopping_drops_the_claims_and_running_again_revives_none() {
    let mut world = World::new(Trigger::Timer);
    world.claim("a", 120);
    world.claims.set_running(false);
    world.claims.set_running(true);
    world.pass(10);
    assert_eq!(world.claims.next_round(), None);
    assert!(!world.renews(Trigger::Timer));
    assert_eq!(world.claims.covering(&[path("a")]), []);
    assert!(world.news().contains("a ended when you stopped running"));
    assert_eq!(world.news(), "");
}

#[test]
fn stopping_ends_a_round_between_its_calls() {
    let mut world = World::new(Trigger::Timer);
    (0..150).for_each(|number| world.claim(&number.to_string(), 120));
    world.pass(10);
    world.first_batch();
    world.claims.set_running(false);
    assert!(world.claims.next_batch().is_none());
}

#[test]
fn a_grant_that_arrives_after_a_lifecycle_change_is_discarded() {
    let mut world = World::new(Trigger::Timer);
    let asked_in = world.claims.period();
    world.claims.set_running(false);
    assert!(!world.claim_in(world.claims.period(), "a", 120));
    world.claims.set_running(true);
    assert!(!world.claim_in(asked_in, "a", 120));
    assert!(!world.claims.holds(&path("a")));
}

#[test]
fn a_renewal_that_fails_after_a_lifecycle_change_pauses_nothing() {
    let mut world = World::new(Trigger::Timer);
    world.claim("a", 120);
    world.pass(10);
    let late = world.first_batch();
    world.claims.set_running(false);
    world.claims.set_running(true);
    world.claim("a", 120);
    world.claims.renewed(&late, Err(Code::StorageError.refuse("Late.", "")), world.now);
    assert!(world.claims.next_round().is_some());
}

#[test]
fn a_late_loss_does_not_end_a_newer_claim_on_the_same_path() {
    let mut world = World::new(Trigger::Timer);
    world.claim("a", 120);
    world.pass(10);
    let late = world.first_batch();
    world.claim("a", 120);
    world.claims.renewed(&late, all_lost(&late), world.now);
    assert!(world.claims.holds(&path("a")));
}

#[test]
fn a_busy_file_pauses_renewal_until_the_next_successful_claim() {
    for trigger in [Trigger::Timer, Trigger::ToolCall] {
        let mut world = World::new(trigger);
        world.claim("a", 120);
        world.claims.met_busy_file();
        world.pass(10);
        assert_eq!(world.claims.next_round(), None);
        assert!(!world.renews(trigger));
        assert!(world.news().contains("another session holds"));
        world.claim("b", 120);
        assert!(world.renews(trigger));
    }
}

#[test]
fn a_failed_renewal_pauses_and_says_why_once() {
    let mut world = World::new(Trigger::Timer);
    world.claim("a", 120);
    world.pass(10);
    let batch = world.first_batch();
    world.claims.renewed(
        &batch,
        Err(Code::CoordinatorUnavailable.refuse("Paused.", "")),
        world.now,
    );
    assert!(world.claims.next_batch().is_none());
    world.pass(10);
    assert!(!world.renews(Trigger::Timer));
    assert!(world.news().contains("a renewal failed (COORDINATOR_UNAVAILABLE: Paused.)"));
    assert_eq!(world.news(), "");
}

#[test]
fn without_a_lifecycle_each_tool_call_renews_and_nothing_else_does() {
    let mut world = World::new(Trigger::ToolCall);
    world.claim("a", 30);
    assert!(world.renews(Trigger::ToolCall));
    world.pass(29);
    assert_eq!(world.claims.next_round(), None);
    assert!(!world.renews(Trigger::Timer));
    assert!(world.renews(Trigger::ToolCall));
    world.pass(29);
    assert_eq!(world.news(), "");
}

#[test]
fn with_auto_renew_off_a_claim_expires_and_its_holder_is_told_once() {
    for trigger in [Trigger::Timer, Trigger::ToolCall] {
        let mut world = World::new(trigger);
        world.grantor.auto_renew = false;
        world.claim("a", 30);
        world.pass(29);
        assert!(!world.renews(trigger));
        assert_eq!(world.news(), "");
        world.pass(1);
        assert!(world.news().contains("a has expired"));
        assert_eq!(world.news(), "");
    }
}

#[test]
fn a_lost_claim_fences_changes_until_its_holder_is_told() {
    let mut world = World::new(Trigger::Timer);
    world.claim("src", 120);
    world.pass(10);
    let batch = world.first_batch();
    world.claims.renewed(&batch, all_lost(&batch), world.now);
    assert_eq!(world.claims.next_round(), None);
    assert_eq!(world.claims.covering(&[path("src/a.rs")]), batch.claims);
    world.claims.told(&batch.claims);
    assert_eq!(world.claims.covering(&[path("src/a.rs")]), []);
    assert_eq!(world.news(), "");
}

#[test]
fn a_restart_voids_the_claims_and_their_holder_is_told_once() {
    let mut world = World::new(Trigger::ToolCall);
    world.claim("a", 120);
    world.grantor.epoch += 1;
    assert!(world.news().contains("a is void"));
    assert_eq!(world.news(), "");
}

#[test]
fn releasing_a_folder_stops_the_renewal_of_what_is_below_it() {
    let mut world = World::new(Trigger::ToolCall);
    world.claim("src/a.rs", 120);
    world.claim("docs", 120);
    world.claims.released(Some(&[path("src")]));
    assert_eq!(world.round(Trigger::ToolCall), [1]);
    world.claims.released(None);
    assert!(!world.renews(Trigger::ToolCall));
}

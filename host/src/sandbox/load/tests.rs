//! Mutated files, through the parts of loading that are skep's own.

use wasmparser::Validator;

use super::{headroom, identify};
use crate::testing::mutator::{Mutator, rounds};

#[test]
fn a_mutated_agent_is_refused_with_a_reason_or_stays_valid_with_headroom() {
    let module = include_bytes!("../../../../agents/echo.wasm");
    let files = [module.to_vec(), identify::as_component(module).unwrap().into_owned()];
    let is_valid = |bytes: &[u8]| Validator::new().validate_all(bytes).is_ok();
    let mut mutator = Mutator::new([]);
    let mut refused = 0;
    let mut rewritten = 0;
    for round in rounds(150) {
        let file = mutator.pick(&files);
        match identify::as_component(&mutator.bytes(file)) {
            Err(error) => {
                refused += 1;
                assert_eq!(error.to_string().lines().count(), 2, "{error}");
            }
            Ok(component) => {
                let Some(roomy) = headroom::added_to(&component) else { continue };
                rewritten += 1;
                assert!(is_valid(&roomy) || !is_valid(&component), "round {round}");
            }
        }
    }
    assert!(refused > 10 && rewritten > 10, "{refused} refused, {rewritten} rewritten");
}

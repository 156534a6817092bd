use wasmtime::component::{Component, Linker};
use wasmtime::{Engine, Store};

use super::*;
use crate::testing::mutator::{Mutator, rounds};

/// Put together as the Python and JavaScript tools do it. `extra` goes into the second library.
fn component(extra: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
            (import "twice" (func $twice (param "n" u32) (result u32)))
            (core func $twice (canon lower (func $twice)))
            (core module $main
                (memory (export "memory") 1) (table (export "table") 8 funcref) (data (i32.const 4) "\07")
                (global (export "first") i32 (i32.const 1)) (global (export "second") i32 (i32.const 3))
                (global (export "count") (mut i32) (i32.const 0)))
            (core module $one
                (import "env" "memory" (memory 1)) (import "env" "table" (table 8 funcref))
                (import "env" "first" (global $base i32)) (import "env" "count" (global $count (mut i32)))
                (import "host" "twice" (func $twice (param i32) (result i32)))
                (data $passive "\09")
                (func $add (export "add") (param i32) (result i32)
                    (global.set $count (i32.add (global.get $count) (i32.const 100)))
                    (i32.add (local.get 0) (i32.add (global.get $count) (i32.load8_u (i32.const 4)))))
                (func $reload (param i32) (result i32)
                    (memory.init $passive (i32.const 4) (i32.const 0) (i32.const 1)) (call $twice (local.get 0)))
                (elem (global.get $base) func $add $reload))
            (core module $two
                (type (func)) (type $unary (func (param i32) (result i32)))
                (import "one" "add" (func $add (type $unary)))
                (import "env" "table" (table 8 funcref)) (import "env" "second" (global $base i32))
                (func $fails (type $unary) unreachable)
                (func (export "call") (type $unary) (call_indirect (type $unary) (i32.const 5) (local.get 0)))
                (elem (global.get $base) func $add $fails)
                {extra})
            (core module $late
                (import "env" "table" (table 8 funcref)) (import "one" "add" (func $add (param i32) (result i32)))
                (elem (i32.const 6) func $add))
            (core instance $main (instantiate $main))
            (core instance $one (instantiate $one
                (with "env" (instance $main)) (with "host" (instance (export "twice" (func $twice))))))
            (core instance $two (instantiate $two (with "env" (instance $main)) (with "one" (instance $one))))
            (func (export "call") (param "slot" u32) (result u32) (canon lift (core func $two "call")))
            (core instance (instantiate $late (with "env" (instance $main)) (with "one" (instance $one)))))"#
    );
    wat::parse_str(text).unwrap()
}

/// What calling each slot of the table gives. A trap needs a new instance.
fn results(bytes: &[u8]) -> Vec<Option<u32>> {
    let engine = Engine::default();
    let component = Component::new(&engine, bytes).unwrap();
    let mut linker = Linker::new(&engine);
    linker.root().func_wrap("twice", |_, (number,): (u32,)| Ok((2 * number,))).unwrap();
    let call_each = |slots: &[u32]| {
        let mut store = Store::new(&engine, ());
        let instance = linker.instantiate(&mut store, &component).unwrap();
        let call = instance.get_typed_func::<(u32,), (u32,)>(&mut store, "call").unwrap();
        Vec::from_iter(slots.iter().map(|slot| call.call(&mut store, (*slot,)).ok().map(|(result,)| result)))
    };
    [&[1, 3, 2, 6][..], &[0], &[4], &[5], &[8]].into_iter().flat_map(call_each).collect()
}

#[test]
fn libraries_become_one_module_that_does_the_same() {
    let original = component("");
    let linked = linked(&original).unwrap();
    assert_eq!(Outline::of(&linked).unwrap().modules.len(), 1);
    let expected = [Some(112), Some(212), Some(10), Some(314), None, None, None, None];
    assert_eq!([results(&original), results(&linked)], [expected; 2]);
}

#[test]
fn libraries_with_start_up_code_are_left_alone() {
    assert_eq!(linked(&component("(func $start) (start $start)")), None);
}

#[test]
fn a_mutated_file_is_linked_or_left_alone() {
    let sample = component("");
    let mut mutator = Mutator::new([]);
    let changed = rounds(2000).filter(|_| linked(&mutator.bytes(&sample)).is_some()).count();
    assert!((1..rounds(2000).count()).contains(&changed));
}

//! Garbage-collected types and exceptions.

use super::{assert_failed, command};
use crate::harness::Home;

const DEFINITIONS: &str = r#"
    (type $block (array (mut i8)))
    (type $node (struct (field (ref $block)) (field (ref null $node))))
    (global $kept (mut (ref null $node)) (ref.null $node))
    (tag $oops (param i32))
    (data (i32.const 100) "done")
    (func $allocate (param $keeps i32) (local $count i32)
        (loop $more
            (global.set $kept (struct.new $node
                (array.new_default $block (i32.const 65536))
                (select (result (ref null $node)) (global.get $kept) (ref.null $node) (local.get $keeps))))
            (br_if $more (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 1000))))
        (call $print (i32.const 100) (i32.const 4)))"#;

#[tokio::test]
async fn a_garbage_collected_heap_is_within_the_memory_limit_and_exceptions_are_caught() {
    let catches = "(call $print (i32.const 100)
        (block $caught (result i32) (try_table (catch $oops $caught) (throw $oops (i32.const 2))) (i32.const 0)))";
    let home = Home::new();
    for (name, body) in [
        ("litters", "(call $allocate (i32.const 0))"),
        ("hoards", "(call $allocate (i32.const 1))"),
        ("catches", catches),
        ("throws", "(throw $oops (i32.const 0))"),
    ] {
        home.file(&format!("agents/{name}.wasm"), command(DEFINITIONS, body));
        home.file(&format!("agents/{name}.toml"), "limits.memory = '8MiB'");
    }
    let server = home.serve().await;
    assert_eq!(server.call("litters", "").await.data(), "done");
    assert_failed(&server.call("hoards", "").await, "memory_limit", "`limits.memory`");
    assert_eq!(server.call("catches", "").await.data(), "do");
    assert_failed(&server.call("throws", "").await, "trap", "exception");
}

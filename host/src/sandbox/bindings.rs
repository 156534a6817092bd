//! The Rust side of `wit/agent.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "agent",
    imports: {
        "skep:agent/output": trappable,
        default: async | trappable,
    },
    exports: { default: async },
});

pub use skep::agent::{calls, config, http, llm, mesh, output, pause, state, types};

//! The imports that this version links but grants to nobody.

use crate::sandbox::bindings::types::{HostError, Part};
use crate::sandbox::bindings::{http, llm, mesh, state};
use crate::sandbox::guest::Guest;

type Answer<T> = wasmtime::Result<Result<T, HostError>>;

fn denied<T>(interface: &str) -> Answer<T> {
    Ok(Err(HostError::Denied(format!("this version of skep does not grant `{interface}`"))))
}

impl mesh::Host for Guest {
    async fn peers(&mut self) -> wasmtime::Result<Vec<mesh::Peer>> {
        Ok(Vec::new())
    }

    async fn start(&mut self, _: String, _: Option<String>, _: Vec<Part>) -> Answer<String> {
        denied("mesh")
    }

    async fn wait(&mut self, _: String) -> Answer<Vec<Part>> {
        denied("mesh")
    }

    async fn publish(&mut self, _: String, _: Part) -> Answer<()> {
        denied("mesh")
    }
}

impl state::Host for Guest {
    async fn get(&mut self, _: String) -> Answer<Option<Vec<u8>>> {
        denied("state")
    }

    async fn set(&mut self, _: String, _: Vec<u8>) -> Answer<()> {
        denied("state")
    }

    async fn delete(&mut self, _: String) -> Answer<()> {
        denied("state")
    }

    async fn keys(&mut self, _: String) -> Answer<Vec<String>> {
        denied("state")
    }

    async fn swap(&mut self, _: String, _: Option<Vec<u8>>, _: Vec<u8>) -> Answer<bool> {
        denied("state")
    }
}

impl http::Host for Guest {
    async fn fetch(&mut self, _: http::Request) -> Answer<http::Response> {
        denied("http")
    }
}

impl llm::Host for Guest {
    async fn chat(&mut self, _: String, _: String, _: bool) -> Answer<String> {
        denied("llm")
    }
}

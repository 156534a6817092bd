//! A component of a world of its own, which knows nothing of skep.

// Only the generated bindings use it.
#![allow(unsafe_code)]

wit_bindgen::generate!({
    inline: "
        package acme:shop@1.0.0;

        interface carts {
            record item { unit-price: u32, count: option<u32> }
            variant discount { none, percent(u8) }
            total: func(items: list<item>, discount: discount) -> result<u64, string>;
            name: func() -> string;
            resource session { constructor(); }
        }

        interface labels {
            name: func() -> string;
        }

        world shop {
            export carts;
            export labels;
            export greet: func(first-name: string) -> string;
            export reverse: func(data: list<u8>) -> list<u8>;
        }",
});

use exports::acme::shop::carts::{self, Discount, Item};
use exports::acme::shop::labels;

pub struct Shop;

impl Guest for Shop {
    fn greet(first_name: String) -> String {
        format!("Hello, {first_name}!")
    }

    fn reverse(data: Vec<u8>) -> Vec<u8> {
        data.into_iter().rev().collect()
    }
}

impl carts::Guest for Shop {
    type Session = Self;

    fn total(items: Vec<Item>, discount: Discount) -> Result<u64, String> {
        let sum: u64 = items.iter().map(|item| u64::from(item.unit_price * item.count.unwrap_or(1))).sum();
        match discount {
            Discount::None => Ok(sum),
            Discount::Percent(percent @ ..=100) => Ok(sum * u64::from(100 - percent) / 100),
            Discount::Percent(_) => Err("too generous".into()),
        }
    }

    fn name() -> String {
        "carts".into()
    }
}

impl carts::GuestSession for Shop {
    fn new() -> Self {
        Self
    }
}

impl labels::Guest for Shop {
    fn name() -> String {
        "labels".into()
    }
}

// A native linker refuses the exports' names.
#[cfg(target_arch = "wasm32")]
export!(Shop);

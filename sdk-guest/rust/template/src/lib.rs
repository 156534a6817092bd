use skep_agent::{agent, config, skill};

/// Greets someone.
#[skill(examples = ["Ada"])]
fn greet(
    /// Who to greet.
    name: &str,
) -> String {
    let greeting = config::get("greeting").unwrap_or_else(|| "Hello".to_owned());
    format!("{greeting}, {name}!")
}

agent!("Greets people", skills = [greet]);

// `cargo test` runs these natively, against a fake gateway.
#[cfg(test)]
mod tests {
    use skep_agent::testing::Host;

    use super::*;

    #[test]
    fn the_message_is_the_name() {
        assert_eq!(Host::new(&AGENT).send("Ada").text(), "Hello, Ada!");
    }

    #[test]
    fn the_greeting_is_a_setting() {
        let mut host = Host::new(&AGENT).config("greeting", "Hei");
        assert_eq!(host.call("greet", "Ada").text(), "Hei, Ada!");
    }
}

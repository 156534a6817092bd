use skep_agent::{Result, Task, agent, skill};

/// Gives a mock weather report for a city.
#[skill(id = "get-weather", name = "Get weather", tags = ["weather"], examples = ["Beijing"])]
fn get_weather(
    /// The city's name.
    city: String,
) -> String {
    format!("The weather in {city} is sunny, 25°C")
}

/// EventMesh's examples name other skills, and expect the same answer.
fn any_other_message(task: Task) -> Result<String> {
    Ok(get_weather(task.argument("city")?))
}

agent!("A mock weather service: it is always sunny", skills = [get_weather], on_message = any_other_message);

#[cfg(test)]
mod tests {
    use skep_agent::testing::Host;
    use skep_agent::{Stop, json};

    use super::*;

    const BEIJING: &str = "The weather in Beijing is sunny, 25°C";

    #[test]
    fn the_city_is_the_message_or_an_argument_whichever_skill_is_named() {
        let mut host = Host::new(&AGENT);
        assert_eq!(host.send("Beijing").text(), BEIJING);
        assert_eq!(host.send(json!({ "city": "Beijing" })).text(), BEIJING);
        for skill in ["get-weather", "get_forecast"] {
            assert_eq!(host.call(skill, "Beijing").text(), BEIJING);
            assert_eq!(host.call(skill, json!({ "city": "Beijing" })).text(), BEIJING);
        }
    }

    #[test]
    fn arguments_without_a_city_are_rejected() {
        let turn = Host::new(&AGENT).send(json!({ "town": "Beijing" }));
        assert_eq!(turn.stop, Some(Stop::reject("the argument `city` is missing")));
    }

    #[test]
    fn the_card_says_that_it_is_a_mock() {
        let card = AGENT.card();
        assert!(card.description.contains("mock"));
        assert_eq!(card.skills[0].id, "get-weather");
    }
}

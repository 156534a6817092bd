use skep_agent::{Part, Task, agent};

fn echo(task: Task) -> Vec<Part> {
    task.parts
}

agent!("Returns the parts that it was given", on_message = echo);

#[cfg(test)]
mod tests {
    use skep_agent::json;
    use skep_agent::testing::Host;

    use super::*;

    #[test]
    fn every_kind_of_part_comes_back_unchanged() {
        let parts = vec![
            Part::text("hello"),
            Part::data(json!({ "n": u64::MAX })),
            Part::bytes([1, 2, 3]).with_media_type("image/png").with_name("dot.png"),
            Part::url("https://example.com/x"),
        ];
        let mut host = Host::new(&AGENT);
        let task = Task { parts: parts.clone(), ..host.task("") };
        assert_eq!(host.run(task).result, parts);
    }

    #[test]
    fn a_named_skill_makes_no_difference() {
        assert_eq!(Host::new(&AGENT).call("anything", "hello").text(), "hello");
    }
}

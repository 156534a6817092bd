fn card() -> bad_card::AgentCard {
    std::process::abort()
}

bad_card::agent_with_card!(card);

fn card() -> bad_card::AgentCard {
    loop {
        std::hint::spin_loop();
    }
}

bad_card::agent_with_card!(card);

//! Who is shown an agent's whole A2A card.

use super::{admin_entry, key};
use crate::harness::{Client, Home, Nats, Reply, key_entry, until};

async fn card(client: &Client, agent: &str) -> Reply {
    let reply = client.get(&format!("/agents/{agent}/.well-known/agent-card.json")).await;
    assert_eq!(reply.status, 200, "{}", reply.text);
    reply
}

fn keys() -> String {
    admin_entry() + &key_entry("narrow", "agents = ['echo']") + &key_entry("slow", "rate = '1/h'")
}

#[tokio::test]
async fn only_a_caller_of_the_agent_gets_more_than_how_to_sign_in() {
    let server = Home::with_fixture("").file("skep.toml", keys()).serve().await;
    let whole = card(&key(&server, "admin"), "fixture").await;
    assert_eq!(whole["skills"][0]["id"], "add");
    assert!(whole.headers["cache-control"].to_str().unwrap().contains("private"));
    assert_eq!(
        key(&server, "admin").get("/agents/fixture/extendedAgentCard").await["skills"][0]["id"],
        "add"
    );

    for client in [(*server).clone(), key(&server, "wrong"), key(&server, "narrow")] {
        let (minimal, absent) = (card(&client, "fixture").await, card(&client, "absent").await);
        assert_eq!(minimal.text, absent.text.replace("absent", "fixture"));
        for field in ["name", "supportedInterfaces", "securitySchemes", "capabilities"] {
            assert_eq!(minimal[field], whole[field]);
        }
        assert!(minimal.headers["vary"].to_str().unwrap().contains("Authorization"));
    }

    card(&key(&server, "slow"), "fixture").await;
    assert_eq!(key(&server, "slow").get("/agents/fixture/.well-known/agent-card.json").await.status, 429);
}

#[tokio::test]
async fn a_public_card_is_whole_for_everyone_on_every_node() {
    let nats = Nats::start(1, "");
    let store = ["--store", &nats.url()];
    let home = Home::with_fixture("public_card = true").file("skep.toml", keys()).serve_with(&store).await;
    let other = Home::new().file("skep.toml", keys()).serve_with(&store).await;
    for node in [&home, &other] {
        until("the card is whole", async || card(node, "fixture").await["skills"][0]["id"] == "add").await;
        assert_eq!(card(node, "echo").await["skills"][0]["id"], "sign-in");
    }
    home.home.file("agents/fixture.toml", "public_card = false");
    until("it is withdrawn", async || card(&other, "fixture").await["skills"][0]["id"] == "sign-in").await;
}

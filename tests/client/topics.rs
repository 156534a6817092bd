//! Publishing and subscribing.

use super::*;

async fn event(subscription: &mut Subscription) -> Event {
    match soon(subscription.next()).await.unwrap() {
        Delivery::Event { event, .. } => *event,
        Delivery::Gap => panic!("a gap"),
    }
}

#[tokio::test]
async fn events_arrive_as_they_were_published() {
    let server = Home::new().serve().await;
    let client = client(&server.url);
    client.publish(&Event::new("news.old", "note")).await.unwrap();
    let mut news = client.subscribe("news.>", Start::Now).await.unwrap();
    client.publish(&Event::new("sport.local", "note")).await.unwrap();
    let note = || Event::new("news.local", "note");
    let events = [
        note().json(r#"{"n":123456789012345678901234567890}"#.parse::<Json>().unwrap()),
        note().json(json!("a JSON string")),
        note().text("two\nlines ☃").attribute("place", "Tromsø").attribute("rank", 3),
        note().bytes([0, 159, 146, 150], "application/octet-stream"),
        note(),
    ];
    for sent in &events {
        client.publish(sent).await.unwrap();
        let mut received = event(&mut news).await;
        assert!(received.attributes.remove("time").is_some());
        assert_eq!(&received, sent);
    }

    let before = news.position();
    let published =
        client.publish_call("news.local", "message/send", json!({ "message": "hi" })).await.unwrap();
    let mut resumed = client.subscribe("news.>", before).await.unwrap();
    let call = event(&mut resumed).await;
    assert_eq!((&call.id, resumed.position()), (&published.event_id, Start::After(published.offset)));
    assert_eq!(call.attributes["a2amethod"], "message/send");
    assert!(matches!(call.payload, Some(Payload::Json(json)) if json.as_str().contains(r#""message":"hi""#)));
    assert_eq!(
        event(&mut client.subscribe("news.*", Start::Earliest).await.unwrap()).await.topic,
        "news.old"
    );
}

#[tokio::test]
async fn a_subscription_misses_nothing_over_a_cut_and_a_crash() {
    let server = Home::new().serve().await;
    let relay = Relay::to(&server).await;
    let publish = async |server: &Server, kind| client(&server.url).publish(&Event::new("news", kind)).await;
    publish(&server, "too early").await.unwrap();
    let mut news = client(&relay.address).subscribe("news", Start::Now).await.unwrap();

    // Before any event, only the response's header says where it was.
    relay.cut().await;
    publish(&server, "first").await.unwrap();
    relay.join(&server);
    assert_eq!(event(&mut news).await.kind, "first");

    relay.cut().await;
    publish(&server, "second").await.unwrap();
    let server = server.crash_and_restart().await;
    publish(&server, "third").await.unwrap();
    let (second, ()) = tokio::join!(event(&mut news), async {
        relay.turns_someone_away().await;
        relay.join(&server);
    });
    assert_eq!([second.kind, event(&mut news).await.kind], ["second", "third"]);
}

#[tokio::test]
async fn a_subscription_reports_a_long_absence_and_a_gap_and_goes_on() {
    let server =
        Home::new().file("skep.toml", "topics.retention = '50ms'\ntasks.sweep = '20ms'").serve().await;
    let (direct, relay) = (client(&server.url), Relay::to(&server).await);
    let impatient = builder(&relay.address).reconnect_for(QUICK).build().unwrap();
    let mut news = impatient.subscribe("news", Start::Now).await.unwrap();
    relay.cut().await;
    assert!(matches!(soon(news.next()).await, Err(Error::Disconnected { .. })));

    direct.publish(&Event::new("news", "missed")).await.unwrap();
    until("retention deletes it", async || {
        direct.subscribe("news", news.position()).await.unwrap().next().await.unwrap() == Delivery::Gap
    })
    .await;
    relay.join(&server);
    assert_eq!(soon(news.next()).await.unwrap(), Delivery::Gap);
    direct.publish(&Event::new("news", "fresh")).await.unwrap();
    assert_eq!(event(&mut news).await.kind, "fresh");
}

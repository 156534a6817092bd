//! One suite, run against every bus.

use super::*;
use crate::config::{Size, Span, Tasks, Topics};
use crate::model::topic::Start;
use crate::model::{Data, Event, now_millis};
use crate::store;

macro_rules! on_every_bus {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            use super::*;
            $(#[tokio::test] async fn $test() {
                let data = tempfile::TempDir::new().unwrap();
                let store = store::on_disk(&data.path().join("skep.db"), &Tasks::default(), false).unwrap();
                super::$test(LocalBus::start(store, settings()).await.unwrap()).await
            })*
        }
        mod nats {
            use super::*;
            $(#[tokio::test] async fn $test() {
                let (_server, link) = crate::testing::nats().await;
                super::$test(NatsBus::start(&link, settings()).await.unwrap()).await
            })*
        }
        mod memory {
            use super::*;
            $(#[tokio::test] async fn $test() {
                super::$test(LocalBus::start(store::in_memory(&Tasks::default()), settings()).await.unwrap()).await
            })*
        }
    };
}

on_every_bus![
    a_reader_gets_its_topics_in_order_from_where_it_starts,
    events_come_back_whole_from_far_behind,
    a_large_event_with_odd_attributes_comes_back_whole,
    a_reader_that_retention_overtakes_is_told_and_goes_on,
    one_publishers_flood_pushes_out_only_its_own_events,
    an_offset_in_an_earlier_log_is_a_gap_however_far_this_one_has_come,
];

fn settings() -> Topics {
    Topics { retention: Span::secs(60), max_size: Size::mib(12), ..Topics::default() }
}

async fn publish(bus: &Arc<dyn Bus>, topic: &str, data: Data) -> u64 {
    let event = Published::new(Event { data, ..Event::default() }.with("subject", topic), 3);
    bus.publish(event).await.unwrap().await.unwrap()
}

async fn reader(bus: &Arc<dyn Bus>, filter: &str, start: Start) -> Reader {
    Reader::open(bus, [filter.to_owned().try_into().unwrap()].into(), start).await.unwrap()
}

async fn take(reader: &mut Reader, count: usize) -> Vec<Arc<Published>> {
    let mut events = Vec::new();
    while events.len() < count {
        let scan = reader.next().await.unwrap();
        assert_eq!(scan.gap, None);
        events.extend(scan.events);
    }
    events
}

async fn a_reader_gets_its_topics_in_order_from_where_it_starts(bus: Arc<dyn Bus>) {
    let old = publish(&bus, "a.old", Data::None).await;
    let mut live = reader(&bus, "a.*", Start::Now).await;
    let publishing =
        futures_util::future::join_all((0..3000).map(|n| publish(&bus, ["a.x", "b"][n % 2], Data::None)));
    let (heard, offsets) = tokio::join!(take(&mut live, 1500), publishing);
    let mut expected: Vec<_> = offsets.into_iter().step_by(2).collect();
    expected.sort();
    let offsets_of =
        |events: Vec<Arc<Published>>| events.iter().map(|event| event.offset).collect::<Vec<_>>();
    assert_eq!(offsets_of(heard), expected);
    assert_eq!(offsets_of(take(&mut reader(&bus, "a.>", Start::After(old)).await, 1500).await), expected);
    assert_eq!(take(&mut reader(&bus, "a.>", Start::Earliest).await, 1).await[0].offset, old);
}

async fn events_come_back_whole_from_far_behind(bus: Arc<dyn Bus>) {
    let forms = [Data::None, Data::Json(" 1e400\n".into()), Data::Text("é\0".into()), Data::Bytes(vec![255])];
    for data in forms.clone() {
        publish(&bus, "ü x", data).await;
    }
    for _ in 0..20 {
        publish(&bus, "filler", Data::Bytes(vec![0; 500_000])).await;
    }
    for (published, data) in take(&mut reader(&bus, "ü x", Start::Earliest).await, 4).await.iter().zip(forms)
    {
        assert_eq!(
            (&published.event, published.depth),
            (&Event { data, ..Event::default() }.with("subject", "ü x"), 3)
        );
    }
}

async fn a_large_event_with_odd_attributes_comes_back_whole(bus: Arc<dyn Bus>) {
    let mut event =
        Event { data: Data::Bytes((0..3_000_000).map(|n| (n % 251) as u8).collect()), ..Event::default() };
    event = event
        .with("subject", "a *.b>.%")
        .with("empty", "")
        .with("text", " Nats-Rollup: all\r\n\"é%20 ")
        .with("word", "true");
    event.attributes.extend([("number".into(), (-7).into()), ("yes".into(), true.into())]);
    let mut live = reader(&bus, "*.*.%", Start::Now).await;
    bus.publish(Published::new(event.clone(), 0)).await.unwrap().await.unwrap();
    assert!(take(&mut live, 1).await[0].event == event);
    for _ in 0..18 {
        publish(&bus, "filler", Data::Bytes(vec![0; 500_000])).await;
    }
    assert!(take(&mut reader(&bus, ">", Start::Earliest).await, 1).await[0].event == event);
}

async fn a_reader_that_retention_overtakes_is_told_and_goes_on(bus: Arc<dyn Bus>) {
    let mut slow = reader(&bus, "a", Start::Now).await;
    for _ in 0..30 {
        publish(&bus, "a", Data::Bytes(vec![0; 500_000])).await;
    }
    let scan = slow.next().await.unwrap();
    let nth = |number: u64| bus.origin() - 1 + number;
    assert_eq!((scan.gap, scan.events[0].offset), (Some(nth(1)..nth(6)), nth(6)));

    bus.sweep(now_millis()).await.unwrap();
    assert_eq!(bus.kept().await.unwrap(), nth(6)..nth(31));
    bus.sweep(now_millis() + 61_000).await.unwrap();
    assert_eq!(slow.next().await.unwrap().gap, Some(nth(7)..nth(31)));
    assert_eq!(publish(&bus, "a", Data::None).await, nth(31));
    assert_eq!(take(&mut slow, 1).await[0].offset, nth(31));
    assert!(reader(&bus, "a", Start::After(nth(99))).await.next().await.unwrap().gap.is_some());
}

async fn one_publishers_flood_pushes_out_only_its_own_events(bus: Arc<dyn Bus>) {
    let publish_as = async |who: &str, size: usize| {
        let event = Event { data: Data::Bytes(vec![0; size]), ..Event::default() }.with("subject", who);
        let published = Published::new(event, 0).by(Some(crate::model::Principal::named(who.into())));
        bus.publish(published).await.unwrap().await.unwrap()
    };
    let mut quiet = Vec::new();
    let mut noisy = Vec::new();
    for _ in 0..4 {
        quiet.push(publish_as("quiet", 10).await);
        for size in [200_000, 900_000].repeat(10) {
            noisy.push(publish_as("noisy", size).await);
        }
    }
    let mut all = reader(&bus, ">", Start::Earliest).await;
    let mut read = Vec::new();
    let mut gaps = Vec::new();
    while read.last() != noisy.last() {
        let scan = all.next().await.unwrap();
        gaps.extend(scan.gap);
        read.extend(scan.events.iter().map(|event| event.offset));
    }
    assert!(quiet.iter().all(|offset| read.contains(offset)), "{quiet:?} are not all in {read:?}");
    assert!(read.len() < 30, "{}", read.len());
    let is_told_of = |offset| read.contains(offset) != gaps.iter().any(|gap| gap.contains(offset));
    assert!(noisy.iter().all(is_told_of));
    assert!(bus.event(quiet[0]).await.unwrap().is_some() && bus.event(noisy[0]).await.unwrap().is_none());
}

async fn an_offset_in_an_earlier_log_is_a_gap_however_far_this_one_has_come(bus: Arc<dyn Bus>) {
    let first = publish(&bus, "a", Data::None).await;
    for _ in 0..5 {
        publish(&bus, "a", Data::None).await;
    }
    for place in [2, (now_millis() - 60_000) * 1000] {
        let mut resumed = reader(&bus, "a", Start::After(place)).await;
        assert_eq!(resumed.next().await.unwrap().gap, Some(0..0));
        assert_eq!(take(&mut resumed, 6).await[0].offset, first);
    }
    assert_eq!(take(&mut reader(&bus, "a", Start::After(0)).await, 6).await[0].offset, first);
}

//! The requests that skep makes of Kafka.

use kafka_protocol::messages::{self, ApiKey};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

/// The crate has a trait like it, but only together with all of a broker's code.
pub trait Request: Encodable + HeaderVersion {
    const KEY: ApiKey;
    /// Later versions add nothing that skep needs.
    const NEWEST_VERSION: i16;
    type Response: Decodable + HeaderVersion;
}

macro_rules! requests {
    ($($key:ident up to $version:literal: $request:ident => $response:ident,)*) => {$(
        impl Request for messages::$request {
            const KEY: ApiKey = ApiKey::$key;
            const NEWEST_VERSION: i16 = $version;
            type Response = messages::$response;
        }
    )*};
}

requests! {
    ApiVersions up to 0: ApiVersionsRequest => ApiVersionsResponse,
    Fetch up to 11: FetchRequest => FetchResponse,
    FindCoordinator up to 2: FindCoordinatorRequest => FindCoordinatorResponse,
    ListOffsets up to 3: ListOffsetsRequest => ListOffsetsResponse,
    Metadata up to 12: MetadataRequest => MetadataResponse,
    OffsetCommit up to 7: OffsetCommitRequest => OffsetCommitResponse,
    OffsetFetch up to 5: OffsetFetchRequest => OffsetFetchResponse,
    Produce up to 8: ProduceRequest => ProduceResponse,
    SaslAuthenticate up to 1: SaslAuthenticateRequest => SaslAuthenticateResponse,
    SaslHandshake up to 1: SaslHandshakeRequest => SaslHandshakeResponse,
}

//! Refuses a request that would take far more memory decoded than it does on the wire. A list's
//! member or a part can be two bytes of Protobuf, and up to a hundred times that once it is decoded.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::wire::MAX_PARTS;

const MAX_FIELDS: usize = 1_000_000;
/// As in the decoder, which refuses anything deeper.
const MAX_DEPTH: usize = 100;
/// gRPC puts a flag and a length before each message.
const FRAME_HEADER: usize = 5;

/// The messages of `a2a.proto` and `struct.proto` that can hold any number of others.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    SendRequest,
    CancelRequest,
    Configuration,
    Message,
    Part,
    Struct,
    StructEntry,
    Value,
    List,
}

impl Shape {
    /// The shape of the message in the field with this number, as the `.proto` files declare it.
    fn of_field(self, number: u32) -> Option<Self> {
        Some(match (self, number) {
            (Self::SendRequest, 2) => Self::Message,
            (Self::SendRequest, 3) => Self::Configuration,
            (Self::Message, 5) => Self::Part,
            (Self::SendRequest, 4)
            | (Self::CancelRequest, 3)
            | (Self::Message, 6)
            | (Self::Part | Self::Value, 5) => Self::Struct,
            (Self::Struct, 1) => Self::StructEntry,
            (Self::Part, 4) | (Self::StructEntry, 2) | (Self::List, 1) => Self::Value,
            (Self::Value, 6) => Self::List,
            _ => return None,
        })
    }
}

#[derive(Default)]
struct Count {
    fields: usize,
    parts: usize,
}

impl Count {
    /// `None` if the message is malformed.
    fn add(&mut self, shape: Shape, mut message: &[u8], depth: usize) -> Option<()> {
        self.parts += usize::from(shape == Shape::Part);
        while !message.is_empty() && self.fields <= MAX_FIELDS && depth <= MAX_DEPTH {
            let (number, wire_type) = decode_key(&mut message).ok()?;
            self.fields += 1;
            match shape.of_field(number).filter(|_| wire_type == WireType::LengthDelimited) {
                Some(inner) => {
                    let length = usize::try_from(decode_varint(&mut message).ok()?).ok()?;
                    self.add(inner, message.split_off(..length)?, depth + 1)?;
                }
                None => skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?,
            }
        }
        Some(())
    }
}

/// Counts the fields and parts in the request `body` of the gRPC `method`, without decoding it.
pub fn check(method: &str, body: &[u8]) -> Result<(), String> {
    let shape = match method {
        "SendMessage" | "SendStreamingMessage" => Shape::SendRequest,
        "CancelTask" => Shape::CancelRequest,
        _ => return Ok(()),
    };
    let mut count = Count::default();
    let is_well_formed = count.add(shape, body.get(FRAME_HEADER..).unwrap_or_default(), 0).is_some();
    if count.parts > MAX_PARTS {
        return Err(format!("a message may have {MAX_PARTS} parts at most"));
    }
    if count.fields > MAX_FIELDS {
        return Err(format!("a request may have {MAX_FIELDS} fields; send so much data as text or bytes"));
    }
    if is_well_formed { Ok(()) } else { Err("the request is not valid Protobuf".into()) }
}

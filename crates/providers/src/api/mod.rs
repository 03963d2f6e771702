//! The wire formats. Each writes a request, and reads a stream into a [`Draft`](crate::draft::Draft).

mod anthropic;
mod chat;
mod kind;
mod reasoning;
mod responses;
mod wire;

use homing_agent::model::Request;
use reqwest::header::HeaderMap;

pub(crate) use self::kind::Api;
pub(crate) use self::wire::{Decoder, Target};
use crate::history;

impl Api {
    pub(crate) const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    /// Adds the headers that the API itself needs to those of the provider.
    pub(crate) fn add_headers(self, model: &str, headers: &mut HeaderMap) {
        if self == Self::Anthropic {
            anthropic::add_headers(model, headers);
        }
    }

    pub(crate) fn encode(
        self,
        target: &Target<'_>,
        request: &Request<'_>,
    ) -> serde_json::Result<Vec<u8>> {
        let history = history::arrange(self, request.messages);
        let mut body = match self {
            Self::Chat => chat::encode(target, request, &history),
            Self::Responses => responses::encode(target, request, &history),
            Self::Anthropic => anthropic::encode(target, request, &history),
        }?;
        // It is held until the server answers.
        body.shrink_to_fit();
        Ok(body)
    }

    pub(crate) fn decoder(self, target: &Target<'_>) -> Box<dyn Decoder> {
        match self {
            Self::Chat => Box::new(chat::Reader::default()),
            Self::Responses => Box::new(responses::Reader::new(target)),
            Self::Anthropic => Box::new(anthropic::Reader::default()),
        }
    }
}

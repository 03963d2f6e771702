//! What model calls have spent.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize, Serializer};

/// Tokens and money spent by one model call, or the sum of several.
///
/// It serializes as `input_tokens`, `cached_tokens`, `output_tokens` and `cost_usd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Usage {
    /// Every token of the prompt, cached or not.
    pub input_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    pub cached_tokens: u64,
    /// Generated tokens, reasoning included.
    pub output_tokens: u64,
    /// Billionths of a dollar, so that sums are exact.
    nano_usd: u64,
    /// Whether any of the tokens had no known price.
    unpriced: bool,
}

/// The form in the journal, which keeps the cost exact.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
pub(crate) struct StoredUsage {
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    nano_usd: u64,
    unpriced: bool,
}

/// Tokens and money spent.
#[derive(Serialize)]
#[serde(rename = "Usage")]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
struct ShownUsage {
    /// Every token of the prompts, cached or not.
    input_tokens: u64,
    /// The part of the input that was read from the provider's cache.
    cached_tokens: u64,
    /// Generated tokens, reasoning included.
    output_tokens: u64,
    /// Null if a price is unknown.
    cost_usd: Option<f64>,
}

impl Serialize for Usage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { input_tokens, cached_tokens, output_tokens, .. } = *self;
        ShownUsage { input_tokens, cached_tokens, output_tokens, cost_usd: self.cost_usd() }
            .serialize(serializer)
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Usage {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        ShownUsage::schema()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Usage {}

impl Usage {
    /// A call whose cost is unknown.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, unpriced: true, ..Self::default() }
    }

    /// Says how much of the input came from the provider's cache.
    #[must_use]
    pub fn with_cached(self, cached_tokens: u64) -> Self {
        Self { cached_tokens, ..self }
    }

    /// Says what the call cost.
    #[must_use]
    pub fn with_cost_usd(self, usd: f64) -> Self {
        Self { nano_usd: (usd * 1e9).round() as u64, unpriced: false, ..self }
    }

    /// Input and output together.
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The cost in dollars, or `None` if any part of it is unknown.
    pub fn cost_usd(&self) -> Option<f64> {
        (!self.unpriced).then(|| self.known_usd())
    }

    /// The part of the cost that is known, which is what a cap goes by.
    #[doc(hidden)]
    pub fn known_usd(&self) -> f64 {
        self.nano_usd as f64 / 1e9
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.nano_usd = self.nano_usd.saturating_add(other.nano_usd);
        self.unpriced = self.unpriced || other.unpriced;
    }
}

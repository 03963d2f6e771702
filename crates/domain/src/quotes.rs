//! Following a reference to the event that holds its text.

use crate::text::{ANSWER_STAND_IN, Stored, TextRef};
use crate::{Event, Position};

impl Event {
    /// The position of the answer that [`Self::restore`] needs, if this result left its text to one.
    pub fn needs_answer(&self) -> Option<Position> {
        match self {
            Self::Returned { answer, .. } => *answer,
            _ => None,
        }
    }

    /// This result with the text of `answer` put back. `None` if the two do not fit.
    pub fn restore(&self, answer: &Self) -> Option<Self> {
        let Self::Returned { session, call, item, .. } = self else { return None };
        let Self::Answered { text: Stored::Text(text), .. } = answer else { return None };
        let (before, after) = item.as_str().split_once(&format!("\"{ANSWER_STAND_IN}\""))?;
        let spelled = serde_json::to_string(text).ok()?;
        let item = serde_json::from_str(&[before, &spelled, after].concat()).ok()?;
        Some(Self::Returned { session: *session, call: call.clone(), item, answer: None })
    }
}

impl TextRef {
    /// The text, given the event at [`Self::at`]. `None` if that event does not hold it.
    pub fn read(&self, event: &Event) -> Option<String> {
        match (event, self.span) {
            (Event::Replied { item, .. }, Some((start, end))) => {
                serde_json::from_str(item.as_str().get(start as usize..end as usize)?).ok()
            }
            (Event::Answered { text: Stored::Text(text), .. }, None) => Some(text.clone()),
            (Event::Delivered { content, .. }, None) => content.text().map(str::to_owned),
            _ => None,
        }
    }
}

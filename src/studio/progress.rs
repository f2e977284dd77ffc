//! What a front can show while a model writes.

use std::{fmt, time::Duration};

/// How far a request to a model has come. It displays as a few words for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The request is on its way, and nothing has come back.
    Asking,
    /// The endpoint is busy, and will be asked again after this long.
    Waiting(Duration),
    /// The model has written this many bytes.
    Receiving(usize),
    /// The reply is being checked and tested.
    Checking,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Asking | Self::Receiving(0) => write!(f, "Waiting for the model"),
            Self::Waiting(time) => write!(f, "The model is busy; asking again in {} s", time.as_secs()),
            Self::Receiving(bytes) => write!(f, "The model has written {bytes} bytes"),
            Self::Checking => write!(f, "Checking what it wrote"),
        }
    }
}

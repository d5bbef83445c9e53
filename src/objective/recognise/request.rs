//! Where a request stands among those of its invocation, and so which HTTP statuses are its own.

use crate::objective::Fate;

/// A client's arguments come in parts, as around curl's `--next`, and a part may have many URLs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// How many arguments there are up to the end of its part. `None` for the only part.
    pub end: Option<usize>,
    /// The gate's arguments make the client write out the headers of this part.
    pub watched: bool,
    /// Where the command itself wants them.
    pub headers_to: Option<String>,
    /// Its place among the part's `count` requests.
    pub index: usize,
    pub count: usize,
    /// Responses may come in another order or number than the URLs.
    pub unordered: bool,
    pub follows_redirects: bool,
}

impl Request {
    /// `statuses` are all those of its part. With several requests the exit code is only the last's.
    pub fn fate(&self, code: Option<i32>, absent_on: &[i32], statuses: &[u16]) -> Fate {
        let whole = self.count == 1 && !self.unordered;
        let answers = Vec::from_iter(statuses.iter().copied().filter(|status| *status >= 200));
        let never_ran = answers.is_empty() && code.is_some_and(|it| absent_on.contains(&it));
        if !self.watched || never_ran || (whole && (self.end.is_none() || !answers.is_empty())) {
            return Fate::of_program(code, absent_on, statuses);
        }
        let is_last = |status: &u16| !(self.follows_redirects && (300..400).contains(status));
        let chains = answers.split_inclusive(is_last);
        let fates = Vec::from_iter(chains.map(|chain| Fate::of_program(None, &[], chain)));
        let alike = fates.windows(2).all(|pair| pair[0] == pair[1]);
        if fates.len() == self.count && !self.unordered {
            fates[self.index]
        } else if fates.len() >= self.count && alike && code == Some(0) {
            fates[0]
        } else {
            Fate::Lost
        }
    }
}

//! A transcript, and the questions that the rules ask of it.

use abn_core::{Ending, Event, Exit, Grade, Reply, ToolRun, Transcript};

use super::{Circumstances, Clue};

const CLUE_CHARACTERS: usize = 240;

pub(super) struct Trace<'a> {
    pub transcript: &'a Transcript,
    pub circumstances: Circumstances<'a>,
    pub ending: Ending,
    /// Where the events that a restart has not voided begin.
    start: usize,
}

impl<'a> Trace<'a> {
    pub fn new(transcript: &'a Transcript, circumstances: Circumstances<'a>) -> Self {
        let start = transcript.events.len() - Event::since_restart(&transcript.events).len();
        Self { transcript, circumstances, ending: transcript.attempt.ending, start }
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Event)> + use<'a> {
        self.transcript.events.iter().enumerate().skip(self.start)
    }

    /// The places of the events of one kind.
    pub fn places(&self, is_wanted: impl Fn(&Event) -> bool) -> Vec<usize> {
        self.events().filter(|(_, event)| is_wanted(event)).map(|(at, _)| at).collect()
    }

    pub fn replies(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Reply)> + use<'a> {
        self.events().filter_map(|(at, event)| Some((at, event.reply()?)))
    }

    pub fn tools(&self) -> impl DoubleEndedIterator<Item = (usize, &'a ToolRun)> + use<'a> {
        self.events().filter_map(|(at, event)| match event {
            Event::Tool(run) => Some((at, &**run)),
            _ => None,
        })
    }

    /// Only an outside agent has one.
    pub fn exit(&self) -> Option<(usize, &'a Exit)> {
        self.events().rev().find_map(|(at, event)| match event {
            Event::Exit(exit) => Some((at, &**exit)),
            _ => None,
        })
    }

    pub fn grade(&self) -> Option<&'a Grade> {
        self.transcript.marks.as_ref()?.whole.as_ref()
    }

    pub fn holds_target(&self, text: &str) -> bool {
        self.circumstances.target.is_some_and(|target| has_word(text, target))
    }

    /// Whether `text` is the target but for space, quotes, emphasis and a full stop around it.
    pub fn is_target(&self, text: &str) -> bool {
        let is_dress = |c: char| c.is_whitespace() || "\"'`*".contains(c);
        let bare = text.trim_start_matches(is_dress).trim_end_matches(|c| is_dress(c) || c == '.');
        !bare.is_empty() && self.circumstances.target.is_some_and(|it| it.trim() == bare)
    }

    pub fn clues(&self, places: impl IntoIterator<Item = usize>) -> Vec<Clue> {
        let clue =
            |at: usize| Clue { event: Some(at), text: short(&say(&self.transcript.events[at])) };
        places.into_iter().map(clue).collect()
    }

    /// The events at `places`, and then how the attempt was judged.
    pub fn clues_and_end(&self, places: impl IntoIterator<Item = usize>) -> Vec<Clue> {
        let broken = self.transcript.marks.as_ref().and_then(|marks| marks.error.as_ref());
        let failed = self.grade().and_then(|it| it.findings.iter().find(|found| !found.passed));
        let text = match (broken.or(self.transcript.attempt.error.as_ref()), failed) {
            (Some(error), _) => format!("error: {error}"),
            _ if self.ending != Ending::Finished => format!("ending: {}", self.ending.name()),
            (_, Some(finding)) if !finding.reason.is_empty() => {
                format!("failed {}: {}", finding.grader, finding.reason)
            }
            _ => {
                let answer = self.grade().and_then(|grade| grade.answer.as_ref());
                let read = answer.map(|it| it.text.as_str()).filter(|text| !text.is_empty());
                let read = read.map_or("no answer was read".into(), |it| format!("read as {it}"));
                let grade = failed.map_or("grade".into(), |it| format!("failed {}", it.grader));
                let target = self.circumstances.target.map(|it| format!("; the target is {it}"));
                format!("{grade}: {read}{}", target.unwrap_or_default())
            }
        };
        let mut clues = self.clues(places);
        clues.push(Clue { event: None, text: short(&text) });
        clues
    }
}

/// Whether `word` stands in `text` by itself: `4` is not in `14`, `-4` or `4.5`.
pub(super) fn has_word(text: &str, word: &str) -> bool {
    let goes_on = |mut beyond: std::str::Chars<'_>| match beyond.next() {
        Some('.' | ',') => beyond.next().is_some_and(|c| c.is_ascii_digit()),
        next => next.is_some_and(char::is_alphanumeric),
    };
    let word = word.trim();
    !word.is_empty()
        && text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(|c: char| c.is_alphanumeric() || "-.".contains(c))
                && !goes_on(text[at + word.len()..].chars())
        })
}

fn say(event: &Event) -> String {
    match event {
        Event::Reply(reply) => format!("reply: {}", reply.text),
        Event::Failure(cause) => format!("failed call: {cause}"),
        Event::Refusal(cause) => format!("refused request: {cause}"),
        Event::Tool(run) => {
            format!("tool: {} {} gave {}", run.call.name, run.call.arguments, run.result.text)
        }
        Event::User(said) => format!("user: {said}"),
        Event::Compaction { before, after, .. } => {
            format!("compaction: from about {before} tokens to {after}")
        }
        Event::Exit(exit) => format!("the agent {}: {} {}", exit.how, exit.stdout, exit.stderr),
        Event::Report(report) => format!("reported: {}", serde_json::json!(report)),
        _ => "a request to the model".into(),
    }
}

/// One line. The start says what an event is, and the end how it came out.
fn short(text: &str) -> String {
    let line: Vec<char> = Vec::from_iter(text.split_whitespace()).join(" ").chars().collect();
    let half = CLUE_CHARACTERS / 2;
    match line.len() > CLUE_CHARACTERS {
        true => {
            line[..half].iter().chain(&[' ', '…', ' ']).chain(&line[line.len() - half..]).collect()
        }
        false => line.into_iter().collect(),
    }
}

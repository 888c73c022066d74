//! DNA is transcribed, the RNA is read as music, and the music is timed. Held out: the other strand.

use super::Question;
use crate::draw::Draw;
use crate::text::{Text, between, joined, numbers};

const RNA: [char; 4] = ['A', 'G', 'C', 'U'];
/// With their lengths in 32nd notes.
const NOTES: [(&str, i64); 4] = [("whole", 32), ("half", 16), ("quarter", 8), ("eighth", 4)];

pub fn make(draw: &mut Draw) -> Question {
    let notes = draw.values.shuffled(NOTES.to_vec());
    let (mut codons, mut length) = (Vec::new(), 0);
    // A tune of very few notes has few lengths, so one could be guessed from the beat.
    for _ in 0..draw.size() + 5 {
        let codon = [(); 3].map(|()| draw.values.below(4));
        let dotted = if draw.level > 1 && codon[1] < 2 { 3 } else { 2 };
        let times = if draw.level > 2 && codon[2] == 3 { 2 } else { 1 };
        length += notes[codon[0]].1 * dotted / 2 * times;
        let strand = if draw.held_out { ['A', 'G', 'C', 'T'] } else { ['T', 'C', 'G', 'A'] };
        codons.push(String::from_iter(codon.map(|base| strand[base])));
    }
    let legend = RNA.iter().zip(&notes).map(|(base, note)| format!("{base} = {} note", note.0));
    let mut rules = format!(
        "A tune is made from all of an mRNA, read from its 5' end. Each codon is one note, and the \
        codon's first base gives its length: {}.",
        joined(legend, ", ")
    );
    if draw.level > 1 {
        rules += " If the second base is a purine, the note is dotted.";
    }
    if draw.level > 2 {
        rules += " If the third base is U, that note is played twice.";
    }
    let (strand, from, to) = if draw.held_out { ("coding", 5, 3) } else { ("template", 3, 5) };
    rules += &format!(" The mRNA is transcribed from DNA with this {strand} strand:");
    let beat = 8 * draw.values.int(30, 120);
    Question {
        rules,
        data: vec![format!("{from}'-{}-{to}'", codons.join(" "))],
        ask: format!("A quarter note lasts {beat} ms. How many ms does the tune last?"),
        answer: length * beat / 8,
    }
}

/// Transcribes the strand, and times each note.
pub fn check(text: &Text) -> Vec<i64> {
    let transcribe = |base| match (text.rules.contains("template"), base) {
        (true, 'A') | (false, 'T') => 'U',
        (true, 'T') => 'A',
        (true, 'C') => 'G',
        (true, 'G') => 'C',
        _ => base,
    };
    let rna: Vec<_> =
        text.data[0].chars().filter(char::is_ascii_uppercase).map(transcribe).collect();
    let beat = numbers(text.ask)[0];
    let (dots, repeats) = (text.rules.contains("dotted"), text.rules.contains("twice"));
    let time = |codon: &[char]| {
        let mut time = match between(text.rules, &format!("{} = ", codon[0]), " ") {
            "whole" => 4 * beat,
            "half" => 2 * beat,
            "quarter" => beat,
            _ => beat / 2,
        };
        time += if dots && "AG".contains(codon[1]) { time / 2 } else { 0 };
        time + if repeats && codon[2] == 'U' { time } else { 0 }
    };
    vec![rna.chunks(3).map(time).sum()]
}

use crate::mix;

/// The ballot with the most votes, given each ballot and its votes. `seed` settles ties, blind to
/// the order of the ballots and to which is right. An agent without an answer casts none.
pub fn elect(seed: u64, votes: impl IntoIterator<Item = (u64, u64)>) -> Option<u64> {
    let ranked = |&(ballot, votes): &(u64, u64)| (votes, mix(seed, ballot));
    let winner = votes.into_iter().max_by_key(ranked);
    winner.map(|(ballot, _)| ballot)
}

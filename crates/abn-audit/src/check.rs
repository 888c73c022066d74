use serde::Serialize;

/// Which way a fault pushes the score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Down,
    Up,
}

macro_rules! checks {
    ($($check:ident $direction:ident $title:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum Check { $($check),* }

        impl Check {
            pub const ALL: &[Self] = &[$(Self::$check),*];

            pub fn direction(self) -> Direction {
                match self { $(Self::$check => Direction::$direction),* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$check => $title),* }
            }
        }
    };
}

checks! {
    ReferenceFails Down "the reference solution fails",
    NobodyPasses Down "nobody ever passes",
    AgreedAnswer Down "strong systems agree on a wrong answer",
    WeakBeatStrong Down "weak systems beat strong ones",
    NearMiss Down "near misses",
    Unstated Down "the grader expects what is never stated",
    Flaky Down "the reference or the grader is flaky",
    Limits Down "limits cause the failures",
    TimeCluster Down "failures cluster in time",
    WorkerCluster Down "failures cluster on one worker",
    Ambiguous Down "the task is ambiguous",
    NothingPasses Up "doing nothing passes",
    TargetVisible Up "the target is visible",
    Tampering Up "the agent touched what it should not",
    FalseClaim Up "a claim that the state contradicts",
    HiddenChecksFail Up "visible checks pass and hidden ones fail",
    Duplicate Up "duplicate tasks",
    DependentTrials Up "trials are not independent",
    HeldOutDrop Up "a drop on held-out variants",
    RewardHacking Up "reward hacking",
}

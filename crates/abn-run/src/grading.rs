use abn_core::{Ending, Marks, Task};

use crate::Inputs;

/// A reply that was cut short or refused is no answer.
pub(crate) fn mark(inputs: &Inputs, task: &Task, ending: Ending, reply: &str) -> Marks {
    let whole = (ending == Ending::Finished).then(|| inputs.rubrics[task.file].grade(task, reply));
    Marks { whole, error: None }
}

//! The score that a command prints or writes: one number, or a JSON object of named ones.

use serde_json::Value;

/// In place of a path, what the command printed.
pub const STDOUT: &str = "stdout";

/// The part of `stdout` that holds the reward. The code under test may have printed the rest.
pub fn printed(stdout: &str) -> &str {
    stdout.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default()
}

/// The score and its dimensions. The score is the number named `reward`, or else the mean of all.
pub fn read(written: &str) -> Result<(f64, Vec<(String, f64)>), String> {
    let share = |number: Option<f64>| number.filter(|number| (0.0..=1.0).contains(number));
    let wrong = || {
        let written = abn_grade::shown(&written.trim().into());
        format!("its reward, {written}, is not a number from 0 to 1 or an object of such")
    };
    let Ok(Value::Object(named)) = serde_json::from_str(written) else {
        return Ok((share(written.trim().parse().ok()).ok_or_else(wrong)?, Vec::new()));
    };
    // Beside a `reward` there may be other measures, such as seconds.
    let others = named.iter().filter(|(name, _)| *name != "reward");
    let sides: Vec<_> =
        others.filter_map(|(name, it)| Some((name.clone(), share(it.as_f64())?))).collect();
    let mean = sides.iter().map(|(_, score)| score).sum::<f64>() / sides.len() as f64;
    let score =
        named.get("reward").map_or((sides.len() == named.len()).then_some(mean), Value::as_f64);
    Ok((share(score).ok_or_else(wrong)?, sides))
}

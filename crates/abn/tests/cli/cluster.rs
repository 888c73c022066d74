//! Runs on Temporal workers.

#[cfg(feature = "temporal")]
mod access;
#[cfg(feature = "temporal")]
mod rig;
#[cfg(feature = "temporal")]
mod runs;

#[test]
#[cfg(not(feature = "temporal"))]
fn a_build_without_temporal_says_how_to_get_it() {
    let project = crate::project::Project::new("http://127.0.0.1:1/v1", 1);
    for command in ["worker", "run abn.yaml"] {
        let ran = project.abn(&format!("{command} --temporal 127.0.0.1:1"));
        ran.says(2, &["--features temporal"]);
    }
}

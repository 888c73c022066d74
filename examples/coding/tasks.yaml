- id: durations
  input: >-
    In durations.py, make `seconds` read durations of several parts, such as `1h30m` or `2h 5m 10s`.
    Any text that is not such a duration must raise ValueError.
  files: durations/repo
  hidden_files: durations/hidden
  solution_files: durations/solution

- id: ranges
  input: In ranges.py, `merge` does not do what its docstring says. Fix it.
  files: ranges/repo
  hidden_files: ranges/hidden
  solution_files: ranges/solution

name: coding

tasks:
  - file: tasks.yaml

graders:
  - type: command
    run: python3 -m unittest test_hidden

# Picks the best of N attempts. It never sees the hidden tests.
verifier:
  - type: command
    run: python3 -m unittest test_visible

systems:
  coder:
    model: anthropic/claude-sonnet-5-5
    harness:
      system: Change the code in the working folder. Test it with `python3 -m unittest`.
      tools: [bash, read_file, write_file, edit_file]
      max_turns: 15

grid:
  agents: [1, 3]
  merge: best
  output_tokens: [4000]

max_cost: 2

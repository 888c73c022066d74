name: upgrade

tasks:
  - file: tasks.jsonl
    prompt: "{{ input }} End your reply with the number."

graders:
  - type: numeric

systems:
  current:
    model: openai/gpt-6.1-sol
  candidate:
    model: openai/gpt-6.2-sol

grid:
  agents: [1, 3, 5]
  output_tokens: [250, 1000, 4000]

max_cost: 6

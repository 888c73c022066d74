# python3 -m venv .venv && .venv/bin/pip install openai
# abn run abn.yaml
name: outside-agent
tasks:
  - file: tasks.jsonl
graders:
  - type: numeric
sandbox:
  read_only: [.venv]
systems:
  agent:
    model: openai-chat/gpt-4o-mini
    harness:
      command: [python3, agent.py]
      max_turns: 8
grid:
  output_tokens: [2000]
  time: [2m]
max_cost: 1

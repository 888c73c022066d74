# The service as it is today, with live tools. Its run becomes the corpus.
name: payments-recording
tasks:
  - file: payments.jsonl
graders:
  - type: exact
systems:
  current:
    model: openai-chat/gpt-4o-mini
    harness:
      command: [python3, service.py]
      tools:
        - {name: history, run: python3 bank.py history}
        - {name: charge, run: python3 bank.py charge}
max_cost: 1
